"""The cells under a heading, in a table that is drawn with borders, laid out with spaces or written in HTML."""

import re
from collections.abc import Iterator
from itertools import islice

_CELL_BORDERS = ("|", "│", "\t", ",", ";")
_MOST_ROWS = 200
_SPACED_HEADING = re.compile(r" *[A-Z][\w -]* {2,}[A-Z][\w -]*\r?")
_HTML_ROW = re.compile(r"(?s)<tr\b.{0,2000}?</tr>")
_HTML_CELL = re.compile(r"<td\b[^>]*>(?:<code>)?(?P<value>[^<]*)")
_LONGEST_HEADING = 300
_LONGEST_ROW = 2000
_HEADING_CELL = re.compile(r"""[\w *`"/()-]{0,40}\r?""")
_RULE = re.compile(r"[-+=─┼├┤ :\r]+")


def cells_under(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield where each cell starts and ends, if the word from `start` to `end` heads a column."""
    if text.startswith("</th>", end):
        return _in_html(text, start, end)
    following = re.sub(r"^ ?\([\w ]+\)", "", text[end : end + 40]).lstrip(' *`"')[:1]
    is_bordered = following in (*_CELL_BORDERS, "\n", "\r")
    is_spaced = text[start - 2 : start] == "  " and text[start].isupper()
    if not is_bordered and not is_spaced:
        return iter(())
    line_start = text.rfind("\n", max(start - _LONGEST_HEADING, 0), start) + 1
    line_end = text.find("\n", end, end + _LONGEST_HEADING)
    if line_end < 0 or start - line_start > _LONGEST_HEADING:
        return iter(())
    heading = text[line_start:line_end]
    border = next((border for border in _CELL_BORDERS if border in heading), None)
    if is_bordered and border and all(_HEADING_CELL.fullmatch(cell.strip()) for cell in heading.split(border)):
        column = text.count(border, line_start, start)
        return _between_borders(text, line_end, border, column, heading.count(border) + 1)
    if is_spaced and _SPACED_HEADING.fullmatch(heading):
        column = len(re.findall(r"\S {2,}", text[line_start:start]))
        return _between_spaces(text, line_end, column, len(re.split(r" {2,}", heading.strip())))
    return iter(())


def _rows(text: str, heading_end: int) -> Iterator[tuple[int, str]]:
    """Yield each line after the heading, with the place at which it starts."""
    start = heading_end + 1
    for _ in range(_MOST_ROWS):
        end = text.find("\n", start, start + _LONGEST_ROW)
        yield start, text[start : end if end >= 0 else start + _LONGEST_ROW]
        if end < 0:
            return
        start = end + 1


def _between_borders(text: str, heading_end: int, border: str, column: int, width: int) -> Iterator[tuple[int, int]]:
    for row_start, row in _rows(text, heading_end):
        cells = row.split(border)
        if len(cells) == width:
            value = cells[column].strip(" \r`*\"'")
            start = row_start + sum(len(cell) + 1 for cell in cells[:column]) + cells[column].find(value)
            yield start, start + len(value)
        elif not _RULE.fullmatch(row):
            return


def _between_spaces(text: str, heading_end: int, column: int, width: int) -> Iterator[tuple[int, int]]:
    for row_start, row in _rows(text, heading_end):
        cells = list(re.finditer(r"\S+(?: \S+)*", row))
        if len(cells) != width:
            return
        yield row_start + cells[column].start(), row_start + cells[column].end()


def _in_html(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    row_start = text.rfind("<tr", max(start - _LONGEST_ROW, 0), start)
    if row_start < 0:
        return
    column = text.count("</th>", row_start, start)
    limit = end + 10 * _LONGEST_ROW
    table_end = text.find("</table>", end, limit)
    for row in _HTML_ROW.finditer(text, end, table_end if table_end >= 0 else limit):
        for cell in islice(_HTML_CELL.finditer(text, *row.span()), column, column + 1):
            yield cell.span("value")
