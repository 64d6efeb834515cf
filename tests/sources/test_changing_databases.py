"""A database that changes all day: only its changes are stored, and they give the rows that it would give at once."""

import json
import random
import sqlite3
import time
from contextlib import ExitStack, closing

import format_fixtures as fixtures
import pytest
from care.looking import holders
from helpers import assert_same_as_rebuilt, found, one, rows, thread, views

from threadkeep import Archive
from threadkeep.archive.acquire import databases, tables, walker

START = 1772355600000
SCRIPTS = sorted(path for path in fixtures.FIXTURES.glob("*/input/**/*.sql") if "unrelated" not in path.parts)
OPENCODE = """
CREATE TABLE session (id PRIMARY KEY, project_id, directory, title, time_created, time_updated);
CREATE TABLE message (id PRIMARY KEY, session_id, data);
CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_updated, data);
"""


class OpenCode:
    """Writes rows in the order in which OpenCode does."""

    def __init__(self, db):
        self.db = db
        self.now = START
        db.executescript(f"PRAGMA synchronous = OFF; {OPENCODE}")

    def begin(self, session):
        self.db.execute("INSERT INTO session VALUES (?1, 'p', '/work', ?1, ?2, ?2)", (session, self.now))

    def message(self, session, role, at=None, **more):
        self.now += 1
        at = at or self.now
        data = {"role": role, "time": {"created": at, "completed": more.get("tokens") and self.now}, **more}
        self.db.execute("REPLACE INTO message VALUES (?, ?, ?)", (f"msg_{at}", session, json.dumps(data)))
        self.db.execute("UPDATE session SET time_updated = ? WHERE id = ?", (self.now, session))
        return at

    def part(self, session, at, text, number=0):
        values = (f"prt_{at}_{number}", f"msg_{at}", session, self.now, json.dumps({"type": "text", "text": text}))
        self.db.execute("REPLACE INTO part VALUES (?, ?, ?, ?, ?)", values)

    def say(self, session, text):
        at = self.message(session, "user")
        self.part(session, at, text)
        return at


@pytest.fixture
def opencode(home):
    """Twelve sessions, each with ten prompts of 2 kB."""
    folder = home / ".local/share/opencode"
    folder.mkdir(parents=True)
    chance = random.Random(1)
    with closing(sqlite3.connect(folder / "opencode.db", isolation_level=None)) as db:
        tool = OpenCode(db)
        for number in range(12):
            tool.begin(f"ses_{number:08}")
            for _ in range(10):
                tool.say(f"ses_{number:08}", chance.randbytes(1000).hex())
        yield tool


def stored(archive):
    return one(archive, "SELECT count(*), sum(size) FROM stored_versions()")


def assert_same_as_read_at_once(archive, tmp_path, *paths):
    with Archive(tmp_path / "at once") as at_once:
        at_once.sync(*paths)
        assert set(views(archive)) ^ set(views(at_once)) == set()


