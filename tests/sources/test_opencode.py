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
    begin(db, "ses_original", 0)
    exchange(db, "ses_original", 10, "shared")
    exchange(db, "ses_original", 90, "secret")
    begin(db, "ses_fork", 20)
    exchange(db, "ses_fork", 10, "shared", 21)
    exchange(db, "ses_fork", 30, "forked")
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
    begin(db, "ses_1", 0)
    exchange(db, "ses_1", 10, "one")
    exchange(db, "ses_1", 20, "two")
    db.execute("UPDATE session SET revert = ?, time_updated = time_updated + 1", (json.dumps({"messageID": undone}),))
    archive.sync()
    assert thread(archive, "ses_1")[::2] == kept
    db.execute("UPDATE session SET revert = NULL, time_updated = time_updated + 1")
    db.execute("DELETE FROM message WHERE id >= ?", (undone,))
    db.execute("DELETE FROM part WHERE id >= ?", (undone,))
    exchange(db, "ses_1", 30, "three")
    archive.sync()
    assert thread(archive, "ses_1")[::2] == [*kept, "three"]
    assert one(archive, "SELECT count(*) FROM messages") == 6


NEW_TABLES = """
CREATE TABLE session_v2 (id, project_id, directory, time_created, time_updated, revert, fork_session_id);
CREATE TABLE session_message (id, session_id, type, seq, data);
CREATE TABLE session_part (message_id, session_id, ordinal, data);
"""


def begin_v2(db, session, at, original=None):
    db.execute("INSERT INTO session_v2 VALUES (?1, 'p', '/work', ?2, ?2, NULL, ?3)", (session, START + at, original))


def message_v2(db, session, at, kind, **data):
    name = f"msg_{session}_{1000 - at}"  # Neither a queued prompt's id nor a fork's gives the order.
    data["time"] = {"created": START + at}
    db.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?)", (name, session, kind, at, json.dumps(data)))
    return name


