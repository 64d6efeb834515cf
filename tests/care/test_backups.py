"""A backup brings everything back, and says so only when it can."""

import hashlib
import hmac
import json
import os
import shutil
import sys
from itertools import count

import pytest
from care.looking import blob_files, failures, flip, run_sql, states, stored, talk
from faults.test_crashes import killed_at
from helpers import configure, found, threadkeep

from threadkeep import Archive, ThreadkeepError
from threadkeep.archive.repair import backup_manifest


@pytest.fixture
def session(archive, home):
    made = talk("the first wombat")
    made.save(home)
    archive.sync()
    return made


@pytest.fixture
def folder(archive, session, tmp_path):
    archive.backup(tmp_path / "copy")
    return tmp_path / "copy"


def tier(folder, name):
    (path,) = folder.glob(f"tiers-*/{name}")
    return path


def redeclare(folder, path):
    """As if the file had been like this when it was copied."""
    taken = backup_manifest.read(folder)
    taken.files[path.relative_to(folder).as_posix()] = backup_manifest.entry_of(path)
    backup_manifest.write(folder, taken)


def alter(folder, name, script):
    run_sql(tier(folder, name), script)
    redeclare(folder, tier(folder, name))


def test_a_new_machine_gets_sessions_notes_settings_and_markers_back(archive, session, home, tmp_path):
    gone = talk("to be forgotten")
    gone.save(home)
    archive.sync()
    archive.forget(gone.id, dry_run=False)
    archive.note(session.id, "my own numbat")
    configure(archive, f"backup_folder = {json.dumps(str(tmp_path / 'copy'))}")
    threadkeep("backup")
    threadkeep("backup", "verify")
    before = stored(archive)
    new_home = {"HOME": str(tmp_path / "new"), "USERPROFILE": str(tmp_path / "new")}
    threadkeep("restore", tmp_path / "copy", "--archive", tmp_path / "restored", **new_home)
    restored = Archive(tmp_path / "restored")
    assert stored(restored) == before and found(restored, "wombat") == [session.id]
    assert [note.text for note in restored.notes(session.id)] == ["my own numbat"]
    assert (restored.root / "settings.toml").read_bytes() == (archive.root / "settings.toml").read_bytes()
    assert restored.sync().new == 0 and failures(restored) == []
    restored.backup(tmp_path / "copy")
    if sys.platform != "win32":
        everything = [*restored.root.rglob("*"), *(tmp_path / "copy").rglob("*")]
        assert [path for path in everything if path.stat().st_mode & 0o077] == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such a name")