def test_every_tools_database_read_as_it_grows_gives_what_it_gives_at_once(archive, tmp_path):
    steps = 6
    folder = tmp_path / "input"
    with ExitStack() as stack:
        growing = []
        for script in SCRIPTS:
            path = folder / script.relative_to(fixtures.FIXTURES).with_suffix("")
            path.parent.mkdir(parents=True, exist_ok=True)
            db = stack.enter_context(closing(sqlite3.connect(path, isolation_level=None)))
            statements = script.read_text("utf-8").split(";\n")
            creating = [statement for statement in statements if "CREATE " in statement]
            db.executescript(";".join(["PRAGMA synchronous = OFF", *creating]))
            growing.append((db, [statement for statement in statements if statement not in creating]))
        for step in range(steps):
            for db, statements in growing:
                count = len(statements)
                db.executescript(";".join(statements[count * step // steps : count * (step + 1) // steps]))
            assert archive.sync(folder).failed == []
    assert_same_as_read_at_once(archive, tmp_path, folder)
    assert holders(archive.root, "invented-secret") == []


def test_a_turn_that_streams_adds_only_its_own_rows(archive, opencode, tmp_path):
    session = "ses_00000003"
    archive.sync()
    _, whole = stored(archive)
    prompt = opencode.say(session, "Go on")
    archive.sync()
    _, with_log = stored(archive)
    assert with_log - whole < whole / 10
    for step in range(2):
        reply = opencode.message(session, "assistant")
        opencode.part(session, reply, f"Step {step} is under way, and")
        archive.sync()
        opencode.part(session, reply, f"Step {step} is under way, and now done")
        opencode.part(session, reply, "One more thing", number=1)
        opencode.message(session, "assistant", reply, tokens={"input": 10, "output": 5 + step})
        opencode.message(session, "user", prompt, summary={"steps": step})
        opencode.db.execute("UPDATE session SET title = ? WHERE id = ?", (f"Title {step}", session))
        archive.sync()
    versions, size = stored(archive)
    assert versions == 2 and size - with_log < 6000
    assert_same_as_read_at_once(archive, tmp_path)
    raw = b"".join(archive.raw(session))
    assert raw.count(b'"table":"part"') >= 15 and b"ses_00000004" not in raw
    assert_same_as_rebuilt(archive)


def test_a_large_database_is_asked_for_few_rows_and_an_unmarked_edit_is_found_within_the_hour(
    archive, opencode, monkeypatch
):
    monkeypatch.setattr(walker, "SMALL_DATABASE_BYTES", 0)
    archive.sync()
    read = set()
    all_rows = tables.read_rows

    def noting_sessions(*arguments):
        for found_row in all_rows(*arguments):
            read.add(found_row.session)
            yield found_row

    monkeypatch.setattr(tables, "read_rows", noting_sessions)
    edit = "UPDATE part SET data = json_set(data, '$.text', ?) WHERE session_id = ?"
    opencode.say("ses_00000000", "a quokka")
    opencode.db.execute(edit, ("a numbat", "ses_00000011"))
    opencode.db.execute(edit, ("a wombat", "ses_00000001"))
    archive.sync()
    assert [found(archive, word) for word in ("quokka", "wombat")] == [["ses_00000000"], []]
    assert found(archive, "numbat") and len(read) == 5
    later = time.time() + walker.DATABASE_CHECK_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    monkeypatch.setattr(time, "time_ns", lambda: int(later * 1e9))
    archive.sync()
    assert found(archive, "wombat") and len(read) == 12


def test_a_forgotten_session_leaves_its_log_and_gets_no_other_and_a_deleted_one_stays(archive, opencode):
    gone, kept, deleted = "ses_00000001", "ses_00000002", "ses_00000003"
    for words in ("dunnart one", "dunnart two", "dunnart three"):
        opencode.say(gone, words)
        opencode.say(kept, words.replace("dunnart", "bettong"))
        archive.sync()
    archive.forget(gone, dry_run=False)
    opencode.say(gone, "dunnart four")
    opencode.say(kept, "bettong four")
    for table, column in (("session", "id"), ("message", "session_id"), ("part", "session_id")):
        opencode.db.execute(f"DELETE FROM {table} WHERE {column} = ?", (deleted,))
    archive.sync()
    archive.rebuild()
    assert holders(archive.root, "dunnart") == []
    assert thread(archive, kept)[10:] == ["bettong one", "bettong two", "bettong three", "bettong four"]
    assert len(thread(archive, deleted)) == 10 and len(archive.sessions()) == 11


@pytest.mark.parametrize("name", ["opencode.db", "a copy.db"])
def test_a_locked_database_is_tried_again(archive, tmp_path, monkeypatch, name):
    connect = databases._connect
    monkeypatch.setattr(databases, "_connect", lambda path, immutable, timeout: connect(path, immutable, 0))
    folder = tmp_path / "input"
    folder.mkdir()
    with closing(sqlite3.connect(folder / name, isolation_level=None)) as db:
        tool = OpenCode(db)
        tool.begin("ses_1")
        tool.say("ses_1", "a bilby")
        db.execute("BEGIN EXCLUSIVE")
        archive.sync(folder)
        assert found(archive, "bilby") == []
    assert archive.sync(folder).failed == []
    assert found(archive, "bilby") == ["ses_1"] and rows(archive, "FROM problems") == []


def test_rows_that_are_not_understood_add_up_over_the_sessions_that_changed(archive, opencode):
    archive.sync()
    sessions = [session for (session,) in opencode.db.execute("SELECT id FROM session LIMIT 3").fetchall()]
    for session in sessions:
        at = opencode.say(session, "Go on.")
        data = json.dumps({"type": "hologram", "text": "Words that no parser reads."})
        opencode.db.execute("INSERT INTO part VALUES (?, ?, ?, ?, ?)", (f"prt_{at}_1", f"msg_{at}", session, at, data))
        summary = archive.sync()
    assert summary.not_understood == {"opencode": 3}
    assert one(archive, "SELECT sum(records) FROM not_understood") == 3
