"""An old archive is upgraded behind a verified backup, and a newer one is left alone."""

import io
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import click
import pytest
from builders import jsonl, new_id, put
from care.looking import blob_files, failures, holders, run_sql, stored
from helpers import found, threadkeep

from threadkeep import Archive, ThreadkeepError
from threadkeep.app.cli.group import cli
from threadkeep.archive.backup import restore
from threadkeep.archive.errors import UsageError
from threadkeep.archive.store import durable_db


@pytest.fixture
def root(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("released_1.zip")) as bundle:
        bundle.extractall(tmp_path)
    return tmp_path / "archive"


@pytest.fixture
def add_migration(tmp_path, monkeypatch):
    shutil.copytree(durable_db.SCHEMAS / "migrations", tmp_path / "later/migrations")
    monkeypatch.setattr(durable_db, "SCHEMAS", tmp_path / "later")

    def add(tier, script):
        path = tmp_path / f"later/migrations/{tier}/{len(durable_db.migrations(tier)) + 1:03}.sql"
        path.write_text(script)
        return path

    return add


def schema(path):
    with closing(sqlite3.connect(path)) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_schema")]
        return {name: db.execute("SELECT name, type FROM pragma_table_info(?)", (name,)).fetchall() for name in names}


def assert_whole(archive):
    """It holds what make_version_1.py put there."""
    cited = json.loads((archive.root.parent / "citations.json").read_text())
    for word, before in cited.items():
        session = archive.session(before["session_id"])
        assert archive.resolve_citation(before["citation"]).text == before["text"]
        (note,) = archive.notes(before["session_id"])
        assert note.text == f"A remark of {len(word)} letters." and session.tags == ["animals"]
        assert word in archive.message(note.message_id).text and found(archive, word) == [session.native_id]
    assert len(found(archive, "sleeps")) == len(found(archive, "wake")) == len(found(archive, '"shared opening"')) == 1
    assert len(archive.sessions()) == 5 and failures(archive) == []
    assert [word for word in ("numbat", "dunnart", "potoroo") if found(archive, word)] == []


def test_a_version_1_backup_verifies_and_restores_whole(root, tmp_path):
    restored = Archive(tmp_path / "restored")
    restored.verify_backup(tmp_path / "backup")
    restored.restore(tmp_path / "backup")
    assert_whole(restored)
    restored.backup(tmp_path / "backup")
    restored.verify_backup(tmp_path / "backup")


def test_what_version_1_forgot_stays_forgotten_and_loses_its_file_name(root, tmp_path):
    archive = Archive(root)
    shutil.copy(tmp_path / "exports/Private potoroo", tmp_path / "exports/Private potoroo (1)")
    archive.sync(tmp_path / "exports", tmp_path / ".claude")
    assert_whole(archive)
    shutil.rmtree(root / "backups")  # The one that the upgrade took.
    assert holders(root, "potoroo") == holders(root, "dunnart") == []


@pytest.mark.parametrize("synced_first", [False, True])
def test_a_fork_does_not_bring_back_what_version_1_forgot(root, tmp_path, synced_first):
    (original,) = [path for path in (tmp_path / ".claude").rglob("*.jsonl") if b"dunnart" in path.read_bytes()]
    run_sql(root / "source.db", f"UPDATE files SET path = '{original}' WHERE path LIKE '%{original.name}'")
    archive = Archive(root)
    if synced_first:
        archive.sync()
    fork = new_id()
    records = [json.loads(line) | {"sessionId": fork} for line in original.read_text().splitlines()]
    original.unlink()
    prompt = {"uuid": new_id(), "parentUuid": records[-1]["uuid"], "message": {"role": "user", "content": "onward"}}
    archive.sync(put(tmp_path / f"{fork}.jsonl", jsonl(*records, records[0] | prompt)))
    assert found(archive, "onward") == [fork] and holders(root, "dunnart") == []
    assert found(archive, '"shared opening"')


def test_forget_removes_the_backup_that_the_upgrade_took(root):
    archive = Archive(root)
    archive.sync()
    assert holders(root / "backups", "bilby")
    archive.forget(found(archive, "bilby")[0], dry_run=False)
    assert holders(root, "bilby") == [] and failures(archive) == []


def test_a_version_1_backup_with_notes_that_the_archive_lacks_is_kept_for_good(root, tmp_path):
    run_sql(root / "user.db", "DELETE FROM notes")
    archive = Archive(root)
    for _ in range(9):
        archive.backup(tmp_path / "backup")
    assert holders(tmp_path / "backup", "A remark of")


