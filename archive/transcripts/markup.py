"""Transcript text as HTML that cannot act: no script, no style, and nothing that a browser would fetch.

Each function takes bounded time. Text that is too long or too slow to dress up comes back whole, but plain.
"""

import json
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from html import escape
from itertools import groupby
from operator import itemgetter
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name

from ..texts import inert

MOST_MARKDOWN = 100_000
MOST_HIGHLIGHTED = 40_000
MOST_COMPARED_LINES = 400
_MOST_IN_ATTRIBUTES = 500_000
_LONGEST_SHORT_ARGUMENT = 160
_CPU_SECONDS = 0.25
# One regular expression cannot be interrupted, and lexers backtrack on long lines and on long runs of space.
_HARD_TO_LEX = re.compile(r"^.{500}|\s{160}", re.MULTILINE)
_FORMULA = re.compile(r"\\\(.{1,2000}?\\\)|\\\[\s.{1,2000}?\\\]|\$\$.{1,2000}?\$\$", re.DOTALL)
# Each line is the name of a lexer, and then the other names that it is used for.
_LEXERS = {
    name: names.split()[0]
    for names in (
        "bash sh shell zsh",
        "python py pyi python3",
        "javascript js mjs cjs jsx",
        "typescript ts tsx mts",
        "json jsonl jsonc",
        "yaml yml",
        "toml",
        "ini cfg",
        "sql postgresql sqlite",
        "rust rs",
        "go golang",
        "css",
        "html htm vue svelte",
        "xml svg",
        "ruby rb",
        "php",
        "lua",
        "swift",
        "kotlin kt",
        "terraform tf hcl",
        "r",
        "powershell ps1 pwsh",
        "docker dockerfile",
        "elixir ex exs",
        "haskell hs",
        "zig",
        "graphql",
        # Their own lexers backtrack badly on what looks like the start of a function, and Dart's reads them well.
        "dart c h cpp c++ cc hpp java cs csharp c# objc scala",
    )
    for name in names.split()
}
_TOKEN_CLASSES = (
    (token.Comment, "c"),
    (token.String, "s"),
    (token.Number, "n"),
    (token.Keyword.Constant, "n"),
    (token.Keyword, "k"),
    (token.Operator.Word, "k"),
    (token.Name.Function, "f"),
    (token.Name.Class, "f"),
    (token.Name.Decorator, "f"),
    (token.Name.Builtin, "b"),
    (token.Name.Tag, "b"),
    (token.Name.Attribute, "f"),
)
_EDIT_FIELDS = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old_str", "new_str"),
)
_CLEANER = nh3.Cleaner(
    tags={
        *("h1", "h2", "h3", "h4", "h5", "h6", "p", "blockquote", "pre", "hr", "br"),
        *("a", "code", "del", "em", "ins", "s", "span", "strong"),
        *("ol", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"),
    },
    attributes={"*": {"class"}, "a": {"href", "title"}, "ol": {"start"}},
    url_schemes={"http", "https", "mailto"},
)


def plain(text: str) -> str:
    return f'<pre class="code">{escape(inert(text))}</pre>'


def markdown(text: str) -> str:
    """Render Markdown. HTML in the text is shown as it was typed, and an image becomes a link."""
    if len(text) > MOST_MARKDOWN:
        return plain(text)
    parser = _parser()
    state = {"deadline": time.thread_time() + _CPU_SECONDS}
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
    parser.block.ruler.before("table", "deadline", _check_deadline)
    parser.inline.ruler.before("text", "deadline", _check_deadline)
    parser.inline.ruler.before("escape", "formula", _formula)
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


def _formula(state: Any, silent: bool) -> bool:
    """Keep LaTeX as it was written. Markdown would eat its backslashes and take its stars for emphasis."""
    found = _FORMULA.match(state.src, state.pos, state.posMax)
    if found:
        if not silent:
            state.push("code_inline", "code", 0).content = found[0]
        state.pos = found.end()
    return bool(found)


def _fence(_: Any, tokens: Sequence[Token], at: int, options: Any, state: dict[str, Any]) -> str:
    language = tokens[at].info.partition(" ")[0] if time.thread_time() < state["deadline"] else None
    return code(tokens[at].content.removesuffix("\n"), language)


def _image(renderer: Any, tokens: Sequence[Token], at: int, options: Any, state: Any) -> str:
    opening = _anchor(str(tokens[at].attrs["src"]))
    return f"{opening}[image: {escape(tokens[at].content) or 'not loaded'}]</a>"


def _link(_: Any, tokens: Sequence[Token], at: int, options: Any, state: Any) -> str:
    return _anchor(str(tokens[at].attrs["href"]))


def _anchor(address: str) -> str:
    """Open a link. A relative address names a file on the author's machine, so it leads nowhere."""
    target = f' href="{escape(address)}"' if re.match("(?i)https?://|mailto:", address) else ""
    return f'<a{target} title="{escape(address)}">'


def _cell(_: Any, tokens: Sequence[Token], at: int, options: Any, state: Any) -> str:
    side = str(tokens[at].attrs.get("style", "")).partition(":")[2]
    return f'<{tokens[at].tag} class="{side}">' if side else f"<{tokens[at].tag}>"


def code(text: str, language: str | None = None) -> str:
    """Highlight code. `language` is a language's name, or the path of a file in that language."""
    name = re.split(r"[./\\]", (language or "")[-200:].lower())[-1]
    if name in ("diff", "patch"):
        return patch(text)
    if name not in _LEXERS or len(text) > MOST_HIGHLIGHTED:
        return plain(text)
    shown = inert(text)
    if _HARD_TO_LEX.search(shown):
        return plain(text)
    deadline = time.thread_time() + _CPU_SECONDS
    parts = []
    for kind, piece in _lexer(_LEXERS[name]).get_tokens(shown):
        if time.thread_time() > deadline:
            return plain(text)
        parts.append((_token_class(kind), piece))
    spans = []
    for style, run in groupby(parts, itemgetter(0)):
        words = escape("".join(piece for _, piece in run))
        spans.append(f'<span class="t{style}">{words}</span>' if style else words)
    return f'<pre class="code">{"".join(spans)}</pre>'


@cache
def _lexer(name: str) -> Lexer:
    return get_lexer_by_name(name, stripnl=False, ensurenl=False, startinline=True)


@cache
def _token_class(kind: Any) -> str:
    return next((style for family, style in _TOKEN_CLASSES if kind in family), "")


def diff(old: str, new: str, *, compare: bool = True) -> str:
    """Show what an edit changed, line by line. Without `compare`, every old line goes and every new one comes."""
    before = inert(old).splitlines()
    after = inert(new).splitlines()
    # Comparing takes worse than quadratic time.
    if not compare or max(len(before), len(after)) > MOST_COMPARED_LINES:
        return _lines(_marked("-", before) + _marked("+", after))
    lines: list[str] = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            lines += _marked(" ", before[old_start:old_end])
        else:
            lines += _marked("-", before[old_start:old_end])
            lines += _marked("+", after[new_start:new_end])
    return _lines(lines)


def _marked(mark: str, lines: list[str]) -> list[str]:
    return [mark + line for line in lines]


def patch(text: str) -> str:
    """Show a unified diff, or a patch in Codex's format."""
    return _lines(inert(text).splitlines(), headings=("@@", "*** ", "+++ ", "--- ", "diff "))


def _lines(lines: Iterable[str], headings: tuple[str, ...] = ()) -> str:
    def tags(line: str) -> tuple[str, str]:
        if line.startswith(headings):
            return 'span class="hunk"', "span"
        return {"+": ("ins", "ins"), "-": ("del", "del")}.get(line[:1], ("span", "span"))

    runs = []
    for (opening, closing), run in groupby(lines, tags):
        text = escape("\n".join(run))
        runs.append(f"<{opening}>{text}\n</{closing}>")
    return f'<pre class="code diff">{"".join(runs)}</pre>'


def tool_input(value: Any, path: str | None = None) -> str:
    """Show a tool call's arguments: edits as diffs, commands and files as code, and the rest by name."""
    return "".join(_arguments(value, path))


def _arguments(value: Any, path: str | None) -> Iterator[str]:
    if not isinstance(value, dict):
        if value is not None:
            yield _value(value, None)
        return
    deadline = time.thread_time() + _CPU_SECONDS
    rest = dict(value)
    edits = _take_edits(rest)
    for name, argument in rest.items():
        label = f'<span class="name">{escape(inert(str(name)))}</span>'
        language = _language_of(name, path)
        text = argument if isinstance(argument, str) else json.dumps(argument, ensure_ascii=False)
        if language or len(text) > _LONGEST_SHORT_ARGUMENT or "\n" in text:
            shown = _value(argument, language) if time.thread_time() < deadline else plain(text)
            yield f'<div class="argument">{label}{shown}</div>'
        else:
            yield f'<div class="argument short">{label}<code>{escape(inert(text))}</code></div>'
    for edit in edits:
        old_field, new_field = _edit_fields(edit)
        yield diff(edit[old_field], edit[new_field], compare=time.thread_time() < deadline)


def _language_of(argument: str, path: str | None) -> str | None:
    if argument in ("command", "cmd"):
        return "bash"
    return path if argument in ("content", "file_text") else None


def _take_edits(arguments: dict[str, Any]) -> list[Any]:
    """Remove the edits from a call's arguments, and return them."""
    edits = []
    listed = arguments.get("edits")
    if isinstance(listed, list) and all(map(_edit_fields, listed)):
        edits += arguments.pop("edits")
    names = _edit_fields(arguments)
    if names:
        edits.append({name: arguments.pop(name) for name in names})
    return edits


def _edit_fields(value: Any) -> tuple[str, ...]:
    """Return the names of the old and the new text, if this is an edit."""
    if isinstance(value, dict):
        for pair in _EDIT_FIELDS:
            if all(isinstance(value.get(name), str) for name in pair):
                return pair
    return ()


def _value(value: Any, language: str | None) -> str:
    if not isinstance(value, str):
        return code(json.dumps(value, indent=2, ensure_ascii=False), "json")
    return patch(value) if value.startswith(("*** Begin Patch", "diff --git ")) else code(value, language)


def highlight_css() -> str:
    """Return the colours for `code`, `diff` and `tool_input`. They follow the page's `color-scheme`."""
    return """\
.code { white-space: pre-wrap; overflow-wrap: anywhere; tab-size: 4; }
.code .tk { color: light-dark(#a03a7c, #e79ac8); }
.code .ts { color: light-dark(#2c7a45, #9bd0a0); }
.code .tn { color: light-dark(#a85412, #eab27c); }
.code .tf { color: light-dark(#2a5fb4, #8db8f5); }
.code .tb { color: light-dark(#0d747c, #7ccfd0); }
.code .tc { color: light-dark(#74716a, #94948f); font-style: italic; }
.diff > * { display: block; text-decoration: none; }
.diff ins { background: light-dark(#e0f3e3, #17301f); color: light-dark(#14532a, #b1e3b9); }
.diff del { background: light-dark(#fbe6e3, #3a1d1c); color: light-dark(#8a2018, #f3b6ae); }
.diff .hunk { color: light-dark(#74716a, #94948f); }
.argument .name { color: light-dark(#74716a, #94948f); margin-right: 1em; }
th.right, td.right { text-align: right; }
th.center, td.center { text-align: center; }
"""
