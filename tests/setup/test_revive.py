import json
import multiprocessing
import os
import shutil
import signal
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import zstandard
from builders import Claude, Codex, append, jsonl, new_id, put, zipped
from faults.scenes import talk
from helpers import one, rows

from threadkeep.archive.admin.revive import revive
from threadkeep.archive.errors import NotFoundError, ThreadkeepError
from threadkeep.archive.store.files import create_durably
from threadkeep.archive.transcripts.tool_layouts import LAYOUTS

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROO = "globalStorage/rooveterinaryinc.roo-cline"


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def with_side_files(home):
    session = talk("plan the menu")
    helper = session.subagent("a1")
    helper.exchange("look for the price list")
    helper.save(home)
    folder = session.save(home).with_suffix("")
    put(folder / "subagents/agent-a1.meta.json", b'{"agentType": "Explore"}')
    put(folder / "tool-results/long.txt", b"a long output\r\n")
    older = session.subagent("b2")
    older.exchange("from before subagents had a folder")
    put(folder.with_name("agent-b2.jsonl"), older.data)
    return session


def test_a_deleted_session_comes_back_whole_and_alone(archive, home):
    session = with_side_files(home)
    expected = files_in(home)
    talk("another matter").save(home)
    prompt = {"display": "plan the menu", "timestamp": 1772355601000, "project": session.cwd, "sessionId": session.id}
    put(home / ".claude/history.jsonl", jsonl(prompt))
    archive.sync()
    assert archive.resume(session.id).transcript_gone is False
    shutil.rmtree(home / ".claude")
    gone = archive.resume(session.id)
    assert gone.transcript_gone and gone.session_id.startswith(gone.revive_command.removeprefix("threadkeep revive "))

    assert len(revive(archive.root, session.id, dry_run=True).written) == 5 and not files_in(home)
    revived = revive(archive.root, "a1")
    assert files_in(home) == expected
    assert revived.paths[0] == str(session.path(home)) and revived.command.endswith(f"claude --resume {session.id}")
    assert archive.resume(session.id).transcript_gone is False
    assert revive(archive.root, session.id).written == []


def test_a_session_of_another_machine_goes_on_here_and_counts_once(archive, home, tmp_path, monkeypatch):
    session = with_side_files(tmp_path / "laptop")
    archive.sync(tmp_path / "laptop")
    before = one(archive, "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM usage)")
    project = home / "my work"
    project.mkdir()
    revive(archive.root, session.id)
    revived = revive(archive.root, session.id, project)
    monkeypatch.chdir(project)
    assert archive.resume(session.id).command == revived.command
    session.cwd = str(project)
    assert revived.paths[0] == str(session.path(home)) and str(project) in revived.command

    session.exchange("add the prices")
    session.save(home)
    archive.sync()
    assert one(archive, "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) - 1 FROM usage)") == before
    assert revive(archive.root, session.id, project).written == []


def test_the_same_place_in_this_home_folder_is_taken_for_the_project(archive, home, tmp_path):
    session = Claude(cwd="C:\\Users\\dev\\shop")
    session.exchange("plan the menu")
    session.save(tmp_path / "laptop")
    archive.sync(tmp_path / "laptop")
    (home / "shop").mkdir()
    session.cwd = str(home / "shop")
    assert revive(archive.root, session.id).written == [str(session.path(home))]
    assert archive.resume(session.id).cwd == session.cwd


def test_a_file_that_differs_stays_and_nothing_else_is_written(archive, home):
    session = with_side_files(home)
    archive.sync()
    shutil.rmtree(home / ".claude")
    put(session.path(home), session.data[:-20])
    with pytest.raises(ThreadkeepError, match="differs"):
        revive(archive.root, session.id)
    assert list(files_in(home).values()) == [session.data[:-20]]


def test_a_file_that_was_cut_short_comes_back_at_its_longest(archive, home):
    session = talk("plan the menu", "add the prices")
    path = session.save(home)
    archive.sync()
    put(path, jsonl(*session.records[:2]))
    archive.sync()
    path.unlink()
    revive(archive.root, session.id)
    assert path.read_bytes() == session.data


