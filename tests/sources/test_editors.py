"""Editors' plain files: where they are found, what is left beside them, and what happens when they are rewritten."""

import json
import shutil
import time

import format_fixtures as fixtures
import pytest
import zstandard
from builders import put
from helpers import one, rows, thread

from threadkeep.archive.sources.editors import vscode_requests
from threadkeep.archive.sources.places import editors

SECRET = b"planted-secret-7f3a"
MAC = "Library/Application Support"
# For each folder of a fixture, where its tool would have it.
USUAL = {
    "amp/input/amp": ".local/share/amp",
    "aider/input/logs/chat-history.md": "code/post/.aider.chat.history.md",
    "cline/input/.cline": ".cline",
    "cline/input/globalStorage": ".vscode-server/data/User/globalStorage",
    "continue/input/.continue": ".continue",
    "cursor-text/input/.cursor": ".cursor",
    "droid/input/.factory": ".factory",
    "kilo-tasks/input/globalStorage": "AppData/Roaming/VSCodium/User/globalStorage",
    "kiro/input/.kiro": ".kiro",
    "kiro/input/kiro.kiroagent": f"{MAC}/Kiro/User/globalStorage/kiro.kiroagent",
    "roo/input/globalStorage": ".config/Cursor/User/globalStorage",
    "vscode-copilot/input/User": f"{MAC}/Code - Insiders/User",
}
SESSIONS = {"aider": 2, "amp": 1, "cline": 3, "continue": 2, "cursor": 1, "droid": 2, "kilo": 1, "kiro": 3, "roo": 1}
SESSIONS["vscode-copilot"] = 2


def install(home, *names):
    (home / ".aider").mkdir(exist_ok=True)
    for fixture, usual in USUAL.items():
        source = fixtures.FIXTURES / fixture
        if names and not fixture.startswith(names):
            continue
        if source.is_dir():
            shutil.copytree(source, home / usual)
        else:
            put(home / usual, source.read_bytes())


def raw_bytes(archive):
    reader = zstandard.ZstdDecompressor().stream_reader
    blobs = (path for path in (archive.root / "blobs").rglob("*") if path.is_file())
    return b"".join(reader(path.read_bytes(), read_across_frames=True).read() for path in blobs)


def rewrite(path, change):
    value = json.loads(path.read_bytes())
    change(value)
    path.write_text(json.dumps(value), "utf-8")


def test_each_tool_is_found_and_nothing_beside_its_transcripts_is_copied(home, archive):
    install(home)
    for folder in [path for path in home.rglob("*") if path.is_dir()]:
        for name in ("secrets.json", "settings.json", "auth.json", "config.yaml", ".env"):
            put(folder / name, b'{"apiKey": "%b"}' % SECRET)
    assert archive.sync().problems == 0
    assert dict(rows(archive, "SELECT origin, count(*) FROM sessions GROUP BY ALL")) == SESSIONS
    assert b"Weigh the parcel" in raw_bytes(archive)
    assert SECRET not in raw_bytes(archive)
    assert rows(archive, "SELECT DISTINCT project FROM sessions WHERE origin = 'aider'") == [("post",)]
    assert rows(archive, "SELECT count(*) FROM sessions WHERE started_at IS NULL AND origin <> 'cursor'") == [(0,)]
    for session, title in rows(archive, "SELECT session_id, title FROM sessions WHERE relation IS NULL"):
        assert "parcel" in archive.handoff(session).text, title


