"""`merge` adds all of another archive or backup, and only reads it."""

import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import sys
import zipfile
from contextlib import closing
from itertools import count
from pathlib import Path

import format_fixtures as fixtures
import pytest
from builders import Claude, Codex, append, chatgpt, jsonl, put
from care.looking import blob_files, failures, flip, holders, run_sql
from care.test_forget import by_reference
from care.test_upgrades import assert_whole
from click.testing import CliRunner
from faults.test_crashes import at_each_write, killed_at
from helpers import found, thread, views
from merge.machines import Machine, listing, note_texts, raw_files, state

from threadkeep import Archive, ThreadkeepError
from threadkeep.app.cli.group import cli
from threadkeep.archive.admin import merge
from threadkeep.archive.erasure import cleanup
from threadkeep.archive.merge import versions
from threadkeep.archive.store import blobs

KILL_STEP = int(os.environ.get("THREADKEEP_TEST_KILL_STEP", "23"))  # With 1, a merge is killed at every write.


def test_sessions_that_are_gone_at_the_source_arrive_with_their_host_and_notes(desk, laptop):
    own = desk.talk("a wombat")
    other = laptop.talk("a numbat")
    laptop.note(other.id, "mind this")
    shutil.rmtree(laptop.home)
    before = listing(laptop.root)
    merged = desk.merge(laptop.root)
    assert (merged.new_sessions, merged.files, merged.bytes, merged.edits) == (1, 1, len(other.data), 1)
    assert listing(laptop.root) == before
    assert found(desk, "numbat", host="laptop") == [other.id] and found(desk, "wombat", host="desk") == [own.id]
    assert b"".join(desk.raw(other.id)) == other.data and note_texts(desk) == ["mind this"]
    laptop.merge(desk.root)
    assert state(laptop) == state(desk) and failures(desk) == []


def test_a_merge_reads_only_what_is_new(desk, laptop, monkeypatch):
    laptop.talk("an old one")
    growing = laptop.talk("a start " + "long " * 2000)
    desk.merge(laptop.root)
    before = state(desk)
    read = []
    sound_piece = blobs.sound_piece

    def counting(root, piece):
        if root == laptop.root:
            read.append(piece.size)
        return sound_piece(root, piece)

    monkeypatch.setattr(blobs, "sound_piece", counting)
    again = desk.merge(laptop.root)
    assert (again.files, again.edits, read) == (0, 0, []) and state(desk) == before
    size = len(growing.data)
    laptop.talk("more", session=growing)
    assert desk.merge(laptop.root).updated_sessions == 1 and sum(read) == len(growing.data) - size
    assert raw_files(desk) == raw_files(laptop)


def test_a_file_that_was_cut_otherwise_or_is_shorter_there_is_no_new_version(desk, tmp_path, monkeypatch):
    early = Machine(tmp_path / "early", "desk")
    whole = Machine(tmp_path / "whole", "desk")
    session = desk.talk("one")
    early.sync(desk.home)
    desk.talk("two", session=session)
    session.exchange("three")
    session.save(desk.home)
    whole.sync(desk.home)
    assert desk.merge(early.root).files == 0 and desk.merge(whole.root).files == 1
    assert raw_files(desk) == raw_files(whole) and thread(desk, session.id)[::2] == ["one", "two", "three"]
    monkeypatch.setattr(versions.Stored, "bytes_of", None)
    assert desk.merge(early.root).files == desk.merge(whole.root).files == 0


def test_every_version_of_a_rewritten_file_arrives_in_order(desk, laptop):
    export = laptop.home / "conversations.json"
    for title in ("First", "Second", "First"):
        put(export, json.dumps([chatgpt(("q", "root", "user", "hello"), id="chat", title=title)]).encode())
        laptop.sync(export)
        desk.merge(laptop.root)
    assert len(raw_files(desk)) == 3 and state(desk) == state(laptop)