def test_no_recorded_path_leads_out_of_the_tools_folder(archive, home, tmp_path):
    session = talk("plan the menu")
    members = {
        f"projects/../{session.id}.jsonl": session.data,
        f"projects/../{session.id}/../../../{session.id}/tool-results/x.txt": b"outside",
    }
    archive.sync(put(tmp_path / "sent.zip", zipped(members)))
    revived = revive(archive.root, session.id)
    assert revived.written == [str(session.path(home))] and "not safe" in revived.notes[0]

    shutil.rmtree(session.path(home).parent)
    (tmp_path / "elsewhere").mkdir()
    session.path(home).parent.symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ThreadkeepError, match="link"):
        revive(archive.root, session.id)
    assert not files_in(tmp_path / "elsewhere")


def codex_fork_of(parent):
    base = {"thread_id": parent.id, "end_ordinal_exclusive": len(parent.records), "end_byte_offset": len(parent.data)}
    for ordinal, record in enumerate(parent.records):
        record["ordinal"] = ordinal
    child = Codex(forked_from_id=parent.id, history_mode="paginated", history_base=base)
    child.exchange(f"go on from {parent.id}")
    return child


def test_a_codex_fork_brings_its_ancestors_and_subagents(archive, home, monkeypatch):
    first = Codex()
    first.exchange("plan the menu")
    second = codex_fork_of(first)
    third = codex_fork_of(second)
    helper = Codex(source={"subagent": {"thread_spawn": {"parent_thread_id": third.id, "depth": 1}}})
    helper.exchange("look for the price list")
    for session in (first, second, third, helper):
        session.save(home)
    expected = files_in(home / ".codex")
    first.path(home).unlink()
    put(home / f".codex/archived_sessions/{first.path(home).name}.zst", zstandard.compress(first.data))
    codex_fork_of(first).save(home)
    put(home / ".codex/session_index.jsonl", jsonl({"id": third.id, "thread_name": "Menu", "updated_at": third.now()}))
    archive.sync()
    monkeypatch.setenv("CODEX_HOME", str(home / "moved"))
    revive(archive.root, third.id)
    assert files_in(home / "moved") == expected


def test_what_was_forgotten_leaves_no_blanks_in_the_tools_folder(archive, home):
    parent = Codex()
    parent.exchange("plan the menu")
    child = codex_fork_of(parent)
    parent.exchange("my secret recipe")
    session = talk("buy leeks")
    helper = session.subagent("a1")
    helper.exchange("my other secret")
    session.records += helper.records
    session.exchange("and onions")
    for each in (parent, child, session):
        each.save(home)
    archive.sync()
    for name in (parent.id, "a1"):
        archive.forget(name, dry_run=False)
    shutil.rmtree(home)
    for name in (child.id, session.id):
        with pytest.raises(NotFoundError, match=r"(blanks|does not hold).*threadkeep handoff"):
            revive(archive.root, name)
    assert not home.exists()


def test_a_session_known_only_by_its_prompts_is_offered_a_handoff(archive, home):
    session = new_id()
    prompt = {"display": "plan the menu", "timestamp": 1772355601000, "project": "/shop", "sessionId": session}
    history = put(home / ".claude/history.jsonl", jsonl(prompt))
    archive.sync()
    assert "handoff" in archive.resume(session).revive_command
    history.unlink()
    with pytest.raises(NotFoundError, match="threadkeep handoff"):
        revive(archive.root, session)
    assert not files_in(home)


