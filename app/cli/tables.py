"""Rows of a query, in the format that the user asked for."""

import csv
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, TextIO

import click

from .common import inert

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def json_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    names: list[str] = []
    for column in columns:  # An object cannot have one name twice.
        while column in names:
            column += "_1"
        names.append(column)
    return [dict(zip(names, map(_with_zone, row), strict=True)) for row in rows]


def _with_zone(value: Any) -> Any:
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and not value.tzinfo else value


def write_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]], out: TextIO) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. A pipe may end at a terminal."""

    def cell(value: Any) -> Any:
        if isinstance(value, list | dict | tuple | bytes):
            return inert(value)
        if not isinstance(value, str):
            return value
        value = inert(value)
        return f"'{value}" if value.startswith(_FORMULA_STARTS) or value.lstrip().startswith("=") else value

    writer = csv.writer(out)
    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)


def check_one_format(*chosen: object) -> None:
    if sum(map(bool, chosen)) > 1:
        raise click.UsageError("Choose one of --json, --csv and --parquet.")


def dollars(amount: float | None, *, is_partial: bool = False) -> str:
    """A partial amount leaves something out, so the true one is at least as much."""
    if amount is None:
        return "unknown"
    digits = 4 if 0 < abs(amount) < 0.01 else 2
    return f"{'≥' * is_partial}{'-' * (amount < 0)}${abs(amount):,.{digits}f}"
