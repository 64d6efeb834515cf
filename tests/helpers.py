"""Ways to look at an archive that many tests share."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from threadkeep.archive.pipeline import run
from threadkeep.archive.pipeline.threads import on_threads
from threadkeep.archive.store import generations

CORE_VIEWS = ("sessions", "messages", "session_messages", "tool_calls", "usage", "events", "attachments")


def rows(archive, query, *parameters):
    return [tuple(row.values()) for row in archive.arrow(query, parameters).to_pylist()]


def one(archive, query, *parameters):
    """The only row, or its only value."""
    (row,) = rows(archive, query, *parameters)
    return row[0] if len(row) == 1 else row


def views(archive, names=CORE_VIEWS):
    """Every row of these views, for comparing two archives."""
    union = " UNION ALL ".join(f"SELECT '{name}', t::VARCHAR FROM {name} AS t" for name in names)
    return sorted(rows(archive, union))


def thread(archive, session):
    """What the human and the assistant said, on the main path."""
    return [m.text for m in archive.transcript(session).messages if m.author in ("human", "assistant") and m.text]


def found(archive, query, **filters):
    return [hit.native_id for hit in archive.search(query, exact=True, **filters)]


def configure(archive, settings):
    archive.root.mkdir(parents=True, exist_ok=True)
    (archive.root / "settings.toml").write_text(settings, "utf-8")


def threadkeep(*words, status=0, input=b"", **environment):
    """Run the real command, and check how it ended."""
    command = [sys.executable, "-m", "threadkeep", *map(str, words)]
    done = subprocess.run(command, input=input, capture_output=True, env=os.environ | environment, timeout=300)
    assert done.returncode == status and b"Traceback" not in done.stderr, done.stderr.decode()
    return done


def sync_until(archive, stage_name):
    """A sync that is interrupted just before the first batch of this stage."""

    @contextmanager
    def runner(count):
        with on_threads(count) as submit:

            def submit_or_interrupt(stage, *arguments, wait_for):
                if stage.__name__ == stage_name:
                    raise KeyboardInterrupt
                return submit(stage, *arguments, wait_for=wait_for)

            yield submit_or_interrupt

    with pytest.raises(KeyboardInterrupt), run.begin(archive.root, "sync", []) as current:
        current.run(runner)


# Where a row is stored, and how often its session changed, depend on the order of the work.
_PHYSICAL = {"doc", "page", "slot", "changes", "settled"}
_NOT_COMPARED = """
meta sqlite_sequence pages prose receipts receipt_files receipt_pieces record_counts problems mentions dependents
"""


def derived_rows(archive, but_tables=(), but_columns=()):
    """What the index holds, table by table, and the words that are indexed for each message."""
    found = {}
    with generations.reading(generations.current(archive.root), search=True) as db:
        for (table,) in db.execute("SELECT name FROM main.sqlite_schema WHERE type = 'table'").fetchall():
            names = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})")]
            columns = ", ".join(f'"{name}"' for name in names if name not in {*_PHYSICAL, *but_columns})
            if table not in {*_NOT_COMPARED.split(), *but_tables} and not table.startswith("resume_"):
                found[table] = sorted(db.execute(f"SELECT {columns} FROM {table}"), key=repr)
        db.execute("PRAGMA query_only = OFF; CREATE VIRTUAL TABLE temp.terms USING fts5vocab (search, words, instance)")
        terms = "SELECT c.id, c.hash, t.term, t.col, t.offset FROM terms AS t LEFT JOIN copies AS c USING (doc)"
        found["words"] = sorted(db.execute(terms), key=repr)
        found["progress"] = db.execute("SELECT docs FROM progress").fetchall()
    return found


def assert_same_as_rebuilt(archive, apart_from=()):
    in_place = derived_rows(archive)
    archive.rebuild()
    rebuilt = derived_rows(archive)
    for table in rebuilt.keys() - set(apart_from):
        differing = set(in_place[table]) ^ set(rebuilt[table])
        assert in_place[table] == rebuilt[table], (table, list(differing)[:4])
