"""Makes version_1.zip: the durable tiers of a small archive. Once version 1 is released, it must not be run again."""

import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from builders import Claude, chatgpt, put
from helpers import configure

from threadkeep import Archive
from threadkeep.archive.store import durable


def make(folder, target):
    archive, home = Archive(folder / "archive"), folder / "home"
    configure(archive, 'host = "laptop"\n')
    session = Claude()
    session.exchange("Why is the wombat test slow?", "It sleeps.")
    session.save(home)
    chats = [chatgpt(("q", "root", "user", f"What is a {name}?"), id=name) for name in ("quokka", "numbat")]
    put(home / "conversations.json", json.dumps(chats).encode())
    archive.sync(home)
    session.records.pop()  # A second version of the file.
    session.exchange("Then wake it.")
    archive.sync(session.save(home))
    archive.note("quokka", "Seen on an island.")
    archive.tag("quokka", "animals")
    archive.forget("numbat", dry_run=False)
    assert durable.versions(archive.root) == {"source": 1, "user": 1}
    with durable.connect(archive.root, "source") as db:
        db.execute("UPDATE files SET path = replace(path, ?, '/home/dev')", (str(home),))
        db.execute("VACUUM")
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as bundle:
        for pattern in ("source.db", "user.db", "settings.toml", "blobs/*/*"):
            for path in sorted(archive.root.glob(pattern)):
                bundle.write(path, path.relative_to(archive.root))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = os.environ["USERPROFILE"] = scratch
        make(Path(scratch).resolve(), Path(__file__).with_name("version_1.zip"))
