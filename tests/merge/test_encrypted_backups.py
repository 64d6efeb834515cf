"""An encrypted backup does all that a plain one does, and shows nothing without its key."""

import shutil

import pytest
from care.looking import blob_files, failures, flip, holders
from helpers import found
from merge.machines import note_texts, state

from threadkeep import Archive, ThreadkeepError
from threadkeep.archive.merge import keys
from threadkeep.archive.repair import backup_manifest
from threadkeep.archive.store import encryption


@pytest.fixture
def folder(desk, tmp_path):
    keys.make_key()
    desk.note(desk.talk("a wombat").id, "a remark")
    desk.backup(tmp_path / "copy", encrypt=True)
    return tmp_path / "copy"


def test_it_stays_encrypted_and_verifies_restores_and_merges(desk, laptop, folder, tmp_path):
    desk.talk("a numbat")
    keys.store_key(encryption.new_key())  # A backup keeps the key that it began with.
    made = desk.backup(folder)
    assert made.encrypted and made.copied_files == 4  # The settings, two databases and the new blob.
    assert [word for word in ("wombat", "numbat", "remark", "desk", "SQLite") if holders(folder, word)] == []
    assert desk.verify_backup(folder).damaged == []
    restored = Archive(tmp_path / "restored")
    restored.restore(folder)
    laptop.merge(folder)
    assert state(restored) == state(laptop) == state(desk)
    shutil.rmtree(folder)
    assert desk.backup(folder, force=True).encrypted


def test_rot_on_either_side_is_mended_from_the_other(desk, folder):
    shutil.rmtree(desk.home)
    flip(blob_files(folder)[0])
    with pytest.raises(ThreadkeepError, match="does not match its hash"):
        desk.verify_backup(folder)
    desk.backup(folder)
    flip(blob_files(desk.root)[0])
    (desk.root / "user.db").unlink()
    assert desk.repair().lost == [] and failures(desk) == [] and note_texts(desk) == ["a remark"]


def test_the_next_backup_removes_what_was_forgotten_from_earlier_snapshots(desk, folder):
    desk.forget(found(desk, "wombat")[0], dry_run=False)
    desk.backup(folder)
    snapshots = [backup_manifest.plain_bytes(path) for path in folder.glob("tiers-*/user.db")]
    assert len(snapshots) == 2 and all(data.startswith(b"SQLite") and b"a remark" not in data for data in snapshots)
    assert holders(folder, "SQLite") == [] and desk.verify_backup(folder)


@pytest.mark.parametrize("cause", ["has no key", "another key"])
def test_a_lost_or_wrong_key_is_named(desk, laptop, folder, tmp_path, cause):
    keys.key_file().unlink()
    if cause == "another key":
        keys.make_key()
    for use in (desk.backup, desk.verify_backup, laptop.merge, Archive(tmp_path / "new").restore):
        with pytest.raises(ThreadkeepError, match=f"{cause}.*threadkeep key set"):
            use(folder)
    assert not (tmp_path / "new").exists()


def test_encrypting_needs_a_key_and_a_new_folder(desk, tmp_path):
    desk.talk("a wombat")
    with pytest.raises(ThreadkeepError, match="threadkeep key new"):
        desk.backup(tmp_path / "copy", encrypt=True)
    desk.backup(tmp_path / "copy")
    with pytest.raises(ThreadkeepError, match="not encrypted"):
        desk.backup(tmp_path / "copy", encrypt=True)