def test_a_database_that_is_stored_a_change_at_a_time_arrives_as_it_changes(desk, laptop):
    path = next(fixtures.lay_out(laptop.home, ["hermes"]).rglob("state.db"))
    add = "INSERT INTO messages (session_id, role, timestamp, content) VALUES ('{}', 'user', 1772355700, '{}')"
    changes = [
        add.format("3child_feed0000", "one"),
        add.format("1traced_feed0000", "two"),
        add.format("3child_feed0000", "three"),
        "UPDATE messages SET active = 0 WHERE content = 'The parcel is lost'",
    ]
    for change in changes:
        run_sql(path, change)
        laptop.sync(path)
        desk.merge(laptop.root)
    assert state(desk) == state(laptop) and views(desk) == views(laptop) and len(raw_files(desk)) > 2


def test_two_machines_with_one_name_and_path_lose_nothing(desk, tmp_path):
    twin = Machine(tmp_path / "twin", "desk")
    for machine, prompt in ((desk, "a wombat"), (twin, "a numbat")):
        session = Claude()
        session.exchange(prompt)
        machine.sync(put(tmp_path / "same.jsonl", session.data))
    desk.merge(twin.root)
    twin.merge(desk.root)
    assert all(found(machine, word) for machine in (desk, twin) for word in ("wombat", "numbat"))
    assert desk.merge(twin.root).files == twin.merge(desk.root).files == 0


@pytest.mark.parametrize("name", ["archive", "backup"])
def test_what_the_first_release_wrote_merges_whole_and_is_left_as_it_is(tmp_path, name):
    with zipfile.ZipFile(Path(__file__).parents[1] / "care/released_1.zip") as bundle:
        bundle.extractall(tmp_path)
    before = listing(tmp_path / name)
    ours = Archive(tmp_path / "ours")
    ours.merge(tmp_path / name)
    ours.sync(tmp_path / "exports", tmp_path / ".claude")  # They still have what it forgot.
    assert_whole(ours)
    again = ours.merge(tmp_path / name)
    assert listing(tmp_path / name) == before and (again.files, again.edits) == (0, 0)


def test_changes_that_are_still_in_the_other_sides_log_are_read(desk, laptop):
    session = laptop.talk("hello")
    with closing(sqlite3.connect(laptop.root / "user.db")) as holder:
        holder.execute("SELECT * FROM notes").fetchall()
        laptop.note(session.id, "in the log")
        assert (laptop.root / "user.db-wal").stat().st_size
        desk.merge(laptop.root)
    assert note_texts(desk) == ["in the log"]


def test_a_damaged_blob_there_costs_only_itself(desk, laptop):
    lost = laptop.talk("a wombat")
    (blob,) = blob_files(laptop.root)
    laptop.talk("a numbat")
    flip(blob)
    (failure,) = desk.merge(laptop.root).failed
    assert lost.id in failure and found(desk, "numbat") and failures(desk) == []
    flip(blob)
    assert desk.merge(laptop.root).failed == [] and state(desk) == state(laptop)


def test_what_cannot_be_merged_is_refused_in_plain_words(desk, laptop, tmp_path):
    desk.talk("a wombat")
    laptop.talk("a numbat")
    run_sql(laptop.root / "user.db", "PRAGMA user_version = 99")
    torn = shutil.copytree(desk.root, tmp_path / "torn")
    put(torn / "source.db", b"not a database" * 100)
    causes = {
        tmp_path / "absent": "no folder",
        desk.root: "itself",
        desk.home: "threadkeep sync",
        laptop.root: "newer Threadkeep",
        torn: "is damaged",
    }
    for folder, cause in causes.items():
        with pytest.raises(ThreadkeepError, match=cause):
            desk.merge(folder)
    assert len(desk.sessions()) == 1