def test_edits_have_their_lines(home, archive):
    install(home)
    archive.sync()
    query = """
        SELECT s.origin, regexp_extract(e.path, '[^/]+$'), e.diff
        FROM file_edits AS e JOIN sessions AS s USING (session_id) WHERE e.diff IS NOT NULL
    """
    assert set(rows(archive, query)) == {
        ("aider", "note.txt", "@@\n+Handle with care"),
        ("aider", "price.py", "@@\n-cost = 1\n+cost = 2"),
        ("amp", "scale.py", "@@\n-g = 1\n+g = 1000"),
        ("cline", "bins.txt", "@@\n-north\n+south"),
        ("cline", "seal.py", "@@\n-glue\n+tape"),
        ("continue", "box.py", "@@\n-small\n+large"),
        ("cursor", "route.yml", "@@\n route:\n-  via: north\n+  via: south"),
        ("droid", "stamp.txt", "@@\n+first class"),
        ("kiro", "label.txt", "@@\n+Fragile"),
        ("vscode-copilot", "scan.py", "@@\n-red\n+green"),
    }


def test_forgetting_removes_a_session_from_every_file_and_it_stays_forgotten(home, archive):
    install(home)
    archive.sync()
    first_words = [
        "Price",
        "Weigh",
        "Seal",
        "Find a box for",
        "Route",
        "Stamp",
        "Load",
        "Label",
        "Track",
        "Wrap",
        "Scan",
    ]
    prompts = [f"{words} the parcel" for words in first_words]
    query = "SELECT DISTINCT session_id FROM messages WHERE author = 'human' AND regexp_matches(text, ?)"
    for (session,) in rows(archive, query, "|".join(prompts)):
        archive.forget(session, dry_run=False)
    for path in home.rglob("*.json"):
        path.write_bytes(b" " + path.read_bytes())
    archive.sync()
    left = raw_bytes(archive)
    titles = ["Parcel box", "Parcel label", "Parcel wrapping", "Parcel tracking", "Parcel scan"]
    assert [words for words in prompts + titles if words.encode() in left] == []
    archive.rebuild()
    staying = {"aider": 1, "cline": 2, "continue": 1, "vscode-copilot": 1}
    assert dict(rows(archive, "SELECT origin, count(*) FROM sessions GROUP BY ALL")) == staying


@pytest.mark.parametrize(
    ("find", "variable", "below"),
    [
        (editors.amp, "XDG_DATA_HOME", "amp/threads"),
        (editors.aider, "AIDER_CHAT_HISTORY_FILE", ""),
        (editors.cline, "CLINE_DIR", "data/sessions"),
        (editors.cline, "CLINE_DATA_DIR", "tasks"),
        (editors.cline, "CLINE_SESSION_DATA_DIR", ""),
        (editors.continue_dev, "CONTINUE_GLOBAL_DIR", "sessions"),
        (editors.droid, "FACTORY_HOME_OVERRIDE", ".factory/sessions"),
        (editors.kiro, "KIRO_HOME", "sessions"),
        (editors.roo, "VSCODE_APPDATA", "Code/User/globalStorage/rooveterinaryinc.roo-cline/tasks"),
        (editors.kilo_tasks, "APPDATA", "Code/User/globalStorage/kilocode.kilo-code/tasks"),
        (editors.vscode_copilot, "VSCODE_PORTABLE", "user-data/User/workspaceStorage/a/chatSessions"),
    ],
)
def test_a_variable_moves_a_folder(home, tmp_path, find, variable, below):
    moved = tmp_path / "moved"
    (moved / below).mkdir(parents=True)
    assert moved / below in find(home, {variable: str(moved)})


def test_roo_s_setting_moves_its_tasks(home, tmp_path):
    user = home / ".config/Code/User"
    (user / "globalStorage/rooveterinaryinc.roo-cline").mkdir(parents=True)
    name = '"roo-cline.customStoragePath"'
    put(user / "settings.json", f'{{\n // {name}: "/old",\n {name}: {json.dumps(str(tmp_path))},\n}}'.encode())
    assert editors.roo(home, {})[1:] == [tmp_path / "tasks"]


def test_another_extension_s_tasks_are_not_taken(home, archive):
    tasks = fixtures.FIXTURES / "roo/input/globalStorage/rooveterinaryinc.roo-cline"
    shutil.copytree(tasks, home / "User/globalStorage/someone.other-agent")
    assert {file.format for file in archive.explain(home)} == {None}


