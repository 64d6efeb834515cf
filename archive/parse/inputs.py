"""A tool call's input as short JSON, for SQL. The call's message has all of it."""

from typing import Any

import msgspec

from ...schemas.records import ToolCall

_LONGEST_WHOLE = 120  # Characters, on one line. Patterns, queries and addresses fit, and the text of files does not.
_KEPT_OF_LONGER = 24
_MOST_ITEMS = 5
# These stand for the call's `command` and `path`, and the `tool_calls` view puts those back. JSON has no bare control
# characters, so nothing else looks like them.
_COMMAND = msgspec.Raw(b"\x01")
_PATH = msgspec.Raw(b"\x02")
_encode = msgspec.json.Encoder().encode


def short_json(call: ToolCall) -> str | None:
    if type(call.input) is not dict:
        return None if call.input is None else _encode(_shortened(call.input)).decode()
    fields: dict[str, Any] = {}
    for name, value in call.input.items():
        if value is None:
            fields[name] = None
        elif value == call.command:
            fields[name] = _COMMAND
        elif value == call.path:
            fields[name] = _PATH
        else:
            fields[name] = _shortened(value)
    return _encode(fields).decode()


def _shortened(value: Any) -> Any:
    if type(value) is str:
        if len(value) <= _LONGEST_WHOLE and "\n" not in value:
            return value
        # Only whole words are kept, since masking would not know half of a secret.
        start, _, _ = value[:_KEPT_OF_LONGER].rpartition(" ")
        return f"{start}…"
    if type(value) is dict:
        return {name: _shortened(item) for name, item in value.items()}
    if type(value) is list:
        items = [_shortened(item) for item in value[:_MOST_ITEMS]]
        return items if len(value) <= _MOST_ITEMS else [*items, "…"]
    return value
