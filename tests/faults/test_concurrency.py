"""Writers take turns, readers go on, and the derived tiers rebuild themselves."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import apsw
import pytest
from faults.scenes import everything, history, talk, write
from helpers import configure, found, one, threadkeep

from threadkeep.archive import sources
from threadkeep.archive.analytics import engine
from threadkeep.archive.errors import DamagedError, LockedError
from threadkeep.archive.insights import stage as insights
from threadkeep.archive.pipeline import idle, run
from threadkeep.archive.store import generations
from threadkeep.archive.store.lock import pipeline_lock


class Observer:
    def __init__(self, progress):
        self.progress = progress

    def note(self, message): ...


@pytest.fixture
def session(archive, home):
    session = talk("plan the menu")
    session.save(home)
    archive.sync()
    return session


def generation(archive):
    return generations.pointed_at(archive.root, "current")


def test_a_second_writer_names_the_first_and_waits_for_it(archive, home, session):
    talk("later").save(home)
    with pipeline_lock(archive.root):
        second = subprocess.Popen([sys.executable, "-m", "threadkeep", "sync"], stderr=subprocess.PIPE, text=True)
        assert f"Waiting for process {os.getpid()}" in second.stderr.readline()
        assert second.poll() is None and not found(archive, "later")
        with pytest.raises(LockedError, match=str(os.getpid())), pipeline_lock(archive.root, timeout=0):
            pass
    with second:
        assert second.wait() == 0
    assert found(archive, "later")


def test_writers_that_start_together_store_each_file_once(archive, home):
    write(files := history(home))
    with ThreadPoolExecutor(4) as threads:
        summaries = list(threads.map(archive.sync, [home] * 4))
    assert sorted(summary.new for summary in summaries) == [0, 0, 0, 9]
    assert len(everything(archive)["originals"]) == len(files)


def test_readers_and_user_edits_do_not_wait_for_a_transaction(archive, session):
    current = generation(archive)
    with pipeline_lock(archive.root), generations.writing(current) as db, generations.writing(current, "search"):
        db.execute("UPDATE sessions SET title = 'uncommitted'")
        assert found(archive, "menu") and archive.session(session.id).title == "plan the menu"
        assert one(archive, "SELECT title FROM sessions") == "plan the menu"
        archive.set_price("local", input=1, output=1)


def test_a_rebuild_leaves_the_index_in_place_while_a_reader_checks_it(archive, session, monkeypatch):
    old = generations.current(archive.root)
    matches_source = generations._matches_source
    was_in_place = []

    def rebuild_meanwhile(*_):
        monkeypatch.setattr(generations, "_matches_source", matches_source)
        archive.rebuild()
        was_in_place.append((old / "index.db").exists())
        return True

    monkeypatch.setattr(generations, "_matches_source", rebuild_meanwhile)
    assert found(archive, "About")
    assert was_in_place == [True]
    assert not old.exists()


def test_readers_see_every_session_throughout_syncs_and_rebuilds(archive, home, session):
    done = threading.Event()

    def keep_reading(count):
        counts = [count()]
        while not done.is_set():
            counts.append(count())
        return counts

    readers = (
        lambda: len(found(archive, "About", limit=99)),
        lambda: one(archive, "SELECT count(*) FROM messages WHERE text LIKE 'About%'"),
    )
    readers[1]()
    with ThreadPoolExecutor() as threads:
        readings = [threads.submit(keep_reading, reader) for reader in readers]
        try:
            for _ in range(6):
                talk("more").save(home)
                archive.sync()
                archive.rebuild()
        finally:
            done.set()
    for counts in (reading.result() for reading in readings):
        assert counts == sorted(counts) and 1 <= counts[0] < counts[-1] <= 7


def test_a_replaced_generation_stays_until_its_last_reader_leaves(archive, session):
    old = generation(archive)
    with generations.pinned(old):
        with generations.reading(old):
            archive.rebuild()
        assert (old / "index.db").exists()
    assert not old.exists()
    with generations.reading(old) as db:  # It had looked at the pointer just before the switch.
        assert generations.scalar(db, "SELECT title FROM sessions") == "plan the menu"


def test_the_wal_stays_bounded_under_readers_that_overlap(archive, session, monkeypatch):
    monkeypatch.setattr(generations, "MOST_WAL_BYTES", 1 << 20)
    current, sizes, done = generation(archive), [], threading.Event()

    def read_without_a_gap():
        held = ExitStack()
        while not done.wait(0.02):
            with held:
                held = ExitStack()
                generations.scalar(held.enter_context(generations.reading(current)), "SELECT count(*) FROM pages")
        held.close()

    with ThreadPoolExecutor() as threads:
        with generations.reading(current):
            reader = threads.submit(read_without_a_gap)
            done.wait(0.1)
        try:
            for _ in range(30):
                with generations.writing(current) as db:
                    db.execute("INSERT INTO pages (data) VALUES (randomblob(300000))")
                sizes += [wal.stat().st_size for wal in current.glob("index.db-wal")]
        finally:
            done.set()
    reader.result()
    assert 500_000 < max(sizes) < 2 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/locks")
def test_sql_and_a_pass_leave_this_process_its_sqlite_locks(archive, home, session):
    """A second SQLite library, or a plain open and close, would drop them, and other processes would miss commits."""

    def locked():
        with open("/proc/locks") as table:
            return {line.split()[5] for line in table if line.split()[1::3][:2] == ["POSIX", str(os.getpid())]}

    with run.begin(archive.root, "sync", None) as idle, generations.reading(idle.context.generation, search=True) as db:
        generations.scalar(db, "SELECT count(*) FROM sessions, search.progress")
        before = locked()
        assert one(archive, "SELECT count(*) FROM usage, session_files") == 1
        archive.status()
        archive.set_price("local", input=1, output=1)
        assert found(archive, "menu") and b"".join(archive.raw(session.id))
        assert len(before) >= 6 and locked() >= before


def raise_parser_version(monkeypatch):
    registry = sources.registry()
    monkeypatch.setitem(registry, "claude-code", dataclasses.replace(registry["claude-code"], version=999))


def change_the_ddl(monkeypatch):
    ddl = generations.ddl
    monkeypatch.setattr(
        generations, "ddl", lambda name: ddl(name) + "CREATE INDEX more ON prose (doc);" * (name == "index")
    )


@pytest.mark.parametrize("upgrade", [raise_parser_version, change_the_ddl])
def test_an_upgrade_rebuilds_beside_the_old_index_while_readers_go_on(upgrade, archive, home, session, monkeypatch):
    shutil.rmtree(home / ".claude")
    old, before, seen = generation(archive), everything(archive), []
    upgrade(monkeypatch)
    archive.sync(observer=Observer(lambda *_: seen.append((generation(archive), len(found(archive, "menu"))))))
    assert len(seen) > 3 and set(seen) == {(old, 2)}
    assert not old.exists() and everything(archive) == before
    assert not archive.sync().stages


def test_a_new_insight_version_is_caught_up_with_in_place(archive, session, monkeypatch):
    old = generation(archive)
    monkeypatch.setattr(insights, "VERSION", "99")
    assert archive.status().owed.insight_sessions == 1
    assert [stage.stage for stage in archive.sync().stages] == ["insights"]
    assert (generation(archive), archive.status().owed.insight_sessions) == (old, 0)


def test_an_abandoned_build_is_cleared_away(archive, session):
    abandoned = generations.begin_generation(archive.root, {"another": "recipe"})
    archive.sync()
    assert not abandoned.exists()


def set_version(path, version):
    with closing(apsw.Connection(str(path))) as db:
        db.execute(f"PRAGMA user_version = {version}")


MISHAPS = {
    "no derived folder": lambda folder: shutil.rmtree(folder.parent),
    "no generation": shutil.rmtree,
    "no search.db": lambda folder: (folder / "search.db").unlink(),
    "an empty pointer": lambda folder: (folder.parent / "current").write_bytes(b""),
    "a garbled pointer": lambda folder: (folder.parent / "current").write_bytes(b"\xff\0/.."),
    "an empty index.db": lambda folder: (folder / "index.db").write_bytes(b""),
    "a garbled search.db": lambda folder: (folder / "search.db").write_bytes(b"garbage!" * 999),
    "a short index.db": lambda folder: os.truncate(folder / "index.db", 40_000),
    "an older schema": lambda folder: set_version(folder / "index.db", -1),
}


@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("command", ["sync", "search"])
def test_whoever_finds_no_usable_index_builds_one(mishap, command, archive, home, session):
    shutil.rmtree(home / ".claude")
    before = everything(archive)
    MISHAPS[mishap](generation(archive))
    archive.sync() if command == "sync" else archive.search("menu")
    assert everything(archive) == before


def test_sql_builds_a_missing_index_and_keeps_its_output_clean(archive, session):
    shutil.rmtree(archive.root / "derived")
    done = threadkeep("sql", "SELECT title FROM sessions", "--json")
    assert json.loads(done.stdout) == [{"title": "plan the menu"}] and b"being built" in done.stderr
    shutil.rmtree(archive.root / "derived")
    assert one(archive, "SELECT title FROM sessions") == "plan the menu"


def test_a_reader_never_takes_a_half_built_index_for_the_archive(archive, session):
    def stop(*_):
        raise KeyboardInterrupt

    shutil.rmtree(archive.root / "derived")
    with pytest.raises(KeyboardInterrupt):
        archive.sync(observer=Observer(stop))
    assert found(archive, "menu")


def test_damage_deep_in_the_index_fails_one_command_and_then_heals(archive, session):
    before = everything(archive)
    with (generation(archive) / "search.db").open("r+b") as file:
        size = file.seek(0, os.SEEK_END) - file.seek(16384)
        file.write(b"\x07" * size)
    with pytest.raises(DamagedError, match="Nothing is lost"):
        archive.search("menu")
    assert found(archive, "menu") and everything(archive) == before


def test_a_reader_leaves_a_newer_index_alone(archive, session):
    set_version((newer := generation(archive)) / "index.db", 999)
    with pytest.raises(DamagedError, match="newer Threadkeep"):
        archive.search("menu")
    assert generation(archive) == newer
    archive.sync()
    assert found(archive, "menu")


def test_a_query_sees_one_commit_of_the_index(archive, home):
    chat = talk("plan the menu")
    chat.save(home)
    archive.sync()

    def sync_meanwhile(count: int) -> int:
        chat.exchange("buy leeks")
        chat.save(home)
        threadkeep("sync")
        return count

    query = """
        WITH early AS MATERIALIZED (SELECT sync_meanwhile(max(prompts)) AS seen FROM tk_index.sessions)
        SELECT max(seen), max(prompts) FROM tk_index.sessions LEFT JOIN early ON prompts <= seen
    """
    with engine.connect(archive.root, query) as db:
        db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")  # So that `early` is read first.
        db.create_function("sync_meanwhile", sync_meanwhile, side_effects=True)
        assert db.execute(query).fetchall() == [(1, 1)]


def test_settings_that_are_edited_during_a_pass_are_not_taken_for_applied(archive, home):
    with run.begin(archive.root, "sync", []) as current:
        current.run()
        configure(archive, "max_record_bytes = 4096")
    assert idle.summary(archive.root) is None
    archive.sync()
    assert idle.summary(archive.root)
