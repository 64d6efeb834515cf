"""An older copy of one tier is put back, and nothing is lost or mixed up."""

import shutil

import pytest
from builders import append, jsonl
from care.looking import blob_files, failures, holders, states, stored, talk
from helpers import found

from threadkeep import Archive, ThreadkeepError


def kept_copy(archive, tier):
    """Returns a function that puts the tier back as it is now."""
    data = (archive.root / f"{tier}.db").read_bytes()
    return lambda: (archive.root / f"{tier}.db").write_bytes(data)


@pytest.fixture
def first(archive, home):
    session = talk("first")
    session.save(home)
    archive.sync()
    return session


@pytest.mark.parametrize("then", ["sync", "gc", "repair", "rebuild", "search"])
def test_an_older_source_db_gets_its_lost_rows_back(archive, first, home, then):
    put_back = kept_copy(archive, "source")
    only = talk("onlycopy")
    only.save(home)
    first.exchange("appended")
    append(first.path(home), jsonl(*first.records[-2:]))
    archive.sync()
    archive.gc()  # The blob that the older source.db knows is gone.
    before = stored(archive)
    shutil.rmtree(home / ".claude")
    put_back()
    assert "index.db" in failures(archive)
    archive.search("first") if then == "search" else getattr(archive, then)()
    assert stored(archive) == before
    new = talk("newword")
    new.save(home)
    archive.sync()
    assert archive.gc().set_aside == [] and failures(archive) == []
    assert [found(archive, word) for word in ("onlycopy", "newword", "appended")] == [[only.id], [new.id], [first.id]]
    assert b"".join(archive.raw(only.id)) == only.data


def test_with_no_index_to_tell_whose_they_are_blobs_are_set_aside_and_can_be_read_again(archive, first, home):
    put_back = kept_copy(archive, "source")
    only = talk("onlycopy")
    archive.sync(only.save(home))
    only.path(home).unlink()
    put_back()
    shutil.rmtree(archive.root / "derived")
    archive.sync()
    assert states(archive)["unknown bytes"] == "warning"
    (aside,) = archive.gc().set_aside
    assert archive.gc().set_aside == [aside] and states(archive)["unknown bytes"] == "warning"
    archive.sync(archive.root / "set-aside")
    assert found(archive, "onlycopy") == [only.id] and archive.gc().set_aside == []


def test_what_a_crash_left_goes_once_its_file_is_stored_and_forget_reaches_the_rest(archive, first, home, tmp_path):
    grown, gone = talk("grown"), talk("zyxquokka")
    crashed = Archive(tmp_path / "crashed")
    crashed.sync(grown.save(home), gone.save(home))
    shutil.copytree(crashed.root / "blobs", archive.root / "blobs", dirs_exist_ok=True)
    grown.exchange("more")
    grown.save(home)
    del gone.records[0]
    gone.save(home)
    archive.sync()
    assert len(archive.gc().set_aside) == 1 and holders(archive.root / "set-aside", "grown") == []
    archive.forget(gone.id, dry_run=False)
    assert holders(archive.root, "zyxquokka") == []


def test_an_older_user_db_brings_no_forgotten_session_back(archive, first, home):
    put_back = kept_copy(archive, "user")
    archive.forget(first.id, dry_run=False)
    put_back()
    first.exchange("second")
    archive.sync(first.save(home))
    assert archive.sessions() == [] and blob_files(archive.root) == []


def test_a_lost_user_db_comes_back_from_the_backup(archive, first, tmp_path):
    archive.note(first.id, "precious")
    archive.backup(tmp_path / "copy")
    (archive.root / "user.db").unlink()
    archive.repair(give_up=True)
    assert [note.text for note in archive.notes()] == ["precious"]


def test_a_poorer_user_db_replaces_the_backups_only_when_forced_and_that_is_kept(archive, first, tmp_path):
    folder = tmp_path / "copy"
    put_back = kept_copy(archive, "user")
    archive.note(first.id, "precious")
    archive.backup(folder)
    put_back()
    with pytest.raises(ThreadkeepError, match=r"user\.db lacks"):
        archive.backup(folder)
    archive.backup(folder, force=True)
    for _ in range(9):
        archive.backup(folder)
    assert len(holders(folder, "precious")) == 1 and len(list(folder.glob("tiers-*"))) == 9
    archive.verify_backup(folder)
    archive.forget(first.id, dry_run=False)
    archive.backup(folder)
    assert holders(folder, "precious") == holders(folder, first.path(tmp_path).name) == []
    archive.verify_backup(folder)


def test_a_note_that_was_deleted_on_purpose_does_not_stop_a_backup(archive, first, tmp_path):
    note = archive.note(first.id, "passing")
    archive.backup(tmp_path / "copy")
    archive.remove_note(note.note_id)
    assert archive.backup(tmp_path / "copy").copied_files == 2


def test_bytes_that_were_given_up_come_back_from_a_backup_and_do_not_replace_it(archive, first, home, tmp_path):
    archive.backup(tmp_path / "drive/copy")
    (tmp_path / "drive").rename(tmp_path / "unplugged")
    first.path(home).unlink()
    blob_files(archive.root)[0].unlink()
    archive.repair(give_up=True)
    assert found(archive, "first") == []
    (tmp_path / "unplugged").rename(tmp_path / "drive")
    archive.backup(tmp_path / "drive/copy")
    assert b"".join(archive.raw(first.id)) == first.data and holders(tmp_path / "drive/copy/blobs", "first")


@pytest.mark.parametrize("target", ["drive/copy", "drive/another"])
def test_a_backup_to_an_unplugged_drive_is_refused(archive, first, tmp_path, target):
    archive.backup(tmp_path / "drive/copy")
    (tmp_path / "drive").rename(tmp_path / "unplugged")
    with pytest.raises(ThreadkeepError, match="plugged in"):
        archive.backup(tmp_path / target)
    assert not (tmp_path / "drive").exists()
    (tmp_path / "drive/copy").mkdir(parents=True)  # A mount point stays behind.
    with pytest.raises(ThreadkeepError, match="plugged in"):
        archive.backup(tmp_path / "drive/copy")
    archive.backup(tmp_path / "drive/copy", force=True)


def test_a_first_backup_to_a_mount_point_with_nothing_mounted_is_refused(archive, first, tmp_path, monkeypatch):
    (tmp_path / "mnt/usb").mkdir(parents=True)
    monkeypatch.setattr("threadkeep.archive.backup.destination._DRIVES_APPEAR_IN", [tmp_path / "mnt"])
    with pytest.raises(ThreadkeepError, match="Nothing is mounted"):
        archive.backup(tmp_path / "mnt/usb/copy")


def test_a_restore_that_stopped_while_it_built_the_index_is_run_again(archive, first, tmp_path, monkeypatch):
    archive.backup(tmp_path / "copy")
    restored = Archive(tmp_path / "restored")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("threadkeep.archive.search.indexer.index_batch", lambda _: 1 / 0)
        restored.restore(tmp_path / "copy")
    restored.restore(tmp_path / "copy")
    assert found(restored, "first") == [first.id]
    with pytest.raises(ThreadkeepError, match="already"):
        restored.restore(tmp_path / "copy")