@pytest.mark.parametrize("name", ["roo", "cline/input/globalStorage"])
def test_a_task_that_is_cut_to_save_room_keeps_its_messages_in_order(home, archive, name):
    install(home, name)
    archive.sync()
    session = one(archive, "SELECT session_id FROM sessions")
    before = thread(archive, session)
    counts = "SELECT (SELECT count(*) FROM tool_calls), (SELECT sum(total_tokens) FROM usage)"
    counted = one(archive, counts)

    def cut_and_go_on(messages):
        del messages[1:3]
        messages.append({"role": "assistant", "content": "It is gone."})

    rewrite(next(home.rglob("api_conversation_history.json")), cut_and_go_on)
    archive.sync()
    assert thread(archive, session) == [*before, "It is gone."]
    assert one(archive, counts) == counted


def test_an_edited_prompt_leaves_the_old_one_on_a_side_branch(home, archive):
    install(home, "amp")
    archive.sync()

    def edit(amp_thread):
        prompt, *_, reply = amp_thread["messages"]
        prompt |= {"content": [{"type": "text", "text": "Measure it."}], "meta": {"sentAt": 1772355700000}}
        amp_thread["messages"] = [prompt, reply | {"messageId": 1}]

    rewrite(next(home.rglob("T-*.json")), edit)
    archive.sync()
    session = one(archive, "SELECT session_id FROM sessions")
    assert thread(archive, session) == ["Measure it.", "The parcel weighs 2 kg."]
    assert one(archive, "SELECT count(*), sum(output_tokens) FROM usage") == (3, 58)


def test_continue_s_compaction_loses_nothing(home, archive):
    install(home, "continue")
    archive.sync()

    def compact(chat):
        summary = {"message": {"role": "assistant", "content": "It fits."}, "conversationSummary": "It fits."}
        chat["history"] = [summary, chat["history"][0]]
        chat["usage"]["completionTokens"] = 45

    rewrite(next(home.rglob("*707.json")), compact)
    archive.sync()
    session = one(archive, "SELECT session_id FROM sessions WHERE title = 'Parcel box'")
    prompt = "Find a box for the parcel."
    assert thread(archive, session) == [prompt, "The parcel fits.", prompt]
    assert one(archive, "SELECT sum(output_tokens) FROM usage") == 45


def test_a_copilot_log_read_at_every_line_and_then_as_a_document_counts_nothing_twice(home, archive):
    install(home, "vscode-copilot")
    log = next(home.rglob("*.jsonl"))
    lines = log.read_bytes().splitlines(keepends=True)
    lines[3], lines[4] = lines[4], lines[3]  # The calls are shown before the result is there.
    for count in (3, 4, 5):
        log.write_bytes(b"".join(lines[:count]))
        archive.sync(log)
    start, added, _, shown, result = (json.loads(line)["v"] for line in lines[:5])
    chat = start | {"requests": [added[0] | {"response": shown, "result": result}]}
    archive.sync(put(log.with_suffix(".json"), json.dumps(chat).encode()))
    session = one(archive, "SELECT session_id FROM sessions")
    assert thread(archive, session) == ["Scan the parcel.", "The parcel is scanned."]
    calls = rows(archive, "SELECT tool_name, exit_code FROM tool_calls ORDER BY ALL")
    assert calls == [("replace_string_in_file", None), ("run_in_terminal", 1)]
    assert one(archive, "SELECT sum(total_tokens) FROM usage") == 920


