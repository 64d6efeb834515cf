"""LaTeX in Markdown: where a formula starts and ends, and its MathML."""

import re
import time
from collections.abc import Sequence
from html import escape, unescape
from typing import Any
from xml.etree.ElementTree import tostring

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

TAGS = (
    *("math", "mrow", "mi", "mn", "mo", "ms", "mtext", "mspace", "mstyle", "mpadded", "mphantom", "menclose"),
    *("mfrac", "msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover"),
    *("mmultiscripts", "mprescripts", "mtable", "mtr", "mtd"),
)
ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "notation", "linethickness", "columnspan"),
    *("form", "stretchy", "symmetric", "largeop", "movablelimits", "accent", "accentunder"),
    *("lspace", "rspace", "minsize", "maxsize", "width", "columnalign"),
}
_MOST_LINES = 80

# As in Pandoc, a lone dollar sign must hug its formula. Unlike there, `$A/$B` and `${a}${b}` are no formulas.
FORMULA = re.compile(
    r"\$\$(?P<dollars>[^`]{1,4000}?)\$\$"
    r"|\\\[(?P<brackets>(?=\s|[^\]]{0,200}?[=^\\](?!\]))[^`]{1,4000}?)\\\]"
    r"|\\\((?P<parentheses>[^`]{1,2000}?)\\\)"
    r"|(?<![A-Za-z0-9$])\$(?P<dollar>[^\s$`](?:[^$`\n]{0,500}?[^\s$`\\])?)\$(?![A-Za-z0-9_{($])"
    r"|(?<![A-Za-z0-9$])\$ (?P<spaced>(?=[^$]{0,200}\\)[^$`\n]{1,500}?) \$(?![A-Za-z0-9_{($])"
)
_ON_ITS_OWN_LINE = ("dollars", "brackets")
_WORD = re.compile(r"\s[A-Za-z]{3}|^[\d.,]+[kKM]?\W*\s[A-Za-z]{2}")
CODE_SPAN = re.compile(r"`[^`]*`")
_OPENING = re.compile(r"\$\$|\\\[(?!\S)")
_CLOSINGS = {"$$": "$$", "\\[": "\\]"}
_DEFINITION = re.compile(r"\\(?:def|let|(?:re)?new(?:command|environment)|DeclareMathOperator)\b")
_ALIGNED = re.compile(r"(\\begin|\\end)\{(?:aligned|align|split)\*?\}")
_WRAPPER = re.compile(r"\\(?:begin|end)\{(?:equation|gather|gathered)\*?\}")
_ESCAPED_SIGN = re.compile(r"\\([%$&#_{}])")


def plugin(parser: MarkdownIt) -> None:
    """Teach a parser to typeset formulas, before Markdown can take their signs for its own."""
    interrupts = ["paragraph", "reference", "blockquote"]
    parser.block.ruler.before("lheading", "formula_lines", _formula_lines, {"alt": interrupts})
    parser.inline.ruler.before("escape", "formula", _formula)
    parser.add_render_rule("formula", _render)


def _formula_lines(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Make one paragraph of a formula that spans lines, so that no line of it starts a list or a heading."""
    last = _closing_line(state, first, end)
    if last is None:
        return False
    if not silent:
        state.push("paragraph_open", "p", 1)
        inline = state.push("inline", "", 0)
        inline.content = "\n".join(_line(state, number) for number in range(first, last + 1))
        inline.children = []
        state.push("paragraph_close", "p", -1)
        state.line = last + 1
    return True


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]


def _closing_line(state: StateBlock, first: int, end: int) -> int | None:
    """Find the line that closes a formula which the line `first` leaves open."""
    line = _line(state, first)
    if not _OPENING.search(line):
        return None
    opening = _OPENING.search(FORMULA.sub("", CODE_SPAN.sub("", line)))
    if not opening:
        return None
    for number in range(first + 1, min(end, first + _MOST_LINES)):
        following = _line(state, number)
        if _CLOSINGS[opening[0]] in following:
            return number
        # In a sentence, `$$` may well be the shell's, so such a formula must end with its paragraph.
        if "`" in following or (not following and not line.startswith(opening[0])):
            break
    return None


def _formula(state: StateInline, silent: bool) -> bool:
    found = FORMULA.match(state.src, state.pos, state.posMax)
    if not found or not found.lastgroup:
        return False
    latex = found[found.lastgroup]
    if found.lastgroup == "dollar" and "\\" not in latex and _WORD.search(latex):
        return False  # It is the text between two prices.
    if not silent:
        token = state.push("formula", "math", 0)
        token.content = found[0]
        token.meta = {"latex": latex, "is_block": found.lastgroup in _ON_ITS_OWN_LINE}
    state.pos = found.end()
    return True


def _render(_: Any, tokens: Sequence[Token], at: int, options: Any, state: dict[str, Any]) -> str:
    """Typeset a formula. One that cannot be is shown as it was written."""
    token = tokens[at]
    mathml = _mathml(**token.meta) if time.thread_time() < state["deadline"] else None
    return mathml or f"<code>{escape(token.content)}</code>"


def _mathml(latex: str, is_block: bool) -> str | None:
    from latex2mathml.converter import convert_to_element  # It reads a large table of symbols.

    if _DEFINITION.search(latex):  # Macros can expand without bound.
        return None
    try:
        formula = convert_to_element(_with_rows(latex), display="block" if is_block else "inline")
    except Exception:  # The converter's errors have no common class.
        return None
    for element in formula.iter():
        # The converter writes symbols as entities, and copies the rest unescaped.
        element.text = _ESCAPED_SIGN.sub(r"\1", unescape(element.text or ""))
        if element.tag == "mi" and element.text.startswith("\\") and len(element.text) > 1:
            return None  # It does not know this command.
    return tostring(formula, encoding="unicode")


def _with_rows(latex: str) -> str:
    """Put a formula of several lines in a table, as browsers break lines nowhere else."""
    latex = _WRAPPER.sub("", _ALIGNED.sub(r"\1{align*}", latex))
    if r"\\" in latex and r"\begin" not in latex:
        return rf"\begin{{matrix}}{latex}\end{{matrix}}"
    return latex
