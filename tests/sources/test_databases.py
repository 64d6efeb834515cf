import random
import shutil
import sqlite3
from contextlib import closing

import format_fixtures as fixtures
import pytest
from builders import put, zipped
from helpers import found, one, rows, thread, views

from threadkeep import Archive
from threadkeep.archive.acquire import databases, tables
from threadkeep.archive.acquire.containers import Disk

ADD = "INSERT INTO messages (session_id, role, timestamp, content) VALUES (?, 'user', 1772355700, ?)"


@pytest.fixture
def live(home, tmp_path):
    """Hermes's database in its usual place, held open in WAL mode."""
    (fixtures.lay_out(tmp_path / "input", ["hermes"]) / "hermes" / ".hermes").rename(home / ".hermes")
    with closing(sqlite3.connect(home / ".hermes" / "state.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF")
        yield db


def test_commits_that_are_only_in_the_log_are_read_and_an_open_transaction_is_not(archive, live):
    archive.sync()
    live.execute(ADD, ("3child_feed0000", "committed"))
    live.execute("BEGIN")
    live.execute(ADD, ("3child_feed0000", "pending"))
    assert archive.sync().updated == 1
    assert rows(archive, "SELECT text FROM messages WHERE text IN ('committed', 'pending')") == [("committed",)]


def test_a_dump_is_one_snapshot(home, live, monkeypatch):
    read_table = tables.read_rows

    def writing_between_tables(db, selection, sessions):
        live.execute(ADD, ("3child_feed0000", f"before {selection.table.name}"))
        yield from read_table(db, selection, sessions)

    monkeypatch.setattr(tables, "read_rows", writing_between_tables)
    path = str(home / ".hermes" / "state.db")
    with databases.dump(path, Disk(lambda _: False).member(path, 0)) as dump, dump.file.open() as text:
        data = text.read()
    assert b"Locate the parcel" in data and b"before " not in data


def test_a_change_to_a_large_database_stores_little(archive, live):
    chance = random.Random(1)
    live.executemany(ADD, [(f"s{n // 20:03}", chance.randbytes(1500).hex()) for n in range(2000)])
    archive.sync()
    before = archive.status().stored_bytes
    live.execute(ADD, ("s050", "one more"))
    assert archive.sync().updated == 1
    assert archive.status().stored_bytes - before < before / 8


def test_rows_that_the_tool_deletes_stay_and_a_later_undo_becomes_a_side_branch(archive, live):
    archive.sync()
    live.execute("DELETE FROM messages WHERE session_id = '2undone_feed0000'")
    live.execute("UPDATE messages SET active = 0 WHERE content = 'The parcel is lost'")
    archive.sync()
    assert thread(archive, "2undone_feed0000") == ["go on", "The first step", "See this parcel", "go on"]
    assert thread(archive, "1traced_feed0000") == ["Locate the parcel", "Looking for the parcel"]
    live.execute(ADD, ("1traced_feed0000", "Look again"))
    archive.sync()
    assert thread(archive, "1traced_feed0000") == ["Locate the parcel", "Looking for the parcel", "Look again"]


@pytest.mark.parametrize("pattern", ["state.db", "*atif*", "*atof*"])
def test_each_form_of_a_hermes_session_gives_the_figures_of_all_three(archive, tmp_path, pattern):
    archive.sync(*fixtures.lay_out(tmp_path / "input", ["hermes"]).rglob(pattern))
    mine = "JOIN sessions USING (session_id) WHERE native_id = '1traced_feed0000'"
    sums = "sum(input_tokens), sum(cache_read_tokens), sum(output_tokens)"
    assert one(archive, f"SELECT {sums} FROM usage {mine}") == (140, 60, 30)
    assert one(archive, f"SELECT command, exit_code FROM tool_calls {mine}") == ("./locate", 7)
    assert thread(archive, "1traced_feed0000") == ["Locate the parcel", "Looking for the parcel", "The parcel is lost"]


def test_a_damaged_database_is_an_error_that_names_it(archive, tmp_path):
    path = next(fixtures.lay_out(tmp_path / "input", ["opencode"]).rglob("opencode.db"))
    path.write_bytes(path.read_bytes()[:5000])
    (failure,) = archive.sync(path).failed
    assert failure.path == str(path) and "database" in failure.error


def test_looking_at_another_programs_database_leaves_no_file_behind(archive, home):
    with closing(sqlite3.connect(home / "cookies.sqlite")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE cookies (value)")
    archive.sync(home)
    assert [path.name for path in home.iterdir()] == ["cookies.sqlite"]
    assert archive.status().files == 0


def test_a_damaged_opencode_part_costs_only_itself(archive, tmp_path):
    storage = fixtures.lay_out(tmp_path / "input", ["opencode"]) / "opencode" / "opencode" / "storage"
    (storage / "part" / "msg_7" / "prt_8.json").write_bytes(b'{"type": "te')
    (storage / "part" / "msg_7" / "prt_9.json").write_bytes(b'{"type": "text", "text": "half \\ud83d"}')
    assert archive.sync(storage).problems == 1
    assert thread(archive, "ses_old") == ["Tie the parcel", "The parcel is tied", "half \ufffd"]


def test_a_damaged_opencode_message_is_a_problem_and_its_parts_are_kept(archive, tmp_path):
    storage = fixtures.lay_out(tmp_path / "input", ["opencode"]) / "opencode" / "opencode" / "storage"
    (storage / "message" / "ses_old" / "msg_7.json").write_bytes(b'{"id": "msg')
    assert archive.sync(storage).problems == 1
    assert found(archive, "tied") == ["ses_old"]


def test_each_line_of_a_hermes_tool_result_can_be_found(archive, live):
    result = '{"output": "first\\nzeppelin", "exit_code": 1}\n\n[Tool loop warning]'
    live.execute(ADD.replace("'user'", "'tool'"), ("3child_feed0000", result))
    archive.sync()
    assert found(archive, "zeppelin warning") == ["3child_feed0000"]


def test_a_database_in_a_zip_is_read_with_its_log(archive, live, home, tmp_path):
    live.execute(ADD, ("3child_feed0000", "only in the log"))
    files = {f".hermes/{path.name}": path.read_bytes() for path in (home / ".hermes").glob("state.db*")}
    archive.sync(put(tmp_path / "laptop.zip", zipped(files)))
    assert len(found(archive, '"only in the log"')) == 1 and found(archive, '"Locate the parcel"')


def test_a_zip_of_opencodes_folder_gives_what_the_folder_does(archive, tmp_path):
    folder = fixtures.lay_out(tmp_path / "input", ["opencode"])
    archive.sync(shutil.make_archive(tmp_path / "laptop", "zip", folder))
    unzipped = Archive(tmp_path / "unzipped")
    unzipped.sync(folder)
    assert views(archive) == views(unzipped) and len(archive.sessions()) > 1
