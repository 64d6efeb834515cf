"""Transcript text as HTML that cannot act: no script, no style, and nothing that a browser would fetch.

Each function takes bounded time. Text that is too long or too slow to format comes back whole, but plain.
"""

import re
import time
from collections.abc import Sequence
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token

from ..texts import inert
from . import formulas
from .highlighting import code as code
from .highlighting import new_deadline
from .highlighting import plain as plain
from .tables import table_with_bars
from .tool_inputs import tool_input as tool_input

MOST_MARKDOWN = 100_000
CITATION_TITLE = "citation"  # A link with this title is drawn as a citation's marker.
_MOST_IN_ATTRIBUTES = 500_000
_CLEANER = nh3.Cleaner(
    tags={
        *("h1", "h2", "h3", "h4", "h5", "h6", "p", "blockquote", "pre", "hr", "br"),
        *("a", "code", "del", "em", "ins", "s", "span", "strong"),
        *("ol", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"),
        *formulas.TAGS,
    },
    attributes={
        "*": {"class"},
        "a": {"href", "title"},
        "ol": {"start"},
        **dict.fromkeys(formulas.TAGS, formulas.ATTRIBUTES),
    },
    url_schemes={"http", "https", "mailto"},
)


def markdown(text: str) -> str:
    """Render Markdown. HTML in the text is shown as it was typed, and an image becomes a link."""
    if len(text) > MOST_MARKDOWN:
        return plain(text)
    parser = _parser()
    state = {"deadline": new_deadline()}
    try:
        tokens = parser.parse(inert(text), state)
    except TimeoutError:
        return plain(text)
    # A link defined once can be used thousands of times.
    children = (child for parent in tokens for child in parent.children or ())
    if sum(len(str(value)) for child in children for value in child.attrs.values()) > _MOST_IN_ATTRIBUTES:
        return plain(text)
    return _CLEANER.clean(parser.renderer.render(tokens, parser.options, state))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    parser.block.ruler.at("table", table_with_bars, {"alt": ["paragraph", "reference"]})
    parser.block.ruler.before("table", "deadline", _check_deadline)
    parser.inline.ruler.before("text", "deadline", _check_deadline)
    parser.use(formulas.plugin)
    for name, rule in (
        ("fence", _fence),
        ("code_block", _fence),
        ("image", _image),
        ("link_open", _link),
        ("th_open", _cell),
        ("td_open", _cell),
    ):
        parser.add_render_rule(name, rule)
    return parser


def _check_deadline(state: Any, *_: object) -> bool:
    if time.thread_time() > state.env["deadline"]:
        raise TimeoutError
    return False


def _fence(_: Any, tokens: Sequence[Token], at: int, options: Any, state: dict[str, Any]) -> str:
    language = tokens[at].info.partition(" ")[0] if time.thread_time() < state["deadline"] else None
    return code(tokens[at].content.removesuffix("\n"), language)


def _image(renderer: Any, tokens: Sequence[Token], at: int, options: Any, state: Any) -> str:
    opening = _anchor(str(tokens[at].attrs["src"]))
    return f"{opening}[image: {escape(tokens[at].content) or 'not loaded'}]</a>"


def _link(_: Any, tokens: Sequence[Token], at: int, options: Any, state: Any) -> str:
    attributes = tokens[at].attrs
    return _anchor(str(attributes["href"]), is_citation=attributes.get("title") == CITATION_TITLE)


def _anchor(address: str, *, is_citation: bool = False) -> str:
    """Open a link. A relative address names a file on the author's machine, so it leads nowhere."""
    target = f' href="{escape(address)}"' if re.match("(?i)https?://|mailto:", address) else ""
    style = ' class="citation"' if is_citation else ""
    return f'<a{target}{style} title="{escape(address)}">'


def _cell(_: Any, tokens: Sequence[Token], at: int, options: Any, state: Any) -> str:
    side = str(tokens[at].attrs.get("style", "")).partition(":")[2]
    return f'<{tokens[at].tag} class="{side}">' if side else f"<{tokens[at].tag}>"


def highlight_css() -> str:
    """Return the styles for code, diffs, arguments and formulas. They follow the page's `color-scheme`."""
    return Path(__file__).with_suffix(".css").read_text("utf-8")
