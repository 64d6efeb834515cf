"""The tables of OpenCode's database, and how it changes their rows."""

from msgspec.structs import replace

from ..common import as_dict, json_or_text
from ..contract import Row, Table
from ..rows import stands_alone


def _session_bearing(row: Row) -> object:
    # While a revert stands, the row that it names ranks it by the session's update time.
    return row if row.get("revert") else [row.get("parent_id"), row.get("time_created")]


def _message_bearing(row: Row) -> object:
    """OpenCode adds a summary of the turn's edits to the prompt's row after every step."""
    data = as_dict(json_or_text(row.get("data")))
    if data.get("role") == "user":
        return [row.get("id"), row.get("time_created"), data.get("time")]
    return row


def _is_streaming(row: Row) -> bool:
    data = as_dict(json_or_text(row.get("data")))
    is_reply = "assistant" in (data.get("role"), row.get("type"))
    return is_reply and not as_dict(data.get("time")).get("completed")


def _sessions(name: str, order: tuple[str, ...]) -> Table:
    updated = ("time_updated", "title", "revert")
    return Table(name, order, ("directory", "project_id"), updated=updated, bearing=_session_bearing)


_OLD = (
    _sessions("session", ("id",)),
    Table("message", ("session_id", "id"), ("data",), bearing=_message_bearing, unfinished=_is_streaming),
    Table("part", ("session_id", "message_id", "id"), ("data",)),
)
# An upgrade copies each session into these tables and leaves the old ones. With the session's id given twice, their
# rows sort after its old rows ("ses_" follows "msg_"), so the parser knows by then which messages are copies.
_NEW = (
    _sessions("session_v2", ("id", "id")),
    Table("session_message", ("session_id", "session_id", "seq"), ("type", "data"), unfinished=_is_streaming),
    Table("session_part", ("session_id", "session_id", "message_id", "ordinal")),
    Table("session_inbox", ("session_id", "session_id", "id"), bearing=stands_alone),
    Table("session_pending", ("session_id", "session_id", "id"), bearing=stands_alone),
)
OF_VERSION_1 = (*_OLD, *(replace(table, needs=()) for table in _NEW))
OF_VERSION_2 = (*(replace(table, needs=()) for table in _OLD), *_NEW)