def test_sync_points_to_merge_and_merge_asks_for_a_yes(desk, laptop):
    session = desk.talk("a wombat")
    laptop.merge(desk.root)
    laptop.forget(session.id, dry_run=False)
    advice = CliRunner().invoke(cli, ["sync", str(laptop.root), "--archive", str(desk.root)]).stderr
    assert f"threadkeep merge {laptop.root}" in advice and "No history" not in advice
    asked = CliRunner().invoke(cli, ["merge", str(laptop.root), "--archive", str(desk.root)]).stdout
    assert "a wombat" in asked and "--yes" in asked and found(desk, "wombat")


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")
def test_a_killed_merge_is_simply_run_again(desk, laptop, tmp_path):
    desk.talk("a wombat")
    laptop.note(laptop.talk("a numbat").id, "mind this")
    laptop.forget(laptop.talk("a secret").id, dry_run=False)
    calm = Archive(shutil.copytree(desk.root, tmp_path / "calm"))
    calm.merge(laptop.root)
    for boundary in count(2, KILL_STEP):
        copy = Archive(shutil.copytree(desk.root, tmp_path / f"killed-{boundary}"))
        if not killed_at(boundary, lambda copy=copy: copy.merge(laptop.root)):
            break
        copy.merge(laptop.root)
        assert state(copy) == state(calm)
    assert boundary > 20


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")
def test_forget_reaches_the_notes_that_a_killed_merge_had_copied(desk, laptop, monkeypatch):
    session = desk.talk("a wombat")
    laptop.sync(desk.home)
    laptop.note(session.id, "the quokka secret")
    monkeypatch.setattr(merge, "take_in", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    merging = multiprocessing.get_context("fork").Process(target=desk.merge, args=(laptop.root,))
    merging.start()
    merging.join()
    assert holders(desk.root, "quokka")
    desk.forget(session.id, dry_run=False)
    assert not holders(desk.root, "quokka")


# Forgetting


def with_shared_files(machine):
    """Two sessions, with a prompt history and an export that hold both something to forget and something to keep."""
    secret = machine.talk("the quokka secret")
    kept = machine.talk("a wombat")
    lines = [
        {"display": words, "pastedContents": {}, "timestamp": 1772355601000, "project": "/p", "sessionId": session.id}
        for words, session in (("the quokka secret", secret), ("a wombat", kept))
    ]
    put(machine.home / ".claude/history.jsonl", jsonl(*lines))
    chats = [chatgpt((word, "root", "user", f"the {word} chat"), id=f"{word[0]}-chat") for word in ("bilby", "numbat")]
    put(machine.home / "conversations.json", json.dumps(chats).encode())
    machine.sync(machine.home)
    machine.note(secret.id, "about the quokka")
    return secret


def test_what_we_forgot_is_never_written_here_again(desk, laptop):
    secret = with_shared_files(laptop)
    desk.sync(secret.path(laptop.home), laptop.home / "conversations.json")
    desk.forget(secret.id, dry_run=False)
    desk.forget("b-chat", dry_run=False)
    fork = secret.fork()
    laptop.talk("onward", session=fork)
    seen = set()

    def look():
        seen.update(path for word in ("quokka", "bilby chat") for path in holders(desk.root / "blobs", word))

    with at_each_write(look):
        desk.merge(laptop.root)
    assert seen == set() and holders(desk.root, "quokka") == holders(desk.root, "bilby chat") == []
    assert found(desk, "wombat") and found(desk, "numbat") and found(desk, "onward") == [fork.id]
    assert desk.merge(laptop.root).files == 0 and failures(desk) == []


def test_removing_our_copy_needs_a_yes(desk, laptop):
    secret = with_shared_files(laptop)
    desk.merge(laptop.root)
    laptop.forget(secret.id, dry_run=False)
    laptop.forget("b-chat", dry_run=False)
    laptop.talk("a later potoroo")
    asked = desk.merge(laptop.root)
    assert {item.sessions[0].native_id for item in asked.awaiting_yes} == {secret.id, "b-chat"}
    assert found(desk, "quokka") and found(desk, "bilby") and note_texts(desk) == ["about the quokka"]
    assert found(desk, "potoroo") and laptop.merge(desk.root).files == 0 and holders(laptop.root, "quokka") == []
    assert desk.merge(laptop.root, forget=True).forgotten == 2
    assert holders(desk.root, "quokka") == holders(desk.root, "bilby chat") == []
    assert state(desk) == state(laptop) and desk.merge(laptop.root).awaiting_yes == []


def test_what_the_other_side_forgot_and_we_lack_stays_out_of_later_passes(desk, laptop):
    secret = laptop.talk("the quokka secret")
    laptop.forget(secret.id, dry_run=False)
    assert desk.merge(laptop.root).forgotten == 1
    desk.sync(laptop.home)
    assert holders(desk.root, "quokka") == []


def test_our_fork_of_a_session_that_they_forgot_loses_nothing_without_a_yes(desk, laptop):
    secret = laptop.talk("the quokka secret")
    fork = desk.talk("onward", session=secret.fork())
    laptop.forget(secret.id, dry_run=False)
    (item,) = desk.merge(laptop.root).awaiting_yes
    desk.rebuild()
    assert [session.native_id for session in item.sessions] == [fork.id] and found(desk, "quokka")
    desk.merge(laptop.root, forget=True)
    assert holders(desk.root, "quokka") == [] and found(desk, "onward") == [fork.id]


def test_a_yes_also_removes_what_our_fork_kept_of_a_session_that_both_forgot(desk, laptop):
    secret = laptop.talk("the quokka secret")
    desk.merge(laptop.root)
    desk.talk("onward", session=secret.fork())
    for machine in (desk, laptop):
        machine.forget(secret.id, dry_run=False)
    assert desk.merge(laptop.root).awaiting_yes and found(desk, "quokka")
    desk.merge(laptop.root, forget=True)
    assert holders(desk.root, "quokka") == [] and found(desk, "onward") and failures(desk) == []


@pytest.mark.parametrize("kind", [Claude, Codex])
def test_a_fork_keeps_here_what_it_inherited_there(desk, laptop, kind):
    parent = laptop.talk("the opening", session=kind())
    fork = laptop.talk("onward", session=parent.fork())
    laptop.talk("the quokka secret", session=parent)
    laptop.forget(parent.id, dry_run=False)
    desk.merge(laptop.root)
    assert thread(desk, fork.id)[::2] == ["the opening", "onward"] and state(desk) == state(laptop)


@pytest.mark.parametrize("had_the_parent", [False, True])
def test_a_fork_that_only_points_at_its_forgotten_parent_keeps_its_history(desk, laptop, had_the_parent):
    parent = laptop.talk(session=by_reference("the opening", "the quokka secret"))
    if had_the_parent:
        desk.merge(laptop.root)
    fork = laptop.talk(session=by_reference("onward", parent=parent, cut=8))
    laptop.forget(parent.id, dry_run=False)
    desk.merge(laptop.root, forget=True)
    assert thread(desk, fork.id)[::2] == ["the opening", "onward"] and holders(desk.root, "quokka") == []
    assert state(desk) == state(laptop) and laptop.merge(desk.root).awaiting_yes == []


def test_nothing_comes_of_a_session_whose_forgetting_was_interrupted_there(desk, laptop, monkeypatch):
    secret = with_shared_files(laptop)
    with monkeypatch.context() as patch:
        patch.setattr(cleanup, "finish", lambda *_: None)
        laptop.forget(secret.id, dry_run=False)
        assert holders(laptop.root / "blobs", "quokka")
        desk.merge(laptop.root)  # With no cleanup here either, whatever was written stays.
    assert holders(desk.root, "quokka") == [] and found(desk, "wombat")


def test_a_shared_file_that_grows_there_does_not_undo_our_blanks(desk, laptop):
    secret = with_shared_files(laptop)
    desk.merge(laptop.root)
    desk.forget(secret.id, dry_run=False)
    line = {"display": "the quokka again", "timestamp": 1772355609000, "project": "/p", "sessionId": secret.id}
    append(laptop.home / ".claude/history.jsonl", jsonl(line, line | {"display": "a potoroo", "sessionId": "other"}))
    laptop.sync(laptop.home)
    assert desk.merge(laptop.root).files == 1 and holders(desk.root, "quokka") == []
    (history,) = [data for _, path, _, data in raw_files(desk) if path.endswith("history.jsonl")]
    assert b"a potoroo" in history
