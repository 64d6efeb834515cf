"""An older copy of one tier is put back, and nothing is lost or mixed up."""

import json
import shutil

import pytest
from builders import Codex, append, chatgpt, jsonl, put
from care.looking import blob_files, failures, flip, holders, states, stored, talk
from helpers import found, thread

from threadkeep import Archive, ThreadkeepError
from threadkeep.archive.store import blobs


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


def orphan(archive, folder, files):
    """Store the files, and then lose every trace of them but their blobs."""
    put_back = kept_copy(archive, "source")
    archive.sync(*(put(folder / name, data) for name, data in files.items()))
    shutil.rmtree(folder)
    put_back()
    shutil.rmtree(archive.root / "derived")
    archive.sync()


def rollout(prompt):
    session = Codex()
    session.exchange(prompt)
    return session


def export(*words):
    return json.dumps([chatgpt((word, "root", "user", f"{word} {'filler ' * 400}")) for word in words]).encode()


@pytest.mark.parametrize("blob_bytes", [blobs.BLOB_BYTES, 1])
def test_files_of_several_formats_are_set_aside_apart_backed_up_and_read_again(
    archive, first, tmp_path, monkeypatch, caplog, blob_bytes
):
    monkeypatch.setattr(blobs, "BLOB_BYTES", blob_bytes)
    one, two = rollout("codexone"), rollout("codextwo")
    files = {"a.jsonl": talk("claudeword").data, "b.json": export("gptone", "gpttwo"), "c.json": export("gptthree")}
    orphan(archive, tmp_path / "in", files | {"d.jsonl": one.data, "e.jsonl": two.data})
    assert "source.db does not know" in caplog.text
    archive.backup(tmp_path / "copy")
    archive.verify_backup(tmp_path / "copy")
    restored = Archive(tmp_path / "restored")
    restored.restore(tmp_path / "copy")
    restored.sync(restored.root / "set-aside")
    assert [len(found(restored, word)) for word in ("claudeword", "gptone", "gpttwo", "gptthree")] == [1] * 4
    assert (found(restored, "codexone"), found(restored, "codextwo")) == ([one.id], [two.id])
    assert restored.gc().set_aside == []


@pytest.mark.parametrize("is_damaged", [False, True])
def test_forget_leaves_the_other_sessions_that_were_set_aside(archive, first, home, tmp_path, is_damaged):
    known = blob_files(archive.root)
    first.exchange("zyxquokka")
    only = rollout("onlycopy")
    files = {"a.jsonl": first.data, "b.jsonl": talk("spoilt").data, "c.jsonl": only.data}
    orphan(archive, tmp_path / "in", files)
    if is_damaged:
        (blob,) = set(blob_files(archive.root)) - set(known)
        flip(blob, blob.read_bytes().index(b"\x28\xb5\x2f\xfd", 1) + 40)
    archive.forget(first.id, dry_run=False)
    assert holders(archive.root, "zyxquokka") == []
    archive.sync(archive.root / "set-aside")
    assert found(archive, "onlycopy") == [only.id]


def test_an_older_source_db_lets_no_fork_bring_a_forgotten_session_back(archive, home):
    gone = talk("zyxquokka")
    archive.sync(gone.save(home))
    put_back = kept_copy(archive, "source")
    archive.forget(gone.id, dry_run=False)
    gone.path(home).unlink()
    put_back()
    fork = gone.fork()
    fork.exchange("go on")
    archive.sync(fork.save(home))
    assert thread(archive, fork.id)[::2] == ["go on"] and holders(archive.root, "zyxquokka") == []


def test_an_older_user_db_brings_back_no_note_on_a_forgotten_session(archive, first):
    archive.note(first.id, "zyxquokka")
    put_back = kept_copy(archive, "user")
    archive.forget(first.id, dry_run=False)
    put_back()
    archive.sync()
    assert holders(archive.root, "zyxquokka") == []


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


def test_a_backup_beside_one_that_vanished_with_its_drive_is_refused(archive, first, tmp_path):
    archive.backup(tmp_path / "drive/january")
    archive.backup(tmp_path / "drive/february")
    (tmp_path / "drive").rename(tmp_path / "unplugged")
    (tmp_path / "drive").mkdir()
    with pytest.raises(ThreadkeepError, match="plugged in"):
        archive.backup(tmp_path / "drive/march")
    archive.backup(tmp_path / "elsewhere")


def test_gc_drops_the_problem_of_a_named_file_that_is_not_there(archive, first, tmp_path):
    archive.sync(tmp_path / "mistyped.zip", put(tmp_path / "cut.zip", b"PK\x03\x04"))
    assert archive.status().problems == 2
    archive.gc()
    assert archive.status().problems == 1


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