def test_a_folders_name_need_not_be_utf8(archive, session, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9 #1?")
    threadkeep("backup", folder, "--json")
    archive.verify_backup(folder)
    assert states(archive)["backups"] == "ok"


def test_only_new_blobs_are_copied_and_a_rotten_one_is_replaced(archive, folder, home):
    (first,) = blob_files(folder)
    written = first.stat().st_mtime_ns
    talk("a second").save(home)
    archive.sync()
    made = archive.backup(folder)
    assert (made.files, made.copied_files) == (6, 3) and first.stat().st_mtime_ns == written
    flip(first)
    assert archive.backup(folder).copied_files == 3 and archive.verify_backup(folder).files == 8


def test_the_receipt_is_an_hmac_under_a_key_outside_the_backup(archive, folder):
    assert states(archive)["backups"] == "warning"
    archive.verify_backup(folder)
    assert states(archive)["backups"] == "ok"
    receipt, key = json.loads((folder / "receipt.json").read_text()), backup_manifest.key_path().read_bytes()
    signature = receipt.pop("signature")
    signed = json.dumps(receipt, sort_keys=True, separators=(",", ":")).encode()
    assert signature == hmac.new(key, signed, "sha256").hexdigest()
    assert receipt["inventory_sha256"] == hashlib.sha256((folder / backup_manifest.INVENTORY).read_bytes()).hexdigest()
    assert not any(key in path.read_bytes() for path in folder.rglob("*") if path.is_file())
    (folder / "receipt.json").write_text(json.dumps(receipt | {"files": 9, "signature": signature}))
    with pytest.raises(ThreadkeepError, match="does not match its signature"):
        archive.verify_backup(folder)


def test_a_change_that_the_inventory_was_made_to_match_is_caught_by_the_receipt(archive, folder, tmp_path):
    archive.verify_backup(folder)
    receipt = (folder / "receipt.json").read_bytes()
    alter(folder, "user.db", "INSERT INTO forgotten VALUES (1, 1)")
    (folder / "receipt.json").write_bytes(receipt)
    for use in (archive.verify_backup, Archive(tmp_path / "new").restore):
        with pytest.raises(ThreadkeepError, match="changed after the backup was verified"):
            use(folder)


def symlink(path):
    path.symlink_to(path.rename(path.parents[3] / "elsewhere"))


def escape(folder):
    taken = backup_manifest.read(folder)
    taken.files["../outside"] = backup_manifest.Entry(0, "")
    backup_manifest.write(folder, taken)


SPOILERS = {
    "does not match its hash": lambda folder: flip(blob_files(folder)[0]),
    "user.db does not match": lambda folder: flip(tier(folder, "user.db")),
    "is missing": lambda folder: blob_files(folder)[0].unlink(),
    "is a link": lambda folder: symlink(blob_files(folder)[0]),
    "source.db is a link": lambda folder: os.link(tier(folder, "source.db"), folder.parent / "twin"),
    "sidecar": lambda folder: tier(folder, "user.db").with_name("user.db-wal").write_bytes(b"x"),
    "extra.txt is not in the inventory": lambda folder: (folder / "blobs/extra.txt").write_bytes(b"x"),
    "bytes that it is named for": lambda folder: (flip(blob := blob_files(folder)[0]), redeclare(folder, blob)),
    "do not add up": lambda folder: alter(folder, "source.db", "DELETE FROM ranges"),
    "newer Threadkeep": lambda folder: alter(folder, "user.db", "PRAGMA user_version = 99"),
    "no backup holds": escape,
    "is damaged": lambda folder: (folder / backup_manifest.INVENTORY).write_bytes(b"[]"),
}


@pytest.mark.parametrize("cause", SPOILERS)
def test_verify_refuses_and_names_the_cause(archive, folder, cause):
    SPOILERS[cause](folder)
    with pytest.raises(ThreadkeepError, match=cause):
        archive.verify_backup(folder)
    assert not (folder / "receipt.json").exists()


def test_nothing_is_written_over(archive, folder, home, tmp_path):
    other = Archive(tmp_path / "other")
    other.sync()
    with pytest.raises(ThreadkeepError, match="another archive"):
        other.backup(folder)
    with pytest.raises(ThreadkeepError, match="already"):
        other.restore(folder)
    earlier = Archive(shutil.copytree(archive.root, tmp_path / "earlier"))
    archive.backup(folder)
    with pytest.raises(ThreadkeepError, match="later state"):
        earlier.backup(folder)
    for place, cause in ((home, "other files"), (archive.root / "inner", "apart"), (tmp_path, "apart")):
        with pytest.raises(ThreadkeepError, match=cause):
            archive.backup(place)
    (folder / "mine.txt").write_text("mine")
    archive.backup(folder)
    assert (folder / "mine.txt").exists()


def test_a_damaged_archive_does_not_spoil_its_backup(archive, session, folder):
    run_sql(archive.root / "source.db", "UPDATE ranges SET piece = 77")
    with pytest.raises(ThreadkeepError, match="left as it is"):
        archive.backup(folder)
    restored = Archive(folder.parent / "restored")
    restored.restore(folder)
    assert b"".join(restored.raw(session.id)) == session.data


def test_a_damaged_blob_in_a_backup_costs_only_itself(archive, session, folder, home, tmp_path):
    (first,) = blob_files(folder)
    talk("a second numbat").save(home)
    archive.sync()
    archive.backup(folder)
    flip(first)
    shutil.rmtree(home / ".claude")
    restored = Archive(tmp_path / "restored")
    assert len(restored.restore(folder).damaged) == 1
    assert restored.repair(give_up=True).lost == [str(session.path(home))]
    assert len(found(restored, "numbat")) == 1 and failures(restored) == []


def test_killed_at_any_write_the_folder_holds_the_old_backup_or_the_new(archive, folder, home, tmp_path):
    old = stored(archive)
    talk("a second").save(home)
    archive.sync()
    archive.gc()  # The old backup's blob is no longer one of the archive's.
    outcomes = set()
    for boundary in count():
        copy = Archive(shutil.copytree(archive.root, tmp_path / f"archive-{boundary}"))
        target = shutil.copytree(folder, tmp_path / f"copy-{boundary}")
        if not killed_at(boundary, lambda copy=copy, target=target: copy.backup(target)):
            break
        (restored := Archive(tmp_path / f"restored-{boundary}")).restore(target)
        outcomes.add([old, stored(archive)].index(stored(restored)))
        copy.backup(target)
        copy.verify_backup(target)
    assert outcomes == {0, 1}


def test_an_interrupted_restore_is_simply_run_again(archive, folder, tmp_path):
    for boundary in count(0, 2):
        new = Archive(tmp_path / f"restored-{boundary}")
        assert killed_at(boundary, lambda new=new: new.restore(folder))
        if (new.root / "source.db").exists():
            break
        new.restore(folder)
        assert stored(new) == stored(archive)
    assert boundary > 4 and len(found(new, "wombat")) == 1
