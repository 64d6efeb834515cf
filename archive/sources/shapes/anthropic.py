"""Anthropic's shape: a message's content is a string or a list of typed blocks."""

from typing import Any

from ....schemas import records as r
from .. import common
from ..common import as_dict, as_name, as_text, prose
from . import turns

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")


def blocks(content: Any, scope: str = "") -> list[r.Block]:
    """Read a message's `content`."""
    parts = content if isinstance(content, list) else [content]
    return [block for part in parts for block in _block(part, scope)]


def _block(part: Any, scope: str) -> list[r.Block]:
    if not isinstance(part, dict):
        return prose(part)
    kind = as_text(part.get("type"))
    if kind == "text":
        return prose(part.get("text"))
    if kind in ("thinking", "redacted_thinking"):  # Redacted thinking has only encrypted `data`.
        thought = as_text(part.get("thinking"))
        return [r.Thinking(thought)] if thought.strip() else []
    if kind in _CALLS:
        key = turns.call_key(scope, part.get("id"))
        return [common.tool_call(key, part.get("name"), part.get("input"))]
    if kind.endswith("tool_result"):
        key = turns.call_key(scope, part.get("tool_use_id"))
        # The API takes a result without `is_error` for a success.
        return turns.result(key, blocks(part.get("content"), scope), bool(part.get("is_error")))
    if kind in ("image", "document"):
        return [_attachment(part)]
    return [turns.unknown_block(kind, part)]


def _attachment(part: dict[str, Any]) -> r.Attachment:
    source = as_dict(part.get("source"))
    if source.get("url"):
        return common.attachment_at(source["url"])
    name = as_name(part.get("title") or source.get("file_id"))
    media_type = as_name(source.get("media_type"))
    if source.get("type") == "text":
        return r.Attachment(name, media_type, text=as_name(source.get("data")))
    return r.Attachment(name, media_type, data=as_name(source.get("data")))


def usage(counts: Any, message: r.Message | r.Link, **fields: Any) -> list[r.Usage]:
    """Read a reply's `usage`, whose `input_tokens` leaves out what was cached."""
    counts = as_dict(counts)
    fields.setdefault("tier", turns.tier(counts.get("speed")) or turns.tier(counts.get("service_tier")))
    return turns.usage(
        message,
        input=counts.get("input_tokens"),
        output=counts.get("output_tokens"),
        cache_read=counts.get("cache_read_input_tokens"),
        cache_write=counts.get("cache_creation_input_tokens"),
        cache_write_1h=as_dict(counts.get("cache_creation")).get("ephemeral_1h_input_tokens"),
        **fields,
    )
