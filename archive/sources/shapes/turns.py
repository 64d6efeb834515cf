"""What the three shapes share: who spoke, a tool's result, and token lanes."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ....schemas import records as r
from .. import common
from ..common import as_count, as_text

_AUTHORS: dict[str, r.Author] = {
    "user": "human",
    "assistant": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
}


def author_of(role: Any) -> r.Author:
    """Return who writes in a role. Any other role, such as "system", is the harness's."""
    return _AUTHORS.get(as_text(role), "injected")


def call_key(scope: str, call_id: Any) -> str:
    """Return the key that ties a call to its result."""
    return r.scoped(scope, as_text(call_id)) if scope else as_text(call_id)


def pair_calls(message: r.Message, open_calls: dict[str, str]) -> None:
    """Key each call by its message, and each result by the latest call with its id.

    This is for tools whose call ids repeat, as "Shell:0" does. The blocks come with the bare ids as
    their keys. Keep `open_calls` in the parser's state.
    """
    for block in message.blocks:
        if isinstance(block, r.ToolCall):
            open_calls.pop(block.key, None)  # So that `trim` counts it as recent.
            open_calls[block.key] = message.key
        if isinstance(block, r.ToolCall | r.ToolResult):
            block.key = r.scoped(open_calls.get(block.key, message.key), block.key)
    common.trim(open_calls, most=512)


def result(key: str, content: list[r.Block], is_error: bool | None = None) -> list[r.Block]:
    """Make a ToolResult of the content's text, followed by the content's attachments."""
    text = "\n".join(block.text for block in content if isinstance(block, r.Text | r.Context))
    attachments = [block for block in content if isinstance(block, r.Attachment)]
    return [r.ToolResult(key, text, is_error), *attachments]


def results_in(blocks: list[r.Block]) -> list[r.ToolResult]:
    """Return the results among the blocks, so that a parser can add what its tool says of their outcome."""
    return [block for block in blocks if isinstance(block, r.ToolResult)]


def set_exit_code(result: r.ToolResult, code: Any) -> None:
    """Set a command's exit code, if `code` is one. Any but 0 is an error, though many tools call it a success."""
    if type(code) is int and abs(code) < 1 << 32:
        result.exit_code = code
        result.is_error = bool(result.is_error or code)


def unknown_block(kind: Any, block: Any) -> r.Context:
    """Keep a block of a type that we have not met searchable, as JSON."""
    return r.Context(as_text(block), common.as_name(kind))


def rows(message: r.Message) -> Iterator[r.Item]:
    """Yield a message under its true author. The last row has the message's key.

    Results that were sent in the user's role become a message of the tool's. A prompt that holds
    only context is the harness's. A message with no blocks is only a step in the parent chain.
    """
    if not message.blocks:
        yield r.Link(message.session, message.key, message.parent, message.at)
        return
    if message.author != "assistant":
        results, others = _results_and_others(message.blocks)
        if results and not others:
            yield replace(message, author="tool", glued=True)
            return
        if results:
            key = f"{message.key}/results"
            yield replace(message, key=key, author="tool", blocks=results, glued=True)
            message = replace(message, blocks=others, parent=key)
    if message.author == "human" and not common.has_own_words(message.blocks):
        message = replace(message, author="injected")
    if message.author == "injected":
        message = replace(message, blocks=common.as_injected(message.blocks), glued=True)
    yield message


def _results_and_others(blocks: list[r.Block]) -> tuple[list[r.Block], list[r.Block]]:
    """Set the results apart from the other blocks. An attachment right after a result belongs to it."""
    results: list[r.Block] = []
    others: list[r.Block] = []
    current = others
    for block in blocks:
        if isinstance(block, r.ToolResult):
            current = results
        elif not isinstance(block, r.Attachment):
            current = others
        current.append(block)
    return results, others


def usage(
    message: r.Message | r.Link,
    *,
    input: Any,
    output: Any,
    cache_read: Any = 0,
    cache_write: Any = 0,
    cache_write_1h: Any = 0,
    reasoning: Any = None,
    input_includes_cache: bool = False,
    **fields: Any,
) -> list[r.Usage]:
    """Return the usage of the request that gave this message, or nothing if it has no tokens and no cost.

    The counts may be anything that the file had. `output` includes `reasoning`. `fields` sets any other
    field of the Usage, such as `provider`, `reported_cost`, `key`, or `anchor=None` for a total.
    """
    model = message.model if isinstance(message, r.Message) else None
    used = r.Usage(message.session, message.key, message.key, model, message.at)
    used.cache_read = as_count(cache_read)
    used.cache_write = as_count(cache_write)
    used.cache_write_1h = min(as_count(cache_write_1h), used.cache_write)
    used.input = as_count(input)
    if input_includes_cache:
        used.input = max(used.input - used.cache_read - used.cache_write, 0)
    used.output = as_count(output)
    used.reasoning = None if reasoning is None else as_count(reasoning)
    used = replace(used, **fields)
    has_tokens = used.input or used.cache_read or used.cache_write or used.output
    return [used] if has_tokens or used.reported_cost else []


def counted_elsewhere(session: str, key: str, at: int | None) -> r.Usage:
    """Cancel the total with this key, because one of `session`'s, from the later time `at`, includes it."""
    return r.Usage(session, key, anchor=None, model=None, at=at, final=False, revision=1)


def tier(name: Any) -> str | None:
    """Return a service tier as `Usage.tier` wants it: None for the standard one."""
    lowered = as_text(name).lower()
    return None if lowered in ("", "standard", "default", "auto", "on_demand") else lowered
