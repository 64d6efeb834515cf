"""A report as a table that fits the terminal, with a bar for each row."""

import re
import shutil
from typing import Any

from rich.cells import cell_len

from .common import dollars
from .tables import GAP, Column, print_columns
from .wording import one_line, short_id

Row = dict[str, Any]

SHORTEST_BARS = 8
LONGEST_BARS = 20
SHORTEST_LABEL = 30
LONGEST_LABEL = 60
_PIPE_WIDTH = 160
# In the order in which they are dropped from a table that is too wide.
_OPTIONAL_COLUMNS = (
    "requests",
    "unconfirmed",
    "unknown_outcome",
    "stopped",
    "timeouts",
    "no_match",
    "corrections",
    "interrupted",
    "session_count",
    "cache_write_tokens",
    "cache_read_tokens",
)
# These are not shown. They mark a row's cost as a lower bound.
_CAVEAT_COLUMNS = ("unpriced_tokens", "lower_bound_sessions", "missing_usage_sessions", "unpriced_cases")
_UNSHOWN_LABELS = ("advice", "call_id", "request_id")
_TOLD_BY_THEIR_END = ("file", "pull_request")
_EIGHTHS = " ▏▎▍▌▋▊▉"
_SPARKS = "▁▂▃▄▅▆▇█"
_HEADINGS = {
    "session_count": "sessions",
    "message_count": "messages",
    "session_id": "session",
    "logical_session_id": "session",
    "logical_title": "title",
    "message_id": "message",
    "total_tokens": "tokens",
}
_TOKEN_UNITS = {"B": 1e9, "M": 1e6, "k": 1e3}


def print_report_table(report: dict[str, Any], rows: list[Row]) -> None:
    """Print these rows of a report, and its total."""
    columns = _columns(report, rows)
    _fit(columns)
    bar_width = min(_spare_width(columns), LONGEST_BARS)
    shown = list(columns.values())
    if bar_width > 0:
        values = [row[report["headline"]] or 0 for row in rows]
        shown.append(Column("", bars(values, bar_width), footer="", style="cyan"))
    print_columns(shown)


def _columns(report: dict[str, Any], rows: list[Row]) -> dict[str, Column]:
    """Make each column by its name. Those that the total lacks are labels."""
    total = report["total"]
    hidden = set(_CAVEAT_COLUMNS)
    if "session" in report["by"]:
        hidden.add("session_count")
    if "turn" in report["by"]:
        hidden.add("prompts")
    columns = {}
    label_footer = "total"
    for name in report["columns"]:
        if name in _UNSHOWN_LABELS:
            continue
        if name not in total:
            labels = [_label(row, name) for row in rows]
            columns[name] = Column(_heading(name), labels, footer=label_footer)
            label_footer = ""
        elif name not in hidden:
            figures = [figure(row, name) for row in rows]
            columns[name] = Column(
                _heading(name),
                figures,
                is_numeric=True,
                footer=figure(total, name),
            )
    return columns


def _spare_width(columns: dict[str, Column]) -> int:
    screen = shutil.get_terminal_size((_PIPE_WIDTH, 0)).columns
    return screen - sum(column.width + GAP for column in columns.values())


def _fit(columns: dict[str, Column]) -> None:
    """Make room for the bars: first cut long labels, then drop optional columns."""
    for name, column in list(columns.items()):
        if column.is_numeric:
            continue
        width = max(column.width + _spare_width(columns) - SHORTEST_BARS, SHORTEST_LABEL)
        cut = _cut_start if name in _TOLD_BY_THEIR_END else _cut_end
        columns[name] = column._replace(cells=[cut(cell, width) for cell in column.cells])
    for name in _OPTIONAL_COLUMNS:
        if _spare_width(columns) < SHORTEST_BARS:
            columns.pop(name, None)


def bars(values: list[float], width: int, full: float | None = None) -> list[str]:
    """Draw a bar for each value. The value `full`, or else the largest, fills the width."""
    full = full or max(map(abs, values)) or 1
    drawn = []
    for value in values:
        cells, eighths = divmod(int(8 * width * min(max(value, 0) / full, 1)), 8)
        drawn.append(("█" * cells + _EIGHTHS[eighths]).rstrip())
    return drawn


def sparkline(values: list[float]) -> str:
    largest = max(values, default=0) or 1
    return "".join(_SPARKS[round(max(value, 0) / largest * (len(_SPARKS) - 1))] for value in values)


def _heading(column: str) -> str:
    if column in _HEADINGS:
        return _HEADINGS[column]
    return column.removesuffix("_tokens").removesuffix("_usd").replace("_", " ")


def _label(row: Row, column: str) -> str:
    value = row[column]
    if value is None:
        return "(none)"
    if column == "pull_request":
        value = re.sub(r"^https?://[^/]+/", "", value)
    if column in _TOLD_BY_THEIR_END:
        return _cut_start(one_line(value, 4096), LONGEST_LABEL)
    if column.endswith("session_id"):
        return short_id(value)
    return one_line(value, LONGEST_LABEL)


def _cut_start(text: str, width: int) -> str:
    return _cut_end(text[::-1], width)[::-1]


def _cut_end(text: str, width: int) -> str:
    """Shorten text to `width` terminal cells, of which some characters take two."""
    if cell_len(text) <= width:
        return text
    kept = text[: width - 1]
    while cell_len(kept) >= width:
        kept = kept[:-1]
    return kept + "…"


def figure(row: Row, column: str) -> str:
    value = row[column]
    if column.endswith("_usd"):
        is_partial = column == "cost_usd" and any(row.get(name) for name in _CAVEAT_COLUMNS)
        return dollars(value, is_partial=is_partial)
    if value is None:
        return "-"
    if column.endswith("_percent"):
        return f"{value:.0f}%"
    if column.endswith("_rate"):
        return f"{value:.1%}"
    if column.endswith("_tokens"):
        for unit, size in _TOKEN_UNITS.items():
            if value >= size * 0.99995:  # So that 999,990 is 1.0M, and not 1000.0k.
                return f"{value / size:.1f}{unit}"
    return f"{value:,}"
