"""Machines exchange through a shared folder, which holds only encrypted files."""

import io
import json
import os
import shutil
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import pytest
import zstandard
from care.looking import failures, holders, states
from faults.test_crashes import killed_at
from helpers import configure, found
from merge.machines import Machine, listing, note_texts, state

from threadkeep import Archive, ThreadkeepError
from threadkeep.archive.admin import sharing
from threadkeep.archive.merge import folders, keys, parts, publishing
from threadkeep.archive.store import encryption


@pytest.fixture
def shared(desk, laptop, tmp_path):
    for machine in (desk, laptop):
        machine.join(tmp_path / "shared", keys.make_key())
    return tmp_path / "shared"


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def opened(folder):
    """All that someone with the key could read there."""
    plain = (encryption.decrypt(data, path) for path, data in files_in(folder).items())
    readers = (zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data), read_across_frames=True) for data in plain)
    return b"".join(reader.read() for reader in readers)


def test_each_machine_writes_only_its_own_files_and_only_what_is_new(desk, laptop, shared):
    session = desk.talk("a wombat " + os.urandom(100_000).hex())
    desk.note(session.id, "a remark")
    desk.merge()
    (desks,) = folders.parts_in(shared)
    before = listing(desks)
    laptop.talk("a numbat")
    first = laptop.merge()
    assert listing(desks) == before and first.new_sessions == 1 and first.published_bytes < 20_000
    desk.merge()
    laptop.merge()
    assert state(desk) == state(laptop) and note_texts(laptop) == ["a remark"]
    assert all(data.startswith(encryption.MAGIC) for data in files_in(shared).values())
    assert [word for word in ("wombat", "remark", session.id, "SQLite") if holders(shared, word)] == []
    before = listing(shared)
    assert desk.merge().published_bytes == laptop.merge().published_bytes == 0 and listing(shared) == before
    desk.talk("one more turn", session=session)
    assert desk.merge().published_bytes < 20_000 and laptop.merge().updated_sessions == 1


@pytest.mark.parametrize("pattern", [folders.PACKS, folders.CATALOGS], ids=["pack", "catalog"])
def test_a_file_that_is_half_copied_or_not_there_yet_waits(desk, laptop, shared, pattern):
    desk.talk("a wombat")
    desk.merge()
    (path,) = shared.glob(f"*/{pattern}")
    whole = path.read_bytes()
    for arrived in (None, b"", whole[:30], whole[:-1], whole[:200] + bytes(len(whole) - 200)):
        path.unlink(missing_ok=True)
        if arrived is not None:
            path.write_bytes(arrived)
        result = laptop.merge()
        assert (result.files, result.failed, len(result.not_arrived)) == (0, [], 1)
    path.write_bytes(whole)
    assert laptop.merge().not_arrived == [] and state(laptop) == state(desk) and failures(laptop) == []


def test_what_a_machine_forgets_leaves_the_shared_folder(desk, laptop, shared):
    secret = desk.talk("the quokka secret")
    desk.talk("a wombat")
    desk.note(secret.id, "about the bilby")
    desk.merge()
    assert b"quokka" in opened(shared) and b"bilby" in opened(shared)
    desk.forget(secret.id, dry_run=False)
    assert b"quokka" not in opened(shared) and b"bilby" not in opened(shared)
    assert laptop.merge().forgotten == 1 and found(laptop, "wombat")


def test_a_session_that_one_forgot_reaches_no_third_machine_and_goes_after_a_yes(desk, laptop, shared, tmp_path):
    secret = desk.talk("the quokka secret")
    desk.merge()
    laptop.merge()
    laptop.forget(secret.id, dry_run=False)
    third = Machine(tmp_path, "third")
    third.join(shared, keys.read_key())
    third.merge()
    assert holders(third.root, "quokka") == [] and desk.merge().awaiting_yes and found(desk, "quokka")
    desk.merge(forget=True)
    assert holders(desk.root, "quokka") == [] and b"quokka" not in opened(shared)


def test_a_copy_of_an_archive_gets_a_part_of_its_own(desk, laptop, shared, tmp_path):
    desk.talk("a wombat")
    desk.merge()
    clone = Archive(shutil.copytree(desk.root, tmp_path / "clone"))
    desk.talk("a numbat")
    assert desk.merge().published_to != clone.merge().published_to and found(clone, "numbat")


