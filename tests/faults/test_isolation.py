"""One fault costs only what it touches, is reported with its place, and leaves the work pending."""

import dataclasses
import os
import sys
import threading

import pytest
from builders import append, jsonl
from care.looking import blob_files, holders
from faults.scenes import problems, talk
from helpers import configure, found, threadkeep

from threadkeep import ThreadkeepError
from threadkeep.archive import sources
from threadkeep.archive.acquire import containers, walker
from threadkeep.archive.errors import OutdatedError, StalledError
from threadkeep.archive.insights import prices, profiles
from threadkeep.archive.lineage import threads
from threadkeep.archive.parse.rows import Rows
from threadkeep.archive.pipeline import stages
from threadkeep.archive.store import generations, tombstones
from threadkeep.archive.store.lock import is_held


def break_for(patch, module, name, is_victim):
    function = getattr(module, name)

    def broken(*arguments):
        if is_victim(*arguments):
            raise AttributeError("private words")
        return function(*arguments)

    patch.setattr(module, name, broken)


def raise_version(patch):
    registry = sources.registry()
    patch.setitem(registry, "codex", dataclasses.replace(registry["codex"], version=999))


@pytest.fixture
def hang():
    """A call that does not return until the test ends."""
    over = threading.Event()
    yield over.wait
    over.set()


@pytest.mark.parametrize(("module", "name"), [(profiles, "record"), (threads, "entries_in_doubt")])
def test_a_bug_in_one_session_does_not_keep_a_forgotten_one_searchable(archive, home, module, name):
    gone, victim, other = talk("zyxquokka"), talk("victim"), talk("other")
    archive.sync(gone.save(home), victim.save(home))
    number = int(archive.session(victim.id).session_id, 16)
    with pytest.MonkeyPatch.context() as patch:
        break_for(patch, module, name, lambda _, session, *__: session == number)
        victim.exchange("more to work out")
        archive.sync(victim.save(home))
        archive.forget(gone.id, dry_run=False)
        assert holders(archive.root, "zyxquokka") == []
        (failure,) = archive.sync(other.save(home)).failed
        assert f"{number:016x}" in failure.path and "AttributeError at test_isolation.py" in failure.error
        assert "private" not in failure.error and archive.profile(other.id).summary and found(archive, "victim")
    assert archive.sync().failed == [] and archive.profile(victim.id).summary


def test_a_new_index_goes_live_although_the_whole_insights_stage_fails(archive, home, monkeypatch):
    gone = talk("zyxquokka")
    archive.sync(gone.save(home), talk("other").save(home))
    monkeypatch.setattr(prices, "pending", lambda _: len(tombstones.load(archive.root).sessions))
    break_for(monkeypatch, prices, "price_models", lambda _: True)
    with pytest.raises(AttributeError):
        archive.forget(gone.id, dry_run=False)
    assert holders(archive.root, "zyxquokka") == [] and found(archive, "other")


def test_a_bug_in_row_building_is_no_bad_record_and_its_file_is_read_once_it_is_fixed(archive, home):
    victim, other = talk("before", "trigger", "after"), talk("other")
    paths = victim.save(home), other.save(home)
    with pytest.MonkeyPatch.context() as patch:
        break_for(patch, Rows, "_message", lambda _, message: message.blocks[0].text == "trigger")
        (failure,) = archive.sync(*paths).failed
        assert failure.path == str(paths[0]) and "AttributeError at test_isolation.py" in failure.error
        assert problems(archive) == [] and found(archive, "other") and archive.status().owed.parse_bytes
    assert archive.sync().failed == [] and found(archive, "trigger") and found(archive, "after")
    assert len(archive.transcript(victim.id).messages) == 6


@pytest.mark.parametrize("cause", ["rebuild", "setting", "schema"])
def test_with_a_blob_lost_new_sessions_are_still_indexed(archive, home, monkeypatch, cause):
    lost = talk("lostword")
    archive.sync(lost.save(home))
    lost.path(home).unlink()
    blob_files(archive.root)[0].unlink()
    old = generations.current(archive.root)
    if cause == "rebuild":
        with pytest.raises(ThreadkeepError, match="doctor --repair"):
            archive.rebuild()
    elif cause == "setting":
        configure(archive, "max_record_bytes = 100000")
    else:
        monkeypatch.setattr(generations, "schema_digest", lambda: "another")
    for word in ("second", "third"):
        failed = archive.sync(talk(word).save(home)).failed
        assert found(archive, word) and bool(failed) == (cause != "rebuild")
    # The old index has the last copy of that text, so it stays even where it can no longer be used.
    assert old.exists() and bool(found(archive, "lostword")) == (cause != "schema")
    archive.repair(give_up=True)
    assert archive.sync().failed == [] and not old.exists()


def test_an_older_version_stops_and_says_why_and_rebuild_goes_back_to_it(archive, home):
    talk("hello").save(home)
    with pytest.MonkeyPatch.context() as patch:
        raise_version(patch)
        archive.sync()
    newer = generations.current(archive.root)
    assert b"A newer Threadkeep" in threadkeep("sync", status=1).stderr and generations.current(archive.root) == newer
    archive.rebuild()
    assert archive.sync().failed == []


def test_a_watcher_ends_when_another_version_has_written(archive, home):
    session = talk("hello")
    session.save(home)
    upgraded = []

    def upgrade(_):
        if not upgraded:
            with pytest.MonkeyPatch.context() as patch:
                raise_version(patch)
                archive.sync()
            upgraded.append(generations.current(archive.root))
            append(session.path(home), jsonl(session.user("more")))

    with pytest.raises(OutdatedError, match="upgraded while this ran"):
        archive.watch(on_pass=upgrade)
    assert [generations.current(archive.root)] == upgraded


@pytest.mark.parametrize("step", ["listing", "reading"])
def test_a_folder_that_hangs_is_named_and_the_others_are_archived(archive, home, tmp_path, hang, step):
    dead = talk("dead").save(tmp_path / "mount")
    talk("alive").save(home)
    configure(archive, f"stall_seconds = 1\nsources = ['{tmp_path / 'mount'}']")
    module, name = (os, "listdir") if step == "listing" else (containers, "_opener")
    function = getattr(module, name)

    def hanging(path):
        if str(path).startswith(str(dead.parent)):
            hang()
        return function(path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, name, hanging)
        (failure,) = archive.sync().failed
    assert "mount" in failure.path and "no answer" in failure.error
    assert found(archive, "alive") and not is_held(archive.root)
    assert archive.sync().new == 1


def test_a_batch_that_hangs_ends_the_pass_and_frees_the_lock(archive, home, hang):
    configure(archive, "stall_seconds = 1")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(StalledError):
        patch.setattr(stages, "BATCH_STALLS", 1)
        patch.setattr("threadkeep.archive.parse.chunks.parse", lambda *_: hang())
        archive.sync(talk("hello").save(home))
    assert not is_held(archive.root) and archive.sync().new == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs a symbolic link")
def test_folders_with_no_inode_number_are_each_entered_once(archive, home, monkeypatch):
    for project in ("one", "two"):
        talk(project).save(home / project)
    (home / "one/loop").symlink_to(home)
    identify = walker._folder_identity

    def without_inode(path, status):
        return identify(path, os.stat_result((status.st_mode, 0, *status[2:])))

    monkeypatch.setattr(walker, "_folder_identity", without_inode)
    summary = archive.sync(home)
    assert (summary.new, summary.files) == (2, 2)
