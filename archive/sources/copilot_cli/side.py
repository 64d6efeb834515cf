"""What Copilot CLI keeps beside its journals: the session store, and each session's workspace file and plan."""

from collections.abc import Iterator
from typing import Any

from msgspec import field

from ....schemas import records as r
from ...times import from_iso
from .. import common, rows
from ..common import as_count, as_dict, as_name, as_text
from ..contract import Head, NoState, Record, Row, RowState, Source, Table
from ..places import agents
from ..rows import row_parser, stands_alone
from .usage import STORE_REVISION, Counts, Numbering

VERSION = 2

TABLES = (
    Table(
        "sessions", ("id",), ("cwd",), updated=("updated_at", "summary"), bearing=lambda row: [row.get("created_at")]
    ),
    Table("assistant_usage_events", ("session_id", "id"), ("model", "output_tokens")),
    Table("turns", ("session_id", "turn_index"), bearing=stands_alone),
)
_PASSED_OVER = {
    **rows.PASSED_OVER,
    "turns": "A turn with no prompt.",
    "checkpoints": "The store's copy of compaction summaries that are in the session's journal.",
    "session_files": "An index of the files that the journal's tool calls name.",
    "session_refs": "An index of the commits, issues and pull requests that the journal names.",
}
_COLUMNS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")


class State(RowState):
    session: str = ""
    numbering: Numbering = field(default_factory=Numbering)


def detect_store(head: Head) -> bool:
    return head.data.startswith(b'{"source":"copilot-cli-store","table":')


@row_parser
def parse_store(table: str, row: Row, _: Record, state: State) -> Iterator[r.Item]:
    if table == "sessions":
        state.session = as_text(row["id"])
        state.numbering = Numbering(from_iso(row.get("created_at")))
        described = _described(state.session, row.get("summary"), row, weight=-1)
        described.revision = 0  # The same wherever in the file the row comes.
        yield described
    elif table == "assistant_usage_events":
        yield _request(row, state)
    elif as_text(row.get("user_message")).strip():
        yield _typed_prompt(row)
    else:
        yield r.PassedOver(table)


def _typed_prompt(row: dict[str, Any]) -> r.Fact:
    """Returns the prompt in a row of `turns`, which outlives the session's journal."""
    session = as_text(row["session_id"])
    text = as_text(row["user_message"])
    key = r.scoped(session, common.fingerprint(row.get("turn_index"), text))
    return r.Fact("typed_prompt", key, {"text": text, "cwd": None}, session, from_iso(row.get("timestamp")))


def _request(row: dict[str, Any], state: State) -> r.Usage:
    session = as_text(row["session_id"])
    if session != state.session:
        state.session = session
        state.numbering = Numbering()
    model = as_name(row.get("model"))
    at = from_iso(row.get("created_at"))
    counts = Counts(*(as_count(row.get(column)) for column in _COLUMNS))
    usage = counts.usage(session, state.numbering.next_key(session, model, at), model, at)
    usage.revision = STORE_REVISION
    return usage


def _described(session: str, title: Any, fields: dict[str, Any], weight: int) -> r.Session:
    cwd = as_name(fields.get("cwd"))
    branch = as_name(fields.get("branch"))
    return r.Session(session, as_name(title), cwd, branch, weight=weight)


def detect_workspace(head: Head) -> bool:
    return head.path.match("session-state/*/workspace.yaml")


def parse_workspace(record: Record, _: NoState) -> Iterator[r.Item]:
    import yaml  # Only this file needs it, and it is slow to load.

    try:
        # The base loader leaves every value as text, so a session named "no" or "2026" keeps its name.
        fields = as_dict(yaml.load(record.data, yaml.BaseLoader))
    except yaml.YAMLError:
        yield r.Problem("bad_record", "Not valid YAML.")
        return
    session = as_name(fields.get("id")) or record.path.parent.name
    yield _described(session, None, fields, weight=-1)
    title = as_name(fields.get("name") or fields.get("summary"))
    yield r.Session(session, title, weight=1, revision=from_iso(fields.get("updated_at")))


def detect_plan(head: Head) -> bool:
    return head.path.match("session-state/*/plan.md")


def parse_plan(record: Record, _: NoState) -> Iterator[r.Item]:
    session = record.path.parent.name
    text = record.data.decode()
    if text.strip():
        # As a message of its session, and not a document of its own, it goes when the session is forgotten.
        key = r.scoped(session, f"plan {common.fingerprint(text)}")
        yield r.Message(session, key, "plan", "injected", [r.Context(text, "plan.md")], parent=r.ROOT, glued=True)


STORE = Source(
    "copilot-cli-store",
    "copilot-cli",
    VERSION,
    detect_store,
    parse_store,
    State,
    starts=rb"\n",
    passed_over=_PASSED_OVER,
    folders=agents.copilot_store,
    tables=TABLES,
    database_names=("session-store.db",),
)
WORKSPACE = Source(
    "copilot-cli-workspace", "copilot-cli", VERSION, detect_workspace, parse_workspace, layout="text", side_file=True
)
PLAN = Source("copilot-cli-plan", "copilot-cli", VERSION, detect_plan, parse_plan, layout="text", side_file=True)
