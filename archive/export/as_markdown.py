"""Sessions as Markdown. What was written keeps its formatting, but cannot bring in HTML or load an image."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache

from markdown_it import MarkdownIt

from ...schemas.results import TranscriptBlock
from ..texts import inert
from ..transcripts.markup import MOST_MARKDOWN
from .selection import Selection, label, left_out_sentence, outcome, session_details, with_headings

_SPECIAL = re.compile(r"[\\`*\[\]<>&|~#!$]|(?<![^\W_])_|_(?![^\W_])")
# A code span or an escape, which stay as they are; or, in group 2, the start of a tag or an image.
_ACTIVE = re.compile(r"(?<!`)(`{1,3})(?!`)[^\n]{1,500}?(?<!`)\1(?!`)|\\.|(<(?=[A-Za-z/!?])|(?<=!)\[)")
_SCRIPT_LINK = re.compile(r"(?i)\s*(javascript|vbscript|data):")
_NEXT_HEADING = "\n\n# End"


def document(selections: Iterable[Selection]) -> Iterator[str]:
    for number, (session, messages, left_out) in enumerate(selections):
        if number:
            yield "\n---\n\n"
        yield f"# {_inline(session.title or '(untitled)')}\n\n{_inline(session_details(session))}\n"
        if left_out:
            yield f"\n*{left_out_sentence(left_out)}*\n"
        for heading, message in with_headings(messages):
            if heading:
                yield f"\n## {heading.speaker}\n"
            if heading and heading.details:
                yield f"\n*{_inline(heading.details)}*\n"
            for block in message.blocks:
                yield f"\n{_block(block, message.author)}\n"


def _block(block: TranscriptBlock, author: str) -> str:
    if block.kind == "tool_call":
        return _call(block)
    text = inert(block.text or "").strip("\n")
    if block.kind == "text":
        return _prose(text) if author in ("human", "assistant") else fenced(text)
    heading = f"*{_inline(label(block))}*"
    return f"{heading}\n\n{fenced(text)}" if text else heading


def _call(call: TranscriptBlock) -> str:
    heading = f"**{_inline(call.name or 'Tool')}**"
    if outcome(call):
        heading += f" ({outcome(call)})"
    if call.command:
        body = fenced(call.command, "sh")
    elif isinstance(call.input, str):
        body = fenced(call.input)
    else:
        body = fenced(json.dumps(call.input, indent=2, ensure_ascii=False), "json")
    return f"{heading}\n\n{body}"


def _inline(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(inert(text).split()))


def fenced(text: str, language: str = "") -> str:
    """Put text in a code block that nothing in the text can close."""
    text = inert(text)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


class _Permissive(MarkdownIt):
    """Reads as the most trusting viewer would."""

    def validateLink(self, url: str) -> bool:
        return True


@cache
def _parser(*, html: bool) -> MarkdownIt:
    parser = _Permissive("commonmark", {"html": html}).enable("table")
    return parser if html else parser.disable("inline")


def _prose(text: str) -> str:
    """Tags and images are escaped outside code. Text that a viewer could still act on is fenced whole."""
    if not re.search(r"[<\[]|```|~~~", text):
        return text
    if len(text) > MOST_MARKDOWN:
        return fenced(text)
    escaped = _escape_outside_code(text)
    return escaped if _is_harmless(escaped) else fenced(text)


def _escape_outside_code(text: str) -> str:
    code_lines: set[int] = set()
    for token in _parser(html=False).parse(text):
        if token.type in ("fence", "code_block") and token.map:
            code_lines.update(range(*token.map))
    lines = enumerate(text.split("\n"))
    return "\n".join(line if number in code_lines else _ACTIVE.sub(_escape, line) for number, line in lines)


def _escape(found: re.Match[str]) -> str:
    return f"\\{found[0]}" if found[2] else found[0]


def _is_harmless(text: str) -> bool:
    """Tell whether a viewer would run nothing, fetch nothing, and leave the next message as it is."""
    state: dict[str, object] = {}
    tokens = _parser(html=True).parse(text + _NEXT_HEADING, state)
    # A link's definition would reach into other messages, and an open fence would swallow them.
    if state.get("references") or tokens[-1].type != "heading_close":
        return False
    for parent in tokens:
        for token in (parent, *(parent.children or ())):
            address = str(token.attrs.get("href", ""))
            if token.type in ("html_block", "html_inline", "image") or _SCRIPT_LINK.match(address):
                return False
    return True
