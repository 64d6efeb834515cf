"""Looking into an archive's files, as someone who distrusts it would."""

import io
import json
import sqlite3
from contextlib import closing

import zstandard
from builders import Claude

from threadkeep.archive.store import blobs, catalog, durable_db

_ZSTD = b"\x28\xb5\x2f\xfd"


def talk(*prompts):
    session = Claude()
    for prompt in prompts:
        session.exchange(prompt)
    return session


def blob_files(root):
    return sorted(path for path in (root / "blobs").rglob("*") if path.is_file())


def flip(path, at=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 0x40
    path.write_bytes(data)


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def _unpacked(data):
    """The bytes, and those of every zstd frame that starts anywhere in them."""
    yield data
    at = -1
    while (at := data.find(_ZSTD, at + 1)) >= 0:
        try:
            yield zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data[at:])).read()
        except zstandard.ZstdError:
            continue


def holders(root, word):
    """The files that hold the word: in free pages and logs too, compressed or not, as UTF-8 or UTF-16."""
    forms = [word.encode(), word.encode("utf-16-le")[:-1]]
    files = [path for path in root.rglob("*") if path.is_file()]
    return [
        str(path.relative_to(root))
        for path in files
        if any(form in data for data in _unpacked(path.read_bytes()) for form in forms)
    ]


def stored(archive):
    """The latest bytes of every file, by its path."""
    with durable_db.connect(archive.root, "source") as db:
        return {v.path: b"".join(blobs.read_version(archive.root, db, v.id)) for v in catalog.versions(db)}


def stored_json(archive, path):
    return json.loads(stored(archive)[str(path)])


def states(archive):
    return {check.name: check.state for check in archive.doctor().checks}


def failures(archive):
    return [name for name, state in states(archive).items() if state == "failed"]