def test_a_version_1_archive_opens_and_gets_the_schema_of_a_new_one(root, tmp_path):
    old = {tier: schema(root / f"{tier}.db") for tier in durable_db.TIERS}
    assert_whole(Archive(root))
    durable_db.create(tmp_path / "new")
    for tier in durable_db.TIERS:
        now = schema(root / f"{tier}.db")
        assert now == schema(tmp_path / f"new/{tier}.db"), "A released migration is never edited: add the next one."
        assert all(now[name][: len(columns)] == columns for name, columns in old[tier].items()), "They only add."


def test_every_migration_is_recorded_also_those_that_a_version_1_archive_had(root):
    Archive(root)
    for tier in durable_db.TIERS:
        with durable_db.connect(root, tier) as db:
            recorded = [name for (name,) in db.execute("SELECT name FROM _sqlite_migrations ORDER BY id")]
        assert recorded == [script.stem for script in durable_db.migrations(tier)]


def test_a_new_tier_is_made_whole_or_not_at_all(tmp_path, add_migration):
    add_migration("user", "INSERT INTO nowhere VALUES (1);")
    with pytest.raises(sqlite3.OperationalError):
        durable_db.create(tmp_path / "new")
    assert durable_db.versions(tmp_path / "new")["user"] == 0 and schema(tmp_path / "new/user.db") == {}


def test_an_upgrade_takes_its_own_verified_backup_first(root, add_migration, tmp_path):
    add_migration("source", "ALTER TABLE files ADD COLUMN label TEXT; -- No newline ends this.")
    add_migration("source", "UPDATE files SET label = 'old';")
    add_migration("user", "CREATE TABLE later (id INTEGER);")
    archive = Archive(root)
    assert durable_db.versions(root) == {tier: len(durable_db.migrations(tier)) for tier in durable_db.TIERS}
    assert_whole(archive)
    taken, _ = archive.doctor().backups
    assert taken.verified_at and restore.restore(tmp_path / "as-it-was", Path(taken.folder)).damaged == []
    assert durable_db.versions(tmp_path / "as-it-was") == {"source": 1, "user": 1}
    assert stored(Archive(tmp_path / "as-it-was")) == stored(archive)


def test_no_step_is_taken_if_the_backup_does_not_verify(root, add_migration):
    add_migration("user", "CREATE TABLE later (id INTEGER);")
    run_sql(root / "source.db", "UPDATE versions SET size = size + 1")
    with pytest.raises(ThreadkeepError, match="not upgraded"):
        Archive(root)
    assert durable_db.versions(root) == {"source": 1, "user": 1}


def test_a_blob_that_was_already_lost_does_not_bar_the_upgrade(root, add_migration):
    add_migration("user", "CREATE TABLE later (id INTEGER);")
    blob_files(root)[0].unlink()
    assert "blobs" in failures(Archive(root)) and "later" in schema(root / "user.db")


def test_a_step_that_fails_leaves_the_last_whole_one(root, add_migration):
    add_migration("source", "CREATE TABLE second (id INTEGER);")
    third = add_migration("source", "CREATE TABLE third (id INTEGER); INSERT INTO nowhere VALUES (1);")
    with pytest.raises(sqlite3.OperationalError):
        Archive(root)
    assert {"second", "third"} & schema(root / "source.db").keys() == {"second"}
    third.write_text("CREATE TABLE third (id INTEGER);")
    assert_whole(Archive(root))


def words_for(command):
    """The least that each command, or each of a group's, can be run with."""
    if isinstance(command, click.Group):
        return [[name, *words] for name, inner in command.commands.items() for words in words_for(inner)]
    words = []
    for parameter in (parameter for parameter in command.params if parameter.required):
        value = parameter.type.choices[0] if isinstance(parameter.type, click.Choice) else "1"
        value = __file__ if isinstance(parameter.type, click.File | click.Path) else value
        words += (
            [value] * max(parameter.nargs, 1) if isinstance(parameter, click.Argument) else [parameter.opts[0], value]
        )
    return [words]


@pytest.mark.parametrize("tier", durable_db.TIERS)
def test_every_command_refuses_a_newer_archive(root, tier, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"SELECT 1")))
    Archive(root).sync()
    run_sql(root / f"{tier}.db", "PRAGMA user_version = 99")
    before = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    context, refused = click.Context(cli), set()
    for name in set(cli.list_commands(context)) - {"demo", "agents", "key"}:  # These need no archive of the user's.
        for words in words_for(cli.get_command(context, name)):
            # Wrong usage is refused too, before the archive is touched.
            with pytest.raises((ThreadkeepError, click.UsageError)) as refusal:
                cli.main([name, *words], standalone_mode=False)
            if not isinstance(refusal.value, UsageError | click.UsageError):
                assert "newer Threadkeep" in str(refusal.value), name
                refused.add(name)
    assert refused >= {"search", "show", "list", "sql", "sync", "ingest", "status", "doctor", "backup", "forget", "gc"}
    assert b"Upgrade Threadkeep" in threadkeep("search", "wombat", status=1).stderr
    assert before == {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
