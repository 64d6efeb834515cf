"""Sessions as Markdown. What was written keeps its formatting, but cannot bring in HTML or load an image."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache

from markdown_it import MarkdownIt

from ...schemas.results import TranscriptBlock
from ..texts import inert
from ..transcripts.markup import MOST_MARKDOWN
from .selection import Selection, label, outcome, particulars, with_headings

_SPECIAL = re.compile(r"[\\`*\[\]<>&|~#!$]|(?<![^\W_])_|_(?![^\W_])")
_ACTIVE = re.compile(r"(?<!`)(`{1,3})(?!`)[^\n]{1,500}?(?<!`)\1(?!`)|\\.|(<(?=[A-Za-z/!?])|(?<=!)\[)")
_SCRIPT_LINK = re.compile(r"(?i)\s*(javascript|vbscript|data):")
_NEXT_HEADING = "\n\n# End"


def document(selections: Iterable[Selection]) -> Iterator[str]:
    for number, (session, messages) in enumerate(selections):
        yield "\n---\n\n" if number else ""
        yield f"# {_inline(session.title or '(untitled)')}\n\n{_inline(particulars(session))}\n"
        for heading, message in with_headings(messages):
            if heading:
                yield f"\n## {heading[0]}\n" + (f"\n*{_inline(heading[1])}*\n" if heading[1] else "")
            for block in message.blocks:
                yield f"\n{_block(block, message.author)}\n"


def _block(block: TranscriptBlock, author: str) -> str:
    text = inert(block.text or "").replace("\r", "\n").strip("\n")
    if block.kind == "text":
        return _prose(text) if author in ("human", "assistant") else _fenced(text)
    if block.kind == "tool_call":
        heading = f"**{_inline(block.name or 'Tool')}**" + (f" ({outcome(block)})" if outcome(block) else "")
        if block.command:
            return f"{heading}\n\n{_fenced(block.command, 'sh')}"
        if isinstance(block.input, str):
            return f"{heading}\n\n{_fenced(block.input)}"
        return f"{heading}\n\n{_fenced(json.dumps(block.input, indent=2, ensure_ascii=False), 'json')}"
    return f"*{_inline(label(block))}*" + (f"\n\n{_fenced(text)}" if text else "")


def _inline(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(inert(text).split()))


def _fenced(text: str, language: str = "") -> str:
    text = inert(text).replace("\r", "\n")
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
        return _fenced(text)
    lines, state = text.split("\n"), dict[str, object]()
    blocks = (t.map for t in _parser(html=False).parse(text) if t.type in ("fence", "code_block") and t.map)
    code = {line for block in blocks for line in range(*block)}
    escaped = "\n".join(
        line if number in code else _ACTIVE.sub(lambda found: f"\\{found[0]}" if found[2] else found[0], line)
        for number, line in enumerate(lines)
    )
    tokens = _parser(html=True).parse(escaped + _NEXT_HEADING, state)
    acts = any(
        token.type in ("html_block", "html_inline", "image") or _SCRIPT_LINK.match(str(token.attrs.get("href", "")))
        for parent in tokens
        for token in (parent, *(parent.children or ()))
    )
    # A link's definition would reach into other messages, and an open fence would swallow them.
    return _fenced(text) if acts or state.get("references") or tokens[-1].type != "heading_close" else escaped
