"""The shape of a line of a Codex rollout."""

from typing import Any

import msgspec
from msgspec import Struct


class Counts(Struct, gc=False, frozen=True):
    input_tokens: int | None = 0
    cached_input_tokens: int | None = 0
    output_tokens: int | None = 0
    reasoning_output_tokens: int | None = None
    cache_write_input_tokens: int | None = 0


class Info(Struct, gc=False):
    total_token_usage: Counts | None = None
    last_token_usage: Counts | None = None


class Payload(Struct, gc=False):
    """The fields of the common records. Rare ones are decoded again, whole."""

    type: str = ""
    role: str = ""
    content: Any = None
    summary: Any = None
    name: str | None = None
    namespace: Any = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    call_id: str | None = None
    turn_id: str | None = None
    model: str | None = None
    service_tier: Any = msgspec.UNSET
    effort: Any = None
    rate_limits: Any = None
    status: Any = None
    item: Any = None
    metadata: Any = None
    info: Info | None = None
    internal_chat_message_metadata_passthrough: Any = None


class Line(Struct, gc=False):
    type: str | None = None
    payload: Payload | None = None
    timestamp: Any = None
    ordinal: int | None = None


def increase(total: Counts, before: Counts) -> Counts:
    """How far each cumulative count has risen."""
    pairs = zip(msgspec.structs.astuple(total), msgspec.structs.astuple(before), strict=True)
    return Counts(*(None if now is None else max(now - (then or 0), 0) for now, then in pairs))