def exchange_v2(db, session, at, prompt):
    message_v2(db, session, at, "user", text=prompt)
    reply = message_v2(db, session, at + 1, "assistant", tokens={"input": 10, "output": at // 2})
    part = json.dumps({"type": "text", "text": f"Did {prompt}"})
    db.execute("INSERT INTO session_part VALUES (?, ?, 0, ?)", (reply, session, part))


def test_an_upgraded_session_counts_once_and_goes_on(archive, db):
    begin(db, "ses_1", 0)
    exchange(db, "ses_1", 10, "one")
    db.execute("UPDATE message SET id = 'msg_' || id")
    db.execute("UPDATE part SET message_id = 'msg_' || message_id")
    archive.sync()
    db.executescript(NEW_TABLES)
    begin_v2(db, "ses_1", 0)
    exchange_v2(db, "ses_1", 10, "one, as the upgrade joined it with a note")
    exchange_v2(db, "ses_1", 20, "two")
    message_v2(db, "ses_1", 30, "user", text="Water them", metadata={"schedule": {"id": "s"}})
    archive.sync()
    assert thread(archive, "ses_1") == ["one", "Did one", "two", "Did two"]
    assert one(archive, "SELECT count(*), count(*) FILTER (on_main_path) FROM messages") == (5, 5)
    assert one(archive, "SELECT count(*) FROM usage") == 2


def test_opencode_2s_forks_and_reverts(archive, db):
    db.executescript(f"DROP TABLE session; {NEW_TABLES}")
    for session, at, original in (("ses_1", 0, None), ("ses_fork", 15, "ses_1")):
        begin_v2(db, session, at, original)
        exchange_v2(db, session, 10, "one")
        exchange_v2(db, session, 20 + at, f"two in {session}")
    undo = "UPDATE session_v2 SET revert = ?, time_updated = time_updated + 1 WHERE id = 'ses_1'"
    db.execute(undo, (json.dumps({"messageID": "msg_ses_1_980"}),))
    archive.sync()
    assert thread(archive, "ses_1") == ["one", "Did one"]
    assert thread(archive, "ses_fork") == ["one", "Did one", "two in ses_fork", "Did two in ses_fork"]
    assert one(archive, "SELECT count(*) FROM usage") == 3
    db.execute(undo, (None,))
    db.execute("DELETE FROM session_message WHERE session_id = 'ses_1' AND seq >= 20")
    db.execute("DELETE FROM session_part WHERE message_id NOT IN (SELECT id FROM session_message)")
    exchange_v2(db, "ses_1", 40, "three")
    archive.sync()
    assert thread(archive, "ses_1") == ["one", "Did one", "three", "Did three"]


def test_each_step_is_a_request_with_its_own_cost(archive, db):
    begin(db, "ses_1", 0)
    exchange(db, "ses_1", 10, "one")
    db.execute("UPDATE message SET data = json_set(data, '$.cost', 6) WHERE id = 'ses_1_11'")
    for cost, fresh in ((1, 7), (2, 10), (3, 10)):
        step = json.dumps({"type": "step-finish", "cost": cost, "tokens": {"input": fresh, "output": 5}})
        db.execute("INSERT INTO part VALUES (?, 'ses_1_11', 'ses_1', NULL, ?)", (f"step_{cost}", step))
    archive.sync()
    assert rows(archive, "SELECT input_tokens, reported_cost_usd FROM usage ORDER BY 2") == [(7, 1), (10, 2), (10, 3)]


def test_the_database_that_the_variable_names_is_read(archive, db, home, monkeypatch):
    begin(db, "ses_1", 0)
    exchange(db, "ses_1", 10, "one")
    db.execute("VACUUM INTO ?", (str(home / ".local/share/opencode/moved.sqlite"),))
    db.execute("DROP TABLE session")
    monkeypatch.setenv("OPENCODE_DB", "moved.sqlite")
    archive.sync()
    assert thread(archive, "ses_1") == ["one", "Did one"]


def save(home, place, value):
    path = home / ".local/share/opencode/storage" / f"{place}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def save_session(home, updated, **more):
    save(home, "session/p/ses_1", {"id": "ses_1", "time": {"created": START, "updated": START + updated}, **more})


def save_exchange(home, at, prompt):
    for when, role, words in ((at, "user", prompt), (at + 1, "assistant", f"Did {prompt}")):
        message = {"id": f"msg_{when}", "sessionID": "ses_1", "role": role, "time": {"created": START + when}}
        if role == "assistant":
            message["tokens"] = {"input": 10, "output": 5}
        save(home, f"message/ses_1/msg_{when}", message)
        save(home, f"part/msg_{when}/prt_{when}", {"type": "text", "text": words})


@pytest.mark.parametrize(("undone", "kept"), [(20, ["one"]), (10, [])])
def test_messages_reverted_in_the_older_files_are_a_side_branch(archive, home, undone, kept):
    save_session(home, 0)
    save_exchange(home, 10, "one")
    save_exchange(home, 20, "two")
    archive.sync()
    assert thread(archive, "ses_1") == ["one", "Did one", "two", "Did two"]
    save_session(home, 25, revert={"messageID": f"msg_{undone}"})
    archive.sync()
    assert thread(archive, "ses_1")[::2] == kept
    for path in list(home.rglob("msg_*.json")):
        if path.stem >= f"msg_{undone}":
            path.unlink()
    save_session(home, 30)
    save_exchange(home, 30, "three")
    archive.sync()
    assert thread(archive, "ses_1")[::2] == [*kept, "three"]
    assert one(archive, "SELECT count(*) FROM messages") == 6


def test_a_session_in_both_the_files_and_the_database_counts_once(archive, db, home):
    save_session(home, 0)
    begin(db, "ses_1", 0)
    for at, prompt in ((10, "one"), (20, "two")):
        save_exchange(home, at, prompt)
        exchange(db, "ses_1", at, prompt)
    archive.sync()
    assert thread(archive, "ses_1") == ["one", "Did one", "two", "Did two"]
    exchange(db, "ses_1", 30, "three")
    archive.sync()
    assert thread(archive, "ses_1")[::2] == ["one", "two", "three"]
    assert one(archive, "SELECT count(*) FROM usage") == 3


def test_a_prompt_that_still_waits_is_an_event(archive, db):
    db.executescript(f"{NEW_TABLES} CREATE TABLE session_inbox (id, session_id, payload);")
    begin_v2(db, "ses_1", 0)
    db.execute("INSERT INTO session_inbox VALUES ('msg_1', 'ses_1', ?)", (json.dumps({"text": "Later"}),))
    archive.sync()
    assert rows(archive, "SELECT kind, detail FROM events") == [("queued", '{"text": "Later"}')]


def test_a_revert_of_part_of_a_message_in_the_older_files_leaves_the_rest(archive, home):
    save_exchange(home, 10, "one")
    save(home, "part/msg_11/prt_12", {"type": "text", "text": "And more"})
    save_exchange(home, 20, "two")
    save_session(home, 25, revert={"messageID": "msg_11", "partID": "prt_12"})
    archive.sync()
    assert thread(archive, "ses_1") == ["one", "Did one"]
    save_session(home, 26)
    archive.sync()
    assert thread(archive, "ses_1") == ["one", "Did one", "And more", "two", "Did two"]


def test_requests_that_are_only_in_the_totals_count_once_also_after_a_revert_and_a_fork(archive, db):
    db.executescript(NEW_TABLES)
    begin_v2(db, "ses_1", 0)
    begin_v2(db, "ses_2", 15, original="ses_1")
    for session, at in (("ses_1", 10), ("ses_1", 20), ("ses_2", 10), ("ses_2", 30)):
        exchange_v2(db, session, at, f"at {at}")
    db.executescript("""
        ALTER TABLE session_v2 ADD tokens_input;
        UPDATE session_v2 SET tokens_input = iif(id = 'ses_1', 23, 14);
    """)
    query = "SELECT native_id, sum(input_tokens) FROM usage JOIN sessions USING (session_id) GROUP BY 1 ORDER BY 1"
    archive.sync()
    assert rows(archive, query) == [("ses_1", 23), ("ses_2", 14)]
    db.execute("DELETE FROM session_message WHERE session_id = 'ses_1' AND seq >= 20")
    db.execute("DELETE FROM session_part WHERE message_id NOT IN (SELECT id FROM session_message)")
    archive.sync()
    assert rows(archive, query) == [("ses_1", 23), ("ses_2", 14)]


def test_an_attached_file_in_the_table_of_blobs_is_kept(archive, db):
    db.executescript(
        f"{NEW_TABLES} CREATE TABLE blob (hash, data); CREATE TABLE blob_ref (session_id, message_id, hash)"
    )
    begin_v2(db, "ses_1", 0)
    prompt = message_v2(db, "ses_1", 10, "user", text="See", files=[{"uri": "blob:abc1", "mime": "image/png"}])
    db.execute("INSERT INTO blob VALUES ('abc1', x'00ff01')")
    db.execute("INSERT INTO blob_ref VALUES ('ses_1', ?, 'abc1')", (prompt,))
    archive.sync()
    assert archive.attachment(one(archive, "SELECT attachment_id FROM attachments")).data == b"\0\xff\1"


def test_parts_that_a_revert_deleted_from_the_older_files_stay_a_side_branch(archive, home):
    save_session(home, 0)
    save_exchange(home, 10, "one")
    times = {"created": START + 11, "completed": START + 13}
    save(home, "message/ses_1/msg_11", {"id": "msg_11", "sessionID": "ses_1", "role": "assistant", "time": times})
    save(home, "part/msg_11/prt_12", {"type": "text", "text": "And more"})
    archive.sync()
    next(home.rglob("prt_12.json")).unlink()
    save_exchange(home, 20, "two")
    archive.sync()
    assert thread(archive, "ses_1") == ["one", "Did one", "two", "Did two"]
    assert one(archive, "SELECT count(*) FROM messages") == 5
