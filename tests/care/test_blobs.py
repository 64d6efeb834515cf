"""Packing, collecting and mending blobs."""

import json
import multiprocessing
import os
import shutil
import subprocess
import threading
from itertools import count
from pathlib import Path

import pytest
import zstandard
from builders import append, chatgpt, jsonl, put, zipped
from care.looking import blob_files, failures, flip, holders, stored, talk
from faults.test_crashes import killed_at
from helpers import found, threadkeep

from threadkeep import Archive, ThreadkeepError
from threadkeep.archive.acquire import chunker, copier
from threadkeep.archive.store import blobs, catalog, compaction, durable_db
from threadkeep.archive.store.lock import pipeline_lock


def watched(archive, home, turns):
    session = talk("start")
    path = session.save(home)
    archive.sync()
    for turn in range(turns):
        session.exchange(f"turn {turn}")
        append(path, jsonl(*session.records[-2:]))
        archive.sync()
    return session


def test_a_watcher_leaves_few_files_and_gc_leaves_each_byte_once(archive, home, monkeypatch):
    monkeypatch.setattr(compaction, "MOST_SMALL_BLOBS", 4)
    monkeypatch.setattr(copier, "_MOST_SMALL_PIECES", 6)
    session = watched(archive, home, 15)
    assert len(blob_files(archive.root)) <= 4 and b"".join(archive.raw(session.id)) == session.data
    archive.gc()
    (blob,) = blob_files(archive.root)
    plain = zstandard.ZstdDecompressor().stream_reader(blob.read_bytes(), read_across_frames=True).read()
    assert len(plain) == len(session.data) and failures(archive) == []


def test_gc_waits_for_a_running_ingest_and_sets_aside_what_that_did_not_record(archive, home):
    watched(archive, home, 0)
    with pipeline_lock(archive.root), durable_db.connect(archive.root, "source") as db:
        abandoned, writer = blobs.BlobWriter(archive.root, db), blobs.BlobWriter(archive.root, db)
        abandoned.add(b"never recorded"), abandoned.close()
        piece, _, written = writer.add(b"in flight"), writer.add(b"a frame that nothing uses"), writer.close()
        collector = threading.Thread(target=archive.gc)
        collector.start()
        collector.join(0.5)
        catalog.record(
            db,
            written,
            [catalog.Copy(catalog.FileKey("h", "/f"), catalog.Seen(None), pieces=[catalog.Piece(piece, 9)])],
        )
    collector.join()
    assert stored(archive)["/f"] == b"in flight"
    assert holders(archive.root, "nothing uses") == []
    assert [path.partition(os.sep)[0] for path in holders(archive.root, "never recorded")] == ["set-aside"]


def test_a_reader_goes_on_while_its_blobs_are_packed_anew(archive, home):
    session = watched(archive, home, 3)
    reader = archive.raw(session.id)
    first = next(reader)
    assert archive.gc().removed_blobs == 4
    assert first + b"".join(reader) == session.data


def test_gc_killed_at_any_write_loses_nothing(archive, home, tmp_path):
    watched(archive, home, 2)
    shutil.rmtree(home / ".claude")
    for boundary in count():
        copy = Archive(shutil.copytree(archive.root, tmp_path / f"copy-{boundary}"))
        if not killed_at(boundary, copy.gc):
            break
        assert stored(copy) == stored(archive)
        copy.gc()
        assert len(blob_files(copy.root)) == 1
    assert boundary > 5


def test_blobs_are_not_garbage_just_because_source_db_is_gone(archive, home):
    watched(archive, home, 0)
    (archive.root / "source.db").unlink()
    for command in (archive.sync, archive.gc):
        with pytest.raises(ThreadkeepError, match=r"source\.db is missing"):
            command()
    assert len(blob_files(archive.root)) == 1 and failures(archive) == ["source.db"]


@pytest.mark.parametrize("damage", [os.unlink, flip, lambda path: flip(path, 5), lambda path: os.truncate(path, 40)])
def test_a_damaged_blob_is_mended_from_grown_files_and_zip_members(archive, home, monkeypatch, damage):
    monkeypatch.setattr(chunker, "_LOG_PIECE", 300)
    session = talk("one", "two")
    path = session.save(home)
    put(home / "export.zip", zipped({"conversations.json": [chatgpt(("q", "root", "user", "hello"))]}))
    archive.sync(home)
    before = stored(archive)
    damage(*blob_files(archive.root))
    append(path, b'{"more": 1}\n')
    assert failures(archive) == ["blobs"]
    assert archive.gc().healed.model_dump() == {"blobs": 1, "lost": []}
    assert stored(archive) == before and failures(archive) == []


def test_a_pass_mends_the_blob_that_it_cannot_read(archive, home):
    session = watched(archive, home, 0)
    flip(*blob_files(archive.root))
    archive.rebuild()
    assert b"".join(archive.raw(session.id)) == session.data


def test_a_copy_of_the_file_is_not_taken_for_stored_when_its_blob_is_gone(archive, home, tmp_path, monkeypatch):
    monkeypatch.delattr("threadkeep.archive.repair.blobs.heal")  # The file may be gone by the time that it would look.
    session = watched(archive, home, 0)
    os.unlink(*blob_files(archive.root))
    archive.sync(session.path(home).rename(tmp_path / "moved.jsonl"))
    assert list(stored(archive).values()) == [session.data] * 2


def test_a_file_that_no_longer_matches_is_not_used_but_a_named_copy_or_a_backup_is(archive, home, tmp_path):
    session = watched(archive, home, 0)
    put(session.path(home), session.data.replace(b"start", b"other"))
    flip(*blob_files(archive.root))
    assert str(session.path(home)).encode() in threadkeep("gc", status=1).stderr
    with pytest.raises(ThreadkeepError, match="doctor --repair"):
        archive.rebuild()
    assert found(archive, "start") == [session.id]
    put(tmp_path / "drive/old/renamed.zst", zstandard.compress(session.data))
    assert json.loads(threadkeep("doctor", "--repair", tmp_path / "drive", "--json").stdout)["ok"]
    archive.backup(tmp_path / "copy")
    os.unlink(*blob_files(archive.root))
    assert archive.repair().lost == [] and b"".join(archive.raw(session.id)) == session.data


@pytest.mark.skipif(not all(map(shutil.which, ("sh", "sqlite3", "zstd"))), reason="needs the sqlite3 and zstd programs")
def test_the_documented_commands_recover_a_file_without_threadkeep(archive, home):
    session = watched(archive, home, 3)
    archive.gc()
    script = (Path(__file__).parents[2] / "docs/format.md").read_text("utf-8").split("```sh\n")[1].split("```")[0]
    assert subprocess.check_output(["sh", "-c", f"VERSION=1\n{script}"], cwd=archive.root) == session.data


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_can_write_blobs_after_its_parent_did(tmp_path):
    def write():
        writer = blobs.BlobWriter(tmp_path, None)
        writer.add(os.urandom(3 << 20))
        writer.close()

    write()
    child = multiprocessing.get_context("fork").Process(target=write, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
    assert len(blobs.blob_files(tmp_path)) == 2
