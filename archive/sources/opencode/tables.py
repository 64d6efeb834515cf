"""The tables of OpenCode's database, and how it changes their rows."""

from collections.abc import Iterator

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


def _with_files(row: Row) -> Iterator[Row]:
    """Put the bytes of attached files, which OpenCode keeps in a table of their own, beside their message."""
    row = dict(row)
    files = as_dict(json_or_text(row.pop("blobs", None)))
    if files:
        row["blobs"] = {digest: bytes.fromhex(data) for digest, data in files.items()}
    yield row


def _sessions(name: str, order: tuple[str, ...]) -> Table:
    updated = ("time_updated", "title", "revert", "tokens_input")
    return Table(name, order, ("directory", "project_id"), updated=updated, bearing=_session_bearing)


_BLOBS = """
    SELECT json_group_object(blob.hash, hex(blob.data)) FROM blob_ref JOIN blob USING (hash)
    WHERE blob_ref.session_id = session_message.session_id AND blob_ref.message_id = session_message.id
"""
_MESSAGE_SEQ = """
    SELECT ifnull(max(seq), 1 << 62) FROM session_message WHERE session_message.id = session_part.message_id
"""
_OLD = (
    _sessions("session", ("id",)),
    Table("message", ("session_id", "id"), ("data",), bearing=_message_bearing, unfinished=_is_streaming),
    Table("part", ("session_id", "message_id", "id"), ("data",)),
)
# An upgrade copies each session into these tables and leaves the old ones. With the session's id given twice, their
# rows sort after its old rows ("ses_" follows "msg_"), so the parser knows by then which messages are copies.
_NEW = (
    _sessions("session_v2", ("id", "id")),
    Table(
        "session_message",
        ("session_id", "session_id", "seq"),
        ("type", "data"),
        added=(("blobs", _BLOBS),),
        prepare=_with_files,
        unfinished=_is_streaming,
    ),
    Table(
        "session_part",
        ("session_id", "session_id", "message_seq", "message_id", "ordinal"),
        added=(("message_seq", _MESSAGE_SEQ),),
    ),
    Table("session_inbox", ("session_id", "session_id", "id"), bearing=stands_alone),
    Table("session_pending", ("session_id", "session_id", "id"), bearing=stands_alone),
)
OF_VERSION_1 = (*_OLD, *(replace(table, needs=()) for table in _NEW))
OF_VERSION_2 = (*(replace(table, needs=()) for table in _OLD), *_NEW)
