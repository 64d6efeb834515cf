import json
import sqlite3
from contextlib import closing

import pytest
from care.looking import stored
from helpers import one, rows, thread

START = 1772355600000
TABLES = """
CREATE TABLE session (id, project_id, directory, time_created, time_updated, revert);
CREATE TABLE message (id, session_id, time_created, data);
CREATE TABLE part (id, message_id, session_id, time_created, data);
"""


@pytest.fixture
def db(home):
    (folder := home / ".local/share/opencode").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "opencode.db", isolation_level=None)) as opened:
        opened.executescript(f"PRAGMA synchronous = OFF; {TABLES}")
        yield opened


def begin(db, session, at):
    db.execute("INSERT INTO session VALUES (?1, 'p', '/work', ?2, ?2, NULL)", (session, START + at))


def exchange(db, session, at, prompt, copied_at=None):
    tokens = {"tokens": {"input": 10, "output": 5}}
    for when, role, words, more in ((at, "user", prompt, {}), (at + 1, "assistant", f"Did {prompt}", tokens)):
        name, saved = f"{session}_{when}", START + (copied_at or when)
        message, part = {"role": role, "time": {"created": START + when}, **more}, {"type": "text", "text": words}
        db.execute("INSERT INTO message VALUES (?, ?, ?, ?)", (name, session, saved, json.dumps(message)))
        db.execute("INSERT INTO part VALUES (?1, ?1, ?2, ?3, ?4)", (name, session, saved, json.dumps(part)))


def test_a_fork_inherits_what_it_copied_and_keeps_it_when_the_original_is_forgotten(archive, db):
    begin(db, "ses_original", 0), exchange(db, "ses_original", 10, "shared"), exchange(db, "ses_original", 90, "secret")
    begin(db, "ses_fork", 20), exchange(db, "ses_fork", 10, "shared", 21), exchange(db, "ses_fork", 30, "forked")
    archive.sync()
    assert one(archive, "SELECT count(*) FROM messages") == 6
    billed = "SELECT native_id, count(*) FROM usage JOIN sessions USING (session_id) GROUP BY 1 ORDER BY 1"
    assert rows(archive, billed) == [("ses_fork", 1), ("ses_original", 2)]
    assert archive.session("ses_fork").parent_session_id == archive.session("ses_original").session_id
    assert thread(archive, "ses_fork") == ["shared", "Did shared", "forked", "Did forked"]
    archive.forget("ses_original", dry_run=False)
    assert thread(archive, "ses_fork") == ["shared", "Did shared", "forked", "Did forked"]
    assert not any(b"Did secret" in data for data in stored(archive).values())


@pytest.mark.parametrize(("undone", "kept"), [("ses_1_20", ["one"]), ("ses_1_10", [])])
def test_reverted_messages_are_a_side_branch_before_and_after_they_are_deleted(archive, db, undone, kept):
    begin(db, "ses_1", 0), exchange(db, "ses_1", 10, "one"), exchange(db, "ses_1", 20, "two")
    db.execute("UPDATE session SET revert = ?, time_updated = time_updated + 1", (json.dumps({"messageID": undone}),))
    archive.sync()
    assert thread(archive, "ses_1")[::2] == kept
    db.execute("UPDATE session SET revert = NULL, time_updated = time_updated + 1")
    db.execute("DELETE FROM message WHERE id >= ?", (undone,)), db.execute("DELETE FROM part WHERE id >= ?", (undone,))
    exchange(db, "ses_1", 30, "three")
    archive.sync()
    assert thread(archive, "ses_1")[::2] == [*kept, "three"]
    assert one(archive, "SELECT count(*) FROM messages") == 6
