"""Markdown tables whose cells hold bars, as in `a || b` or $P(A|B)$.

Markdown splits a row at every bar and drops the cells that are then too many, so their text would be lost.
"""

import re

from markdown_it.rules_block import StateBlock, table

from .formulas import CODE_SPAN, FORMULA

_RULER = re.compile(r"[ \t|:]*-[ \t|:-]*")
_BAR = re.compile(r"(?<!\\)\|")
_HIDDEN_BAR = "\0"  # The parser has replaced every NUL of the text itself.


def table_with_bars(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Parse a table. In a row with too many cells, the bars inside code and formulas divide none."""
    if first + 1 >= end or not _RULER.fullmatch(state.src, *_span(state, first + 1)):
        return False
    source = state.src
    first_token = len(state.tokens)
    state.src = _with_bars_hidden(state, first, end)
    try:
        return table(state, first, end, silent)
    finally:
        state.src = source
        for token in state.tokens[first_token:]:
            token.content = token.content.replace(_HIDDEN_BAR, "|")


def _span(state: StateBlock, line: int) -> tuple[int, int]:
    return state.bMarks[line] + state.tShift[line], state.eMarks[line]


def _with_bars_hidden(state: StateBlock, first: int, end: int) -> str:
    """Return a text of the same length as the source, so that the parser's offsets hold."""
    ruler_start, ruler_end = _span(state, first + 1)
    columns = _cell_count(state.src[ruler_start:ruler_end])
    pieces = []
    position = 0
    for line in range(first, end):
        if state.isEmpty(line):
            break
        start, stop = _span(state, line)
        row = state.src[start:stop]
        for pattern in (CODE_SPAN, FORMULA):
            if _cell_count(row) > columns:
                row = pattern.sub(lambda found: _BAR.sub(_HIDDEN_BAR, found[0]), row)
        pieces += [state.src[position:start], row]
        position = stop
    return "".join(pieces) + state.src[position:]


def _cell_count(row: str) -> int:
    return len(_BAR.split(row.strip().removeprefix("|").removesuffix("|")))