def test_a_copilot_reply_with_no_rounds_has_each_call_once(archive, tmp_path):
    def shown(tool, **fields):
        return {"kind": "toolInvocationSerialized", "toolId": tool, **fields}

    terminal = {"commandLine": {"original": "make"}, "terminalCommandState": {"exitCode": 2}}
    response = [
        shown("Run Shell Command", toolSpecificData=terminal),
        shown("vscode_get_terminal_confirmation", toolSpecificData=terminal),
        shown("copilot_replaceString"),
        {"kind": "textEditGroup", "uri": {"path": "/c:/post/a.py"}, "edits": [[{"text": "new"}]]},
    ]
    request = {"requestId": "r", "message": {"text": "Go."}, "modelState": {"value": 1}, "response": response}
    archive.sync(put(tmp_path / "chat.json", json.dumps({"initialLocation": "panel", "requests": [request]}).encode()))
    calls = rows(archive, "SELECT tool_name, path, exit_code FROM tool_calls ORDER BY ALL")
    assert calls == [("Run Shell Command", None, 2), ("copilot_replaceString", "c:/post/a.py", None)]
    assert one(archive, "SELECT count(*) FROM file_edits") == 1


def test_a_cline_task_that_is_resumed_as_a_session_counts_once(home, archive):
    install(home, "cline/input/globalStorage")
    archive.sync()
    session = one(archive, "SELECT session_id FROM sessions")
    before = thread(archive, session)
    messages = [
        {"id": "a", "role": "user", "content": "Seal the parcel."},
        {"id": "b", "role": "assistant", "content": "It is open.", "metrics": {"outputTokens": 60}},
        {"id": "c", "role": "user", "content": "Warning: this is a legacy conversation, so take care."},
        {"id": "d", "role": "user", "content": "Now close it.", "ts": 1772359600000},
    ]
    chat = {"version": 1, "updated_at": "", "agent": "lead", "sessionId": "1772355600001", "messages": messages}
    put(home / ".cline/data/sessions/1772355600001/1772355600001.messages.json", json.dumps(chat).encode())
    archive.sync()
    assert thread(archive, session) == [*before, "Now close it."]
    assert one(archive, "SELECT sum(output_tokens) FROM usage") == 60


def test_aider_s_file_is_read_on_after_one_of_its_runs_is_forgotten(home, archive):
    install(home, "aider")
    archive.sync()
    archive.forget(one(archive, "SELECT session_id FROM sessions WHERE title LIKE 'Write%'"), dry_run=False)
    with next(home.rglob(editors.AIDER_FILE)).open("ab") as history:
        history.write(b"\n#### Quokka.  \n\n# aider chat started at 2026-03-03 10:00:00\n\n> aider  \n\n#### Next.  \n")
    archive.sync()
    assert rows(archive, "SELECT title FROM sessions ORDER BY started_at") == [("/code Price the parcel.",), ("Next.",)]
    assert b"Quokka" not in raw_bytes(archive)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="Windows cannot change a process's zone.")
def test_aider_s_start_is_read_in_the_zone_of_the_machine(home, archive):
    put(home / editors.AIDER_FILE, b"\n# aider chat started at 2026-03-03 10:00:00\n\n> aider  \n\n#### Next.  \n")
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "JST-9")
            time.tzset()
            archive.sync()
    finally:
        time.tzset()
    assert one(archive, "SELECT hour(started_at) FROM sessions") == 1


def test_only_the_new_lines_of_a_copilot_log_are_parsed(home, archive, monkeypatch):
    install(home, "vscode-copilot")
    archive.sync()
    read = []
    items = vscode_requests.items
    monkeypatch.setattr(vscode_requests, "items", lambda *given: read.append(given[1]["requestId"]) or items(*given))
    change = {"kind": 2, "k": ["requests", 1, "response"], "v": [{"value": " Done."}]}
    with next(home.rglob("*.jsonl")).open("a") as log:
        log.write(json.dumps(change) + "\n")
    archive.sync()
    assert read == ["request_feed0000-0000-4000-8000-000000000745"]
    assert thread(archive, "feed0000-0000-4000-8000-000000000738")[-2:] == ["Scan it again.", "Scanning. Done."]
