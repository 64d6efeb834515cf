"""Tables on standard output: fitted to a terminal by rich, or one whole row a line in a pipe."""

import sys
from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from rich.cells import cell_len

if TYPE_CHECKING:
    from rich.console import Console

GAP = 2
_NARROWEST_COLUMN = 16  # A short id, or a date and time, stays on one line.
_MOST_FITTED_CELLS = 5000  # Rich would keep the user waiting for more.


class Column(NamedTuple):
    """One column of a table. Its texts are single lines without control characters."""

    heading: str
    cells: list[str]
    is_numeric: bool = False
    footer: str | None = None
    style: str = ""

    @property
    def texts(self) -> list[str]:
        if self.footer is None:
            return [self.heading, *self.cells]
        return [self.heading, *self.cells, self.footer]

    @property
    def width(self) -> int:
        return max(map(cell_len, self.texts))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.10g}"
    return str(value)


def console(width: int) -> "Console":
    """Make a console that takes text literally, and has colours only on a terminal."""
    from rich.console import Console

    made = Console(markup=False, emoji=False, highlight=False, force_terminal=sys.stdout.isatty())
    made.size = (width, made.height)
    return made


def print_columns(columns: Sequence[Column]) -> None:
    """Print a table. Either every column has a footer, or none has."""
    cell_count = sum(len(column.cells) for column in columns)
    if sys.stdout.isatty() and cell_count <= _MOST_FITTED_CELLS:
        _print_fitted(columns)
    else:
        _print_lines(columns)


def _print_fitted(columns: Sequence[Column]) -> None:
    """Fold the widest columns until the table fits the terminal."""
    import shutil

    from rich.table import Table

    has_footer = any(column.footer is not None for column in columns)
    table = Table(box=None, pad_edge=False, padding=(0, GAP, 0, 0), show_footer=has_footer)
    for column in columns:
        table.add_column(
            column.heading,
            column.footer or "",
            justify="right" if column.is_numeric else "left",
            style=column.style,
            overflow="fold",
        )
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*row)
    least_width = sum(min(column.width, _NARROWEST_COLUMN) + GAP for column in columns) - GAP
    console(max(shutil.get_terminal_size().columns, least_width)).print(table)


def _print_lines(columns: Sequence[Column]) -> None:
    """Keep each row on one line, however long, for grep and awk."""
    for row in zip(*map(_padded, columns), strict=True):
        click.echo((" " * GAP).join(row).rstrip())


def _padded(column: Column) -> list[str]:
    width = column.width
    if column.is_numeric:
        return [" " * (width - cell_len(text)) + text for text in column.texts]
    return [text + " " * (width - cell_len(text)) for text in column.texts]
