"""Gemini's shape: a message is a list of parts, each known by the field that it has."""

from typing import Any

from ....schemas import records as r
from ...texts import strings_in
from .. import common
from ..common import as_count, as_dict, as_name, as_text, prose
from . import turns

Part = dict[str, Any]


def parts_of(content: Any) -> list[Part]:
    """Return content as a list of parts. It may be a string, a part, or a list of either."""
    listed = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else as_dict(part) for part in listed]


def blocks(content: Any, scope: str = "") -> list[r.Block]:
    """Read a message's `parts`. A call that has no id is known by its name."""
    found: list[r.Block] = []
    for part in parts_of(content):
        call = as_dict(part.get("functionCall"))
        response = as_dict(part.get("functionResponse"))
        if call:
            key = turns.call_key(scope, call.get("id") or call.get("name"))
            found.append(common.tool_call(key, call.get("name"), call.get("args")))
        elif response:
            found += _result(response, scope)
        else:
            found += said(part)
    return found


def said(part: Part) -> list[r.Block]:
    """Read a part's prose, thought or file. A call or a result gives nothing."""
    file = as_dict(part.get("inlineData") or part.get("fileData"))
    if file:
        return [attachment(file, as_name(file.get("fileUri")))]
    text = as_text(part.get("text"))
    return [r.Thinking(text)] if part.get("thought") and text else prose(text)


def attachment(file: Part, name: str | None) -> r.Attachment:
    return r.Attachment(name, as_name(file.get("mimeType")), data=as_name(file.get("data")))


def _result(response: Part, scope: str) -> list[r.Block]:
    key = turns.call_key(scope, response.get("id") or response.get("name"))
    outcome = response.get("response")
    content = prose("\n".join(strings_in(outcome))) + blocks(response.get("parts"), scope)
    return turns.result(key, content, True if as_dict(outcome).get("error") else None)


def usage(counts: Any, message: r.Message | r.Link, **fields: Any) -> list[r.Usage]:
    """Read a reply's `usageMetadata`, whose prompt count includes what was cached.

    Google counts thoughts apart from the candidates. Tools that put another provider's counts into this
    shape count them within, which shows in the total.
    """
    counts = as_dict(counts)
    prompt = as_count(counts.get("promptTokenCount")) + as_count(counts.get("toolUsePromptTokenCount"))
    output = as_count(counts.get("candidatesTokenCount"))
    thoughts = counts.get("thoughtsTokenCount")
    if as_count(counts.get("totalTokenCount")) == prompt + output:
        thoughts = None if thoughts is None else min(as_count(thoughts), output)
    else:
        output += as_count(thoughts)
    return turns.usage(
        message,
        input=prompt,
        output=output,
        cache_read=counts.get("cachedContentTokenCount"),
        reasoning=thoughts,
        input_includes_cache=True,
        **fields,
    )
