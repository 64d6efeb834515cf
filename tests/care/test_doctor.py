"""Each check of `doctor` fails when its fault is there."""

import json
import shutil

import apsw
import pytest
from builders import put
from care.looking import failures, run_sql, states, talk
from helpers import found, sync_until, threadkeep

from threadkeep.archive.store import generations


@pytest.fixture
def session(archive, home):
    made = talk("red wombat", "blue numbat")
    made.save(home)
    archive.sync()
    return made


def detail(archive, name):
    return next(check.detail for check in archive.doctor().checks if check.name == name)


def test_a_sound_archive_passes_and_status_reads_the_same_probe(archive, session):
    report = archive.doctor()
    assert report.ok and report.tiers.keys() == {"source", "user", "index", "search"}
    assert report.status == archive.status()
    assert [check.name for check in report.checks if check.state != "ok"] == ["backups"]


@pytest.mark.parametrize(
    ("tier", "change"),
    [
        ("index", "UPDATE prose SET text = replace(replace(replace(text, 'red', '@'), 'blue', 'red'), '@', 'blue')"),
        ("search", "INSERT INTO words (words) VALUES ('delete-all')"),
        ("search", "INSERT INTO words (rowid, prose) VALUES (900, 'stray')"),
    ],
)
def test_search_rows_are_compared_with_their_text(archive, session, tier, change):
    with generations.writing(generations.current(archive.root), tier) as db:
        db.execute(change)
    assert failures(archive) == ["search rows"]
    archive.repair()
    assert failures(archive) == [] and found(archive, '"red wombat"') == [session.id]


@pytest.mark.parametrize("name", ["source.db", "user.db", "index.db", "search.db"])
def test_a_damaged_database_is_named(archive, session, name):
    path = next(archive.root.rglob(name))
    db = apsw.Connection(str(path))
    page = db.pragma("page_size")
    db.close()
    data = path.read_bytes()
    path.write_bytes(data[:page] + b"\xff" * page + data[2 * page :])
    assert name in failures(archive)


def test_a_damaged_durable_tier_is_not_passed_off_as_harmless(archive, session):
    (archive.root / "source.db").write_bytes(b"not a database" * 400)
    assert b"source.db is damaged" in threadkeep("sync", status=1).stderr and found(archive, "wombat")


def test_a_missing_index_is_reported_and_not_quietly_built(archive, session):
    shutil.rmtree(archive.root / "derived")
    assert b"failed   index.db" in threadkeep("doctor", status=1).stdout and not (archive.root / "derived").exists()
    archive.repair()
    assert failures(archive) == []


def test_a_lost_user_db_is_replaced_only_on_request(archive, session):
    (archive.root / "user.db").unlink()
    assert b"--give-up" in threadkeep("sync", status=1).stderr
    archive.repair(give_up=True)
    assert failures(archive) == []


@pytest.mark.parametrize(("cut_off", "owing"), [("parse", "raw data"), ("search", "convergence")])
def test_owed_work_is_a_warning(archive, session, home, cut_off, owing):
    talk("new").save(home)

    sync_until(archive, cut_off)
    assert states(archive)[owing] == "warning" and failures(archive) == []


def test_an_unfinished_forget_is_a_warning(archive, session):
    run_sql(archive.root / "user.db", f"INSERT INTO forgotten VALUES (0x{archive.session(session.id).session_id}, 0)")
    assert states(archive)["forgotten"] == "warning"
    archive.sync()
    assert states(archive)["forgotten"] == "ok" and found(archive, "wombat") == []


def test_the_agents_retention_settings_are_read(archive, session, home):
    assert "after 30 days" in detail(archive, "retention: claude-code")
    put(home / ".claude/settings.json", b'\xef\xbb\xbf{"cleanupPeriodDays": 7}')
    talk("not archived").save(home)
    assert "after 7 days" in detail(archive, "retention: claude-code")
    assert states(archive)["retention: claude-code"] == "warning"
    for kept, words in (({"maxAge": "2w", "maxCount": 5}, "2w, and keeps 5"), ({"enabled": False}, "keeps its")):
        put(home / ".gemini/settings.json", json.dumps({"general": {"sessionRetention": kept}}).encode())
        assert words in detail(archive, "retention: gemini-cli")


def test_a_forgotten_file_waits_to_be_read_only_once_it_changes(archive, session, home):
    archive.forget(session.id, dry_run=False)
    assert states(archive)["retention: claude-code"] == "ok"
    put(session.path(home), talk("green bilby").save(home).read_bytes())
    assert "wait to be read: 2." in detail(archive, "retention: claude-code")


def test_two_snapshots_are_compared(archive, session, home, tmp_path):
    before = put(tmp_path / "a.json", archive.doctor().model_dump_json().encode("utf-16"))
    session.line("hologram")
    session.exchange("more")
    session.save(home)
    archive.sync()
    after = put(tmp_path / "b.json", threadkeep("doctor", "--json").stdout)
    rows = json.loads(threadkeep("doctor", "--compare", before, after, "--json").stdout)
    changes = {row["name"]: (row["before"], row["after"]) for row in rows}
    assert changes["claude-code.messages"] == (4, 6) and changes["unknown.claude-code.hologram"] == (None, 1)
    assert "claude-code.sessions" not in changes and archive.compare_checkups(after, after) == []
    assert b"not the output" in threadkeep("doctor", "--compare", before, session.path(home), status=2).stderr
