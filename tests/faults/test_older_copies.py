"""An older copy of a file hides nothing, and a rebuild does not look at the disk."""

import json
import shutil
import sqlite3
from contextlib import closing

import format_fixtures
import pytest
from builders import Claude, jsonl, new_id, put
from faults.scenes import talk
from helpers import thread, views


@pytest.mark.parametrize("share", [0.4, 0.7])
def test_in_every_log_format_an_older_copy_changes_nothing(archive, tmp_path, share):
    folder = format_fixtures.lay_out(tmp_path / "input")
    archive.sync(folder)
    before = views(archive, ("sessions", "messages", "tool_calls", "usage"))
    for path in folder.rglob("*.jsonl"):
        lines = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(lines[: round(len(lines) * share)]))
    archive.sync(folder)
    assert views(archive, ("sessions", "messages", "tool_calls", "usage")) == before


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_an_older_copy_keeps_the_title_and_a_rename_after_it_still_counts(archive, home, line_end):
    session = talk("one")

    def rename(title):
        session.records.append({"type": "custom-title", "customTitle": title, "sessionId": session.id})

    rename("Old")
    older = session.data
    session.exchange("two")
    rename("New")
    archive.sync(path := session.save(home))
    archive.sync(put(path, older.replace(b"\n", line_end)))
    assert archive.session(session.id).title == "New"
    session.records[-1]["customTitle"] = "Edited"
    archive.sync(session.save(home))
    assert archive.session(session.id).title == "Edited"


def test_a_transcript_with_no_times_keeps_its_end_until_it_goes_another_way(archive, tmp_path):
    def lines(*words):
        return jsonl(*({"role": "user", "message": {"content": [{"type": "text", "text": text}]}} for text in words))

    name = new_id()
    for words, shown in (("abcd", "abcd"), ("ab", "abcd"), ("abx", "abx")):
        archive.sync(put(tmp_path / f"{name}.jsonl", lines(*words)))
        assert thread(archive, name) == list(shown)


def test_an_older_document_keeps_the_title(archive, tmp_path):
    name = new_id()
    for summary, day in (("New", 9), ("Old", 2)):
        chat = {"sessionId": name, "projectHash": "a", "lastUpdated": f"2026-03-0{day}T09:00:00Z", "messages": []}
        archive.sync(put(tmp_path / "chat.json", json.dumps(chat | {"summary": summary}).encode()))
    assert archive.session(name).title == "New"


def test_an_older_database_keeps_the_title(archive, tmp_path):
    path = format_fixtures.lay_out(tmp_path / "input", ["hermes"]) / "hermes/.hermes/state.db"
    older, name = path.read_bytes(), "3child_feed0000"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE sessions SET title = 'New' WHERE id = ?", (name,))
        db.execute("INSERT INTO messages (session_id, role, timestamp, content) VALUES (?, 'user', 19e8, 'x')", (name,))
    archive.sync(path)
    archive.sync(put(path, older))
    assert archive.session(name).title == "New"


def test_a_folder_that_is_used_again_changes_no_old_sessions_project(archive, home, tmp_path):
    folder = tmp_path / "feature-x"
    old, new = Claude(str(folder)), Claude(str(folder))
    old.exchange("hello")
    new.exchange("hello again")
    archive.sync(old.save(home))
    put(folder / ".git", f"gitdir: {tmp_path}/unrelated/.git/worktrees/feature-x\n".encode())
    archive.sync(new.save(home))
    archive.rebuild()
    shutil.rmtree(folder)
    archive.rebuild()
    assert [archive.session(session.id).project for session in (old, new)] == ["feature-x", "unrelated"]
