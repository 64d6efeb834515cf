"""An OpenClaw agent's database, which also holds its logins. Its events are the lines of its older session files."""

from collections.abc import Iterator

from msgspec import field

from ....schemas import records as r
from .. import rows
from ..common import as_count, as_dict, as_name, as_text
from ..contract import Record, Row, RowState, Source, Table
from ..places import databases
from ..terminal_agents import openclaw
from .values import decoded, unpacked

VERSION = 1

# The other columns of a session have routes and accounts in chat apps.
_SESSION_COLUMNS = ("session_id", "previous_session_id", "reason", "updated_at", "display_name", "label", "spawner")
_RELATIONS: dict[str, r.Relation] = {"fork": "fork", "rewind": "fork", "compaction": "resume", "recovery": "resume"}


class State(RowState):
    events: openclaw.State = field(default_factory=openclaw.State)


def _session_columns(row: Row) -> Iterator[Row]:
    yield {name: row[name] for name in _SESSION_COLUMNS if name in row}


def _event(row: Row) -> Iterator[Row]:
    event = decoded(row["event_json"] or unpacked(row.get("event_zstd"))) or row.get("event_zstd")
    yield {"session_id": row["session_id"], "seq": row["seq"], "event": event}


def _archived_events(row: Row) -> Iterator[Row]:
    """Yield the events of a session that was reset or deleted, which OpenClaw keeps as one file."""
    blob = row.get("archive_blob")
    plain = unpacked(blob) if row.get("encoding") == "zstd" else blob
    events = [decoded(line) for line in plain.splitlines() if line.strip()] if isinstance(plain, bytes) else [blob]
    for seq, event in enumerate(events):
        yield {"session_id": row.get("session_id"), "seq": seq, "event": event}


@rows.row_parser
def parse(table: str, row: Row, _: Record, state: State) -> Iterator[r.Item]:
    session = as_text(row["session_id"])
    if table == "session_windows":
        yield _described(session, row)
        return
    if session != state.events.session:
        state.events = openclaw.State(session=session)
    if as_dict(row["event"]):
        yield from openclaw.parse_entry(row["event"], f"{session}.jsonl", state.events)
    else:
        yield r.Session(session)
        yield r.Problem("bad_record", "An event that cannot be decompressed, or is not JSON.")


def _described(session: str, row: Row) -> r.Session:
    title = as_name(row.get("label") or row.get("display_name"))
    described = r.Session(session, title, revision=as_count(row.get("updated_at")))
    previous = as_name(row.get("previous_session_id"))
    if as_name(row.get("spawner")):
        described.parent = row["spawner"]
        described.relation = "subagent"
    elif previous and row.get("reason") in _RELATIONS:
        described.parent = previous
        described.relation = _RELATIONS[row["reason"]]
    return described


_LABEL = "SELECT label FROM session_nodes WHERE current_session_id = session_windows.session_id"
_SPAWNER = """
    SELECT session_id FROM session_windows AS spawner
    WHERE spawner.session_key = session_windows.spawned_by AND spawner.created_at <= session_windows.created_at
    ORDER BY spawner.created_at DESC LIMIT 1
"""
TABLES = (
    Table(
        "session_windows",
        ("session_id",),
        added=(("label", _LABEL), ("spawner", _SPAWNER)),
        prepare=_session_columns,
        updated=("updated_at", "transcript_updated_at"),
        bearing=rows.stands_alone,
    ),
    Table("session_transcript_archives", ("session_id", "generation"), prepare=_archived_events),
    Table("transcript_events", ("session_id", "seq"), ("event_json",), prepare=_event),
)
SOURCE = Source(
    "openclaw-database",
    "openclaw",
    VERSION + openclaw.VERSION,
    rows.is_dump_of("openclaw-database"),
    parse,
    State,
    folders=databases.openclaw,
    starts=rb"\n",
    passed_over=rows.PASSED_OVER | openclaw.PASSED_OVER,
    tables=TABLES,
    database_names=("openclaw-agent.sqlite",),
    listed_tables_only=True,
)
