"""The folders under tests/fixtures: invented files in `input`, and in `expected.json` what they must give.

To record a new fixture or a meant change, run `python tests/format_fixtures.py` and read the diff.
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from hashlib import sha256
from pathlib import Path, PurePosixPath

import msgspec
from helpers import rows

from threadkeep import Archive
from threadkeep.archive import sources
from threadkeep.archive.acquire import databases
from threadkeep.archive.acquire.containers import Disk
from threadkeep.archive.parse import splitter
from threadkeep.archive.parse.framing import Framer, shape_of
from threadkeep.archive.parse.heads import excerpt_of, identify
from threadkeep.archive.parse.records import parse_record
from threadkeep.archive.sources.contract import Record
from threadkeep.archive.store import blobs, durable_db

FIXTURES = Path(__file__).parent / "fixtures"
NAMES = sorted(path.parent.name for path in FIXTURES.glob("*/input"))
VERSIONS = FIXTURES / "versions.json"
_OF_SESSIONS = {
    "tool_calls": "tool_name, command, path, is_error, exit_code, refused",
    "usage": "model, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, reasoning_tokens,"
    " is_lower_bound, reported_cost_usd, reported_cost_source",
    "events": "kind, is_unknown",
    "attachments": "name, media_type, available",
}
_FACTS = {
    "claude-code-workflow": {
        "workflow_runs": "run_id, name, status, seconds, result, session_id IN (SELECT session_id FROM sessions)",
        "workflow_agents": "agent_id, label, state, attempt, step_key, result, session_id IS NOT NULL",
    },
    "beads": {
        "beads_issues": "issue_id, status, created_at::VARCHAR, labels, depends_on, closed_by_session_id IS NOT NULL",
        "beads_interactions": "interaction_id, issue_id, field, old_value, new_value, reason",
    },
}

# Aider's times have no zone and are read in the machine's, so the recorded rows hold in one zone only.
if hasattr(time, "tzset"):
    os.environ["TZ"] = "UTC"
    time.tzset()


def lay_out(folder, names=NAMES):
    """Copy the inputs to `folder`/NAME, with each NAME.db.sql made into a database."""
    for name in names:
        shutil.copytree(FIXTURES / name / "input", folder / name)
    for script in list(folder.rglob("*.*.sql")):
        with closing(sqlite3.connect(script.with_suffix(""))) as db:
            db.executescript(f"BEGIN; {script.read_text('utf-8')} COMMIT;")
        script.unlink()
    return folder


def expected(name):
    return json.loads((FIXTURES / name / "expected.json").read_text("utf-8"))


def formats(archive, folder):
    """For each fixture, what each of its files is taken for."""
    found = defaultdict(dict)
    for file in archive.explain(folder):
        name, *rest = Path(file.path).relative_to(folder).parts
        found[name]["/".join(rest)] = file.format
    return found


def stored_bytes(archive):
    """All that the archive has copied, uncompressed."""
    with durable_db.connect(archive.root, "source") as db:
        versions = [version for (version,) in db.execute("SELECT id FROM versions")]
        pieces = [piece for version in versions for piece in blobs.ranges(db, version)]
    return b"".join(blobs.sound_piece(archive.root, piece) for piece in pieces)


def _line(values):
    return " | ".join("-" if value is None else str(value) for value in values)


def _message(message):
    blocks = (f"{block.kind}: {block.text or block.command or block.name or ''}" for block in message.blocks)
    marks = ["side"] * (not message.on_main_path) + ["inherited"] * message.inherited
    at = message.occurred_at and f"{message.occurred_at:%H:%M:%S}"
    return _line([" ".join([*marks, message.author]), at, *filter(None, [message.model]), *blocks])


def observed(archive, folder):
    """For each fixture, its rows in the form of `expected.json`."""
    found, sessions = {name: {} for name in NAMES}, {}
    query = """
        SELECT s.session_id, (SELECT min(path) FROM session_files AS f WHERE f.session_id = s.session_id),
               s.origin, s.native_id, s.title, s.project, s.relation, p.native_id
        FROM sessions AS s LEFT JOIN sessions AS p ON p.session_id = s.parent_session_id ORDER BY s.native_id
    """
    for session, path, *heading in rows(archive, query):
        messages = [*map(_message, archive.transcript(session, branches=True).messages)]
        sessions[session] = found[Path(path).relative_to(folder).parts[0]][_line(heading)] = {"messages": messages}
    for view, columns in _OF_SESSIONS.items():
        for session, *values in rows(archive, f"SELECT session_id, {columns} FROM {view} ORDER BY ALL"):
            sessions.get(session, {}).setdefault(view, []).append(_line(values))
    for name, views in _FACTS.items():
        for view, columns in views.items():
            found[name][view] = [*map(_line, rows(archive, f"SELECT {columns} FROM {view} ORDER BY ALL"))]
    return found


def records(folder, file):
    """An explained file's source and records, as its parser is given them."""
    source, path = sources.registry()[file.format], Path(file.path)
    data = path.read_bytes()
    if source.tables:
        member = Disk(lambda _: False).member(file.path, len(data))
        with databases.dump(file.path, member) as dump, dump.file.open() as text:
            data = text.read()
    if source.excerpt:
        _, head = identify(file.path, [data], 1 << 20)
        data = excerpt_of(source, head)
    framer = Framer(1 << 20)
    if source.layout == "marked":
        frames = splitter.frames([data], 0, source.starts, framer.cap)
    elif source.layout != "json":
        frames = [(0, 0, data)]
    else:
        frames = framer.lines([data], 0) if shape_of(data) == "lines" else framer.values([data], 0, False, bool)
    place = PurePosixPath("/", path.relative_to(folder).as_posix())
    return source, [Record(record, at, place) for at, _, record in frames if record]


