"""A small history with every kind of overlap in it, and a way to compare all that two archives hold."""

import json
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

from builders import Claude, Codex, chatgpt, claude_ai, put, zipped
from helpers import configure, derived_rows

from threadkeep import Archive
from threadkeep.archive.ids import public
from threadkeep.archive.store import blobs, catalog, durable_db, generations

# They say when or where a row was stored, and nothing of what it means.
_BOOKKEEPING_TABLES = {"overlaps", "session_files"}
_BOOKKEEPING_COLUMNS = {"version", "offset", "size", "revision", "place"}
_archives = count()


def fresh(tmp_path, settings=""):
    archive = Archive(tmp_path / f"archive-{next(_archives)}")
    configure(archive, settings)
    return archive


def talk(*prompts):
    session = Claude()
    for prompt in prompts:
        session.exchange(prompt, f"About {prompt[:20]}.")
    return session


def history(home):
    """Forks, a subagent, a rewind and two exports that overlap, as {path: bytes}."""
    parent = talk("plan the café ☕ menu", "add the prices")
    parent.bash("pytest -q", "1 failed", failed=True)
    helper = parent.subagent("a1")
    helper.exchange("look for the price list")
    fork = parent.fork()
    fork.exchange("try it in euros")
    grandchild = fork.fork()
    grandchild.exchange("round them up")
    rewound_to = parent.last
    parent.exchange("a wrong turn")
    parent.last = rewound_to
    parent.exchange("the right turn")
    parent.records.append({"type": "permission-mode", "permissionMode": "plan", "sessionId": parent.id})
    rollout = Codex()
    rollout.exchange("rename the module")
    rollout.run("ls", "Process exited with code 0\nOutput:\nmenu.py")
    branch = rollout.fork()
    branch.exchange("keep the old name")
    rollout.exchange("now the tests")
    turns = [("q", "root", "user", "what is a quokka"), ("a", "q", "assistant", "A marsupial.")]
    march = chatgpt(*turns, id="quokka")
    april = chatgpt(*turns, ("b", "q", "assistant", "A wallaby."), id="quokka", updated=1775000000.0, title="Quokkas")
    note = claude_ai({"sender": "human", "text": "write a haiku"}, {"sender": "assistant", "text": "Rain."})
    sessions = (parent, helper, fork, grandchild, rollout, branch)
    return {session.path(home): session.data for session in sessions} | {
        home / "march.zip": zipped({"conversations.json": [march]}),
        home / "april/conversations.json": json.dumps([april, chatgpt(*turns)], indent=2).encode(),
        home / "claude/conversations.json": json.dumps([note]).encode(),
    }


def fixtures(home):
    """The input of every format's fixture. A database is given as the SQL that makes it."""
    folder = Path(__file__).parents[1] / "fixtures"
    paths = sorted(path for path in folder.glob("*/input/**/*") if path.is_file())
    return {home / path.relative_to(folder): path.read_bytes() for path in paths}


def write(files):
    for path, data in files.items():
        put(path, data)


def contents(archive):
    """Every derived row, every indexed word and every transcript: all that a view, a search or `show` can give."""
    found = derived_rows(archive, _BOOKKEEPING_TABLES, _BOOKKEEPING_COLUMNS)
    found["shown"] = [archive.transcript(public(row[0]), branches=True).model_dump() for row in found["sessions"]]
    return found


def problems(archive):
    with generations.reading(generations.current(archive.root)) as db:
        return db.execute("SELECT offset, kind FROM problems ORDER BY offset, kind").fetchall()


def originals(archive):
    """The bytes of every stored version."""
    with durable_db.connect(archive.root, "source") as db:
        return {
            (version.path, version.number): b"".join(blobs.read_version(archive.root, db, version.id))
            for version in catalog.versions(db)
        }


def everything(archive):
    with closing(sqlite3.connect(archive.root / "source.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return contents(archive) | {"problems": problems(archive), "originals": originals(archive)}


def texts(archive):
    with generations.reading(generations.current(archive.root)) as db:
        return [text for (text,) in db.execute("SELECT text FROM prose ORDER BY doc")]