@pytest.fixture
def restored(desk, shared, tmp_path):
    """The desk's archive, from a backup that is older than its last exchange."""
    desk.talk("a wombat")
    desk.merge()
    desk.backup(tmp_path / "backup")
    desk.talk("the quokka secret")
    desk.talk("a numbat")
    desk.merge()
    with Archive(tmp_path / "restored") as archive:
        archive.restore(tmp_path / "backup")
        archive.merge()
        yield archive


def test_what_a_restored_archive_forgets_leaves_its_former_part_too(restored, laptop, shared):
    restored.forget(*found(restored, "quokka"), dry_run=False)
    assert b"quokka" not in opened(shared) and len(folders.parts_in(shared)) == 1
    assert laptop.merge().new_sessions == 2 and found(laptop, "numbat")


def test_a_former_part_stays_if_the_original_still_writes_to_it(restored, desk, shared):
    desk.talk("a bilby")
    desks = desk.merge().published_to
    before = listing(Path(desks))
    restored.forget(*found(restored, "quokka"), dry_run=False)
    assert listing(Path(desks)) == before


def test_a_former_part_stays_if_it_holds_the_last_copy_of_something(desk, shared, tmp_path):
    secret = desk.talk("the quokka secret")
    desk.merge()
    clone = Archive(shutil.copytree(desk.root, tmp_path / "clone"))
    last = desk.talk("a numbat")
    desk.merge()
    configure(clone, f"shared_folder = {json.dumps(str(shared))}\nexclude = ['*{last.id}*']")
    clone.merge()
    clone.forget(secret.id, dry_run=False)
    assert not found(clone, "numbat") and b"numbat" in opened(shared)
    assert "may hold sessions that you forgot" in clone.merge().notes[0]


def test_a_former_part_goes_though_a_file_of_another_part_is_excluded(restored, laptop, shared):
    private = laptop.talk("a bilby")
    laptop.merge()
    configure(restored, f"shared_folder = {json.dumps(str(shared))}\nexclude = ['*{private.id}*']")
    restored.forget(*found(restored, "quokka"), dry_run=False)
    assert b"quokka" not in opened(shared)


def test_an_archive_that_was_restored_twice_clears_both_former_parts(restored, shared, tmp_path):
    restored.backup(tmp_path / "second backup")
    restored.star(*found(restored, "wombat"))
    restored.merge()
    with Archive(tmp_path / "restored again") as archive:
        archive.restore(tmp_path / "second backup")
        archive.merge()
        archive.forget(*found(archive, "quokka"), dry_run=False)
    assert b"quokka" not in opened(shared) and len(folders.parts_in(shared)) == 1


def test_an_idle_original_whose_part_was_deleted_publishes_it_again(restored, desk, shared):
    restored.forget(*found(restored, "quokka"), dry_run=False)
    assert desk.merge(forget=True).published_bytes and found(desk, "numbat")
    assert len(folders.parts_in(shared)) == 2


def test_the_files_of_a_part_that_was_deleted_are_published_by_whoever_has_them(desk, laptop, shared):
    desk.talk("a wombat")
    retired = desk.merge().published_to
    laptop.merge()
    shutil.rmtree(retired)
    assert b"wombat" not in opened(shared)
    laptop.merge()
    assert b"wombat" in opened(shared)


def test_lost_packs_are_written_again_and_many_small_ones_become_one(desk, laptop, shared, monkeypatch):
    monkeypatch.setattr(publishing, "_MOST_SMALL_PACKS", 1)
    for word in ("wombat", "numbat", "bilby"):
        desk.talk(word)
        desk.merge()
    (pack,) = shared.glob(f"*/{folders.PACKS}")
    pack.unlink()
    desk.merge()
    assert laptop.merge().new_sessions == 3