def _without_defaults(item):
    """So that a new optional field of the record model is no change to any parser."""
    if isinstance(item, msgspec.Struct):
        values = ((field, getattr(item, field.name)) for field in msgspec.structs.fields(item))
        return [type(item).__name__, {f.name: _without_defaults(value) for f, value in values if value != f.default}]
    return [*map(_without_defaults, item)] if isinstance(item, list) else item


def readings(archive, folder):
    """For each source, its version, and a digest of what it makes of each file. A file is known by its records."""
    found = {name: {"version": source.version, "files": {}} for name, source in sources.registry().items()}
    for file in archive.explain(folder):
        if file.format:
            source, given = records(folder, file)
            key, state = sha256(b"".join([str(given[0].path).encode(), *(r.data for r in given)])), source.state()
            items = [items for record in given for _, items in parse_record(source, record, state)]
            digest = sha256(json.dumps(_without_defaults(items)).encode())
            found[file.format]["files"][key.hexdigest()[:12]] = digest.hexdigest()[:12]
    return found


def changed_without_a_new_version(before, now):
    """Sources that read a known file differently, or that lost it to another source or took it from one."""
    readers = [
        {file: (name, digest) for name, reading in side.items() for file, digest in reading["files"].items()}
        for side in (before, now)
    ]
    pairs = ({readers[0][file][0], new[0]} for file, new in readers[1].items() if readers[0].get(file, new) != new)
    raised = {name for name in now if now[name]["version"] > before.get(name, {"version": 0})["version"]}
    return sorted({name for pair in pairs if not pair & raised for name in pair})


def _write(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", "utf-8", newline="\n")


def record_anew():
    with tempfile.TemporaryDirectory() as scratch, Archive(os.path.join(scratch, "archive")) as archive:
        folder = lay_out(Path(scratch, "input"))
        now = readings(archive, folder)
        if VERSIONS.exists() and (names := changed_without_a_new_version(json.loads(VERSIONS.read_text()), now)):
            sys.exit(f"First raise the VERSION of: {', '.join(names)}")
        archive.sync(folder)
        taken = formats(archive, folder)
        for name, given in observed(archive, folder).items():
            _write(FIXTURES / name / "expected.json", {"files": taken[name], "rows": given})
        _write(VERSIONS, now)


if __name__ == "__main__":
    record_anew()
