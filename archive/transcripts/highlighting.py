"""Code and diffs as HTML. Text that is too long or too slow to colour comes back whole, but plain."""

import re
import time
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cache
from html import escape
from itertools import groupby
from operator import itemgetter
from typing import Any

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name

from ..texts import inert

MOST_HIGHLIGHTED = 40_000
MOST_COMPARED_LINES = 400
_CPU_SECONDS = 0.25
# One regular expression cannot be interrupted, and lexers backtrack on long lines and on long runs of space.
_HARD_TO_LEX = re.compile(r"^.{500}|\s{160}", re.MULTILINE)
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


def new_deadline() -> float:
    """Return the thread time after which one piece of text is no longer formatted."""
    return time.thread_time() + _CPU_SECONDS


def plain(text: str) -> str:
    return f'<pre class="code">{escape(inert(text))}</pre>'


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
    deadline = new_deadline()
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
