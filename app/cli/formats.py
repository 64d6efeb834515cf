"""The rows of a query as JSON or CSV."""

import csv
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, TextIO

import click

from .common import inert

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_one_format(*formats: object) -> None:
    chosen = [value for value in formats if value]
    if len(chosen) > 1:
        raise click.UsageError("Choose one of --json, --csv and --parquet.")


def json_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    """Turn rows into objects. A repeated column name gets a suffix, and times get their zone."""
    names: list[str] = []
    for column in columns:
        while column in names:
            column += "_1"
        names.append(column)
    return [dict(zip(names, map(_with_zone, row), strict=True)) for row in rows]


def _with_zone(value: Any) -> Any:
    if isinstance(value, datetime) and not value.tzinfo:
        return value.replace(tzinfo=UTC)
    return value


def write_csv(columns: Sequence[str], rows: Iterable[Iterable[Any]], out: TextIO) -> None:
    """Write CSV that is harmless both in a spreadsheet and on a terminal."""
    writer = csv.writer(out)
    writer.writerow(map(_csv_cell, columns))
    writer.writerows(map(_csv_cell, row) for row in rows)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | dict | tuple | bytes):
        return inert(value)
    if not isinstance(value, str):
        return value
    text = inert(value)
    if text.startswith(_FORMULA_STARTS) or text.lstrip().startswith("="):
        return f"'{text}"  # A spreadsheet would otherwise run it as a formula.
    return text