def test_gemini_gets_its_chat_in_the_folder_that_it_lists_for_the_project(archive, home, tmp_path):
    session = new_id()
    header = {"sessionId": session, "projectHash": "0" * 64, "startTime": "2026-03-01T09:00:00Z"}
    message = {"id": "1", "timestamp": "2026-03-01T09:00:01Z", "type": "user", "content": "plan the menu"}
    name = f"chats/session-2026-03-01T09-00-{session[:8]}.jsonl"
    path = put(tmp_path / "laptop/.gemini/tmp/shop" / name, jsonl(header))
    append(path, jsonl(message))
    archive.sync(tmp_path / "laptop")
    put(home / ".gemini/projects.json", json.dumps({"projects": {str(tmp_path): "shop-1"}}).encode())
    revive(archive.root, session, tmp_path)
    assert files_in(home / ".gemini/tmp") == {f"shop-1/{name}": path.read_bytes()}
    assert rows(archive, "FROM problems") == []


def test_a_long_folder_is_named_as_claude_code_names_it():
    # The expected ending is what the Claude Agent SDK gives for this path.
    assert LAYOUTS["claude-code"].project("/work/" + "é" * 250) == "-work" + "-" * 195 + "-fo3mfj"


def test_each_fixture_comes_back_byte_for_byte_or_is_offered_a_handoff(archive, home):
    folders = [folder for folder in FIXTURES.iterdir() if folder.name.startswith((*LAYOUTS, "aider", "kimi"))]
    archive.sync(*folders)
    originals = {data for folder in folders for data in files_in(folder).values()}
    revived = set()
    for session in archive.sessions(limit=1000):
        try:
            revive(archive.root, session.session_id, home)
            revived.add(session.origin)
        except NotFoundError as refusal:
            assert "threadkeep handoff" in str(refusal)
    assert revived >= {"qwen-code", "droid", "kiro", "pi", "copilot-cli"} and revived <= LAYOUTS.keys()
    assert set(files_in(home).values()) <= originals


@pytest.mark.parametrize(
    ("origin", "top", "here"),
    [
        ("cline", ".cline/data/sessions", ".cline/data/sessions"),
        ("roo", f"{ROO}/tasks", f".config/Cursor/User/{ROO}/tasks"),
        ("continue", ".continue/sessions", ".continue/sessions"),
        ("amp", "amp/threads", ".local/share/amp/threads"),
        ("openclaw", ".openclaw/agents/main/sessions", ".openclaw/agents/work/sessions"),
    ],
)
def test_sessions_go_back_to_the_folder_that_they_were_in(archive, home, origin, top, here):
    (home / ".config/Code/User" / ROO).mkdir(parents=True)
    folder = shutil.copytree(FIXTURES / origin / "input" / top, home / here)
    expected = {name.partition(".deleted")[0]: data for name, data in files_in(folder).items()}
    expected.pop("sessions.json", None)
    archive.sync()
    shutil.rmtree(folder)
    folder.mkdir()
    for session in archive.sessions():
        try:
            advice = archive.resume(session.session_id).gone_advice
        except NotFoundError as no_command:
            advice = str(no_command)
        revived = revive(archive.root, session.session_id)
        assert not revived.written or "threadkeep revive" in advice
        assert revived.command or revived.notes
    assert files_in(folder) == expected and len(files_in(home)) == len(expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")
def test_a_kill_leaves_no_short_file_and_none_that_a_pass_reads(archive, home):
    session = talk("plan the menu")
    path = session.save(home)
    archive.sync()
    path.unlink()

    def half_and_then_a_kill():
        yield session.data[:-20] * 100
        os.kill(os.getpid(), signal.SIGKILL)

    writer = multiprocessing.get_context("fork").Process(target=create_durably, args=(path, half_and_then_a_kill()))
    writer.start()
    writer.join()
    assert not path.exists() and len(files_in(home)) == 1
    archive.sync()
    assert archive.status().files == 1
    revive(archive.root, session.id)
    assert list(files_in(home).values()) == [session.data]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_appears_meanwhile_is_not_written_over(tmp_path, monkeypatch, has_links):
    if not has_links:
        monkeypatch.setattr(os, "link", Mock(side_effect=PermissionError))
    create_durably(tmp_path / "out/file", [b"first"])
    with pytest.raises(FileExistsError):
        create_durably(tmp_path / "out/file", [b"second"])
    assert files_in(tmp_path / "out") == {"file": b"first"}
