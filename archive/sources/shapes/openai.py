"""OpenAI's shape: a message has `content` and `tool_calls`, and each result is a message of its own."""

from typing import Any

from ....schemas import records as r
from .. import common
from ..common import as_dict, as_list, as_name, as_text, prose
from . import turns

_TEXTS = ("text", "input_text", "output_text")
_MEDIA_URLS = ("image_url", "audio_url", "video_url")


def blocks(message: Any, scope: str = "") -> list[r.Block]:
    """Read a whole message. The shape does not say whether a call failed, so `is_error` is None."""
    message = as_dict(message)
    said = content(message.get("content"))
    if message.get("role") == "tool":
        return turns.result(turns.call_key(scope, message.get("tool_call_id")), said)
    thought = as_text(message.get("reasoning_content") or message.get("reasoning"))
    thinking = [r.Thinking(thought)] if thought.strip() else []
    calls = [call(listed, scope) for listed in as_list(message.get("tool_calls"))]
    return [*thinking, *said, *prose(message.get("refusal")), *calls]


def call(listed: Any, scope: str = "") -> r.ToolCall:
    """Read one of a message's `tool_calls`."""
    listed = as_dict(listed)
    function = as_dict(listed.get("function")) or listed
    key = turns.call_key(scope, listed.get("id"))
    return common.tool_call(key, function.get("name"), function.get("arguments"))


def content(value: Any) -> list[r.Block]:
    """Read a message's `content`: a string, a part, or a list of parts."""
    parts = value if isinstance(value, list) else [value]
    return [block for part in parts for block in _part(part)]


def _part(part: Any) -> list[r.Block]:
    if not isinstance(part, dict):
        return prose(part)
    kind = as_text(part.get("type"))
    if kind in _TEXTS:
        return prose(part.get("text"))
    if kind == "refusal":
        return prose(part.get("refusal"))
    if kind in ("think", "thinking"):  # Other providers added these, each with its words under its type's name.
        thought = as_text(part.get(kind))
        return [r.Thinking(thought)] if thought.strip() else []
    if kind in _MEDIA_URLS:
        media = part.get(kind)
        return [common.attachment_at(media.get("url") if isinstance(media, dict) else media)]
    if kind == "input_audio":
        audio = as_dict(part.get(kind))
        media_type = f"audio/{audio['format']}" if audio.get("format") else None
        return [r.Attachment(media_type=media_type, data=as_name(audio.get("data")))]
    if kind == "file":
        file = as_dict(part.get(kind))
        attachment = common.attachment_at(file.get("file_data"))
        attachment.name = as_name(file.get("filename") or file.get("file_id"))
        return [attachment]
    return [turns.unknown_block(kind, part)]


def usage(counts: Any, message: r.Message | r.Link, **fields: Any) -> list[r.Usage]:
    """Read a reply's `usage`, whose prompt count includes what was cached."""
    counts = as_dict(counts)
    prompt = as_dict(counts.get("prompt_tokens_details") or counts.get("input_tokens_details"))
    completion = as_dict(counts.get("completion_tokens_details") or counts.get("output_tokens_details"))
    return turns.usage(
        message,
        input=counts.get("prompt_tokens") or counts.get("input_tokens"),
        output=counts.get("completion_tokens") or counts.get("output_tokens"),
        cache_read=prompt.get("cached_tokens"),
        cache_write=prompt.get("cache_write_tokens"),
        reasoning=completion.get("reasoning_tokens"),
        input_includes_cache=True,
        **fields,
    )
