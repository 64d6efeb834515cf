"""Looking after an archive decompresses each blob once, and still finds any change in it."""

import os

import pytest
import zstandard
from care.looking import blob_files, failures, flip, run_sql, talk

from threadkeep import ThreadkeepError
from threadkeep.archive.store import blobs


@pytest.fixture
def decompressed(archive, home, monkeypatch):
    """The size of all that is decompressed from here on, but for the index's own pages."""
    talk(os.urandom(50_000).hex()).save(home)
    archive.sync()
    sizes = []
    (stored,) = (path.read_bytes() for path in blob_files(archive.root))

    real = zstandard.ZstdDecompressor()

    class Counting:
        """It has no way to read a stream, so a further pass over a whole blob fails the test."""

        def decompress(self, data):
            plain = real.decompress(data)
            if bytes(data) in stored:
                sizes.append(len(plain))
            return plain

    monkeypatch.setattr(zstandard, "ZstdDecompressor", Counting)
    monkeypatch.setattr(type(blobs._decompressed), "__call__", lambda _, frame, size: Counting().decompress(frame))
    return sizes


def test_backup_gc_verify_and_doctor_together_decompress_each_byte_once(archive, decompressed, tmp_path):
    archive.backup(tmp_path / "copy")
    archive.gc()
    archive.verify_backup(tmp_path / "copy")
    assert failures(archive) == []
    assert sum(decompressed) == archive.status().raw_bytes


def test_a_blob_that_passed_is_still_caught_when_it_or_its_rows_change(archive, decompressed, tmp_path):
    archive.backup(tmp_path / "copy")
    flip(blob_files(tmp_path / "copy")[0])
    with pytest.raises(ThreadkeepError, match="does not match"):
        archive.verify_backup(tmp_path / "copy")
    (blob,) = blob_files(archive.root)
    flip(blob)
    assert failures(archive) == ["blobs"]
    flip(blob)
    assert failures(archive) == []
    run_sql(archive.root / "source.db", "UPDATE pieces SET hash = randomblob(32)")
    assert "blobs" in failures(archive)