def test_a_lost_or_wrong_key_is_named_and_nothing_is_published_with_it(desk, laptop, shared):
    desk.talk("a wombat")
    desk.merge()
    right = keys.read_key()
    before = listing(shared)
    keys.key_file().unlink()
    with pytest.raises(ThreadkeepError, match=r"no encryption key.*threadkeep key set"):
        laptop.merge()
    keys.make_key()
    with pytest.raises(ThreadkeepError, match=r"another key.*threadkeep key set"):
        laptop.merge()
    with pytest.raises(ThreadkeepError, match="mistyped"):
        keys.store_key(right[:-1])
    assert listing(shared) == before and states(laptop)["shared folder"] == "warning"
    keys.store_key(right)
    assert laptop.merge().new_sessions == 1 and states(laptop)["shared folder"] == "ok"


def test_after_a_change_of_key_a_part_needs_only_the_new_one(desk, laptop, shared):
    desk.talk("a wombat")
    desk.merge()
    new = keys.store_key(encryption.new_key())
    desk.merge()
    keys.key_file().unlink()
    keys.store_key(new)
    assert laptop.merge().new_sessions == 1


def test_a_part_from_a_newer_release_holds_up_no_other(desk, laptop, shared, monkeypatch):
    laptop.merge()
    desk.talk("a wombat")
    with monkeypatch.context() as patch:
        patch.setattr(parts, "FORMAT", 99)
        desk.merge()
    result = laptop.merge()
    assert "newer Threadkeep" in result.failed[0] and result.published_to


def test_the_watcher_exchanges_and_goes_on_if_the_folder_is_away(desk, laptop, shared):
    class Stop(threading.Event):
        """Stops the watcher at its first note, which follows its first pass."""

        def note(self, message):
            self.said = getattr(self, "said", message)
            self.set()

        def progress(self, *_):
            pass

    desk.talk("a wombat")
    desk.merge()
    laptop.watch(stop=(stop := Stop()), observer=stop)
    assert found(laptop, "wombat") and "1 new session" in stop.said and laptop.status().warnings == []
    shutil.rmtree(shared)
    laptop.watch(stop=(stop := Stop()), observer=stop)
    assert "is not there" in stop.said and not shared.exists()
    assert "is not there" in laptop.status().warnings[0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")
def test_a_kill_while_publishing_leaves_a_part_that_can_be_read(desk, laptop, shared):
    desk.talk("a wombat")
    part = desk.merge().published_to
    desk.talk("a numbat")
    for boundary in count():
        if not killed_at(boundary, desk.merge):
            break
        catalog = parts.read_catalog(shared / part)
        assert all((shared / part / pack.name).stat().st_size == pack.size for pack in catalog.packs)
    assert boundary > 3 and len(files_in(shared)) == 3 and laptop.merge().new_sessions == 2


@pytest.mark.skipif(shutil.which("age") is None, reason="needs the age tool")
def test_the_age_tool_opens_every_file(desk, shared, tmp_path):
    desk.talk("a wombat")
    desk.merge()
    desk.backup(tmp_path / "copy", encrypt=True)
    paths = [*files_in(shared), *(path for path in files_in(tmp_path / "copy") if path.suffix != ".json")]
    for path in paths:
        plain = subprocess.run(["age", "-d", "-i", keys.key_file(), path], capture_output=True, check=True).stdout
        assert plain == encryption.decrypt(path.read_bytes(), path)
    assert len(paths) == 6


def test_the_watcher_takes_in_what_another_machine_publishes_without_waiting(desk, laptop, shared, monkeypatch):
    monkeypatch.setattr(sharing, "LOOK_SECONDS", 0)
    schedule = sharing.Schedule(desk.root, observer=None)
    schedule.exchange_if_due()
    laptop.talk("a numbat")
    laptop.merge()
    schedule.exchange_if_due()
    assert found(desk, "numbat")
    monkeypatch.setattr(sharing, "exchange", lambda _: pytest.fail("Nothing is new."))
    schedule.exchange_if_due()


def test_what_a_merge_by_hand_forgets_leaves_our_part_at_once(desk, laptop, shared):
    secret = desk.talk("the quokka secret")
    part = shared / desk.merge().published_to
    laptop.merge(desk.root)
    laptop.forget(secret.id, dry_run=False)
    assert parts.read_catalog(part).packs
    desk.merge(laptop.root, forget=True)
    assert not parts.read_catalog(part).packs and not list(part.glob(folders.PACKS))
