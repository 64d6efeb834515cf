"""Several machines in one test, each with a home folder and an archive."""

import json
import os
from contextlib import contextmanager

import pytest
from builders import Claude
from helpers import configure

from threadkeep import Archive
from threadkeep.archive.merge import keys
from threadkeep.archive.store import blobs, catalog, durable_db

_BOOKKEEPING = ("_sqlite_migrations", "backups", "edits", "replaced_texts", "bequests")


class Machine(Archive):
    def __init__(self, folder, name):
        super().__init__(folder / name / "archive")
        self.name = name
        self.home = folder / name / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        configure(self, f'host = "{name}"')

    def talk(self, *prompts, session=None):
        """Start a session here, or go on with one, and archive it."""
        session = session or Claude()
        for prompt in prompts:
            session.exchange(prompt)
        session.save(self.home)
        self.sync(self.home)
        return session

    def join(self, shared, key):
        shared.mkdir(exist_ok=True)
        configure(self, f'host = "{self.name}"\nshared_folder = {json.dumps(str(shared))}')
        keys.store_key(key)


@contextmanager
def at_home(folder):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "USERPROFILE"):
            patch.setenv(name, str(folder))
        yield


def raw_files(archive):
    with durable_db.connect(archive.root, "source") as db:
        hosts = dict(db.execute("SELECT id, host FROM file_versions"))
        return sorted(
            (hosts[v.id], v.path, v.number, b"".join(blobs.read_version(archive.root, db, v.id)))
            for v in catalog.versions(db)
        )


def user_rows(archive):
    with durable_db.connect(archive.root, "user") as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        tables = [name for name in tables if name not in _BOOKKEEPING and not name.startswith("forgotten")]
        found = {name: sorted(db.execute(f"SELECT * FROM {name}"), key=repr) for name in tables}
        # A removal leaves a gap in the positions, so only their order counts.
        members = db.execute(
            "SELECT collection, session, message FROM collection_members ORDER BY collection, position"
        )
        return found | {"collection_members": members.fetchall()}


def state(archive):
    sessions = sorted((session.model_dump() for session in archive.sessions()), key=lambda row: row["session_id"])
    return {"files": raw_files(archive), "user": user_rows(archive), "sessions": sessions}


def note_texts(archive):
    return sorted(note.text for note in archive.notes())


def listing(folder):
    """Every file and folder with its time of change, and each file's bytes."""
    paths = [folder, *folder.rglob("*")]
    return {path: (os.stat(path).st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}
