"""The rows of a file of labels: JSON Lines, a JSON array, or CSV."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from ..errors import UnreadableError

MOST_BYTES = 64 << 20


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UnreadableError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > MOST_BYTES:
        raise UnreadableError(f"{path} is past the limit of {MOST_BYTES >> 20} MiB. Split it into batches.")
    return data


def text_of(path: Path, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UnreadableError(f"{path} is not UTF-8. Save it as UTF-8 and try again.") from None


def json_in(text: str, place: object) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UnreadableError(f"{place}: {error}") from None


def rows_in(path: Path, data: bytes, schema: dict[str, Any]) -> Iterator[tuple[int, Any]]:
    """Yield each row with its line, or in an array its place. Both count from 1."""
    text = text_of(path, data)
    start = text.lstrip()[:1]
    if start == "[":
        yield from enumerate(json_in(text, path), 1)
    elif start == "{":
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield number, json_in(line, f"{path}, line {number}")
    elif start:
        yield from _csv_rows(path, text, schema.get("properties", {}))


def _csv_rows(path: Path, text: str, fields: dict[str, Any]) -> Iterator[tuple[int, Any]]:
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    rows = (row for row in reader if any(cell.strip() for cell in row))
    try:
        header = [name.strip() for name in next(rows, [])]
        names = [name for name in header if name]
        if "session_id" not in names or len(set(names)) < len(names):
            raise UnreadableError(
                f"{path}: the first row must name each column once, session_id among them, with commas between. "
                f"It names {str(names)[:200]}."
            )
        for row in rows:
            cells = {place: cell for place, cell in enumerate(row) if cell.strip()}
            if any(place >= len(header) or not header[place] for place in cells):
                raise UnreadableError(f"{path}, line {reader.line_num}: a cell is in a column with no name.")
            by_name = {header[place]: cell for place, cell in cells.items()}
            yield reader.line_num, {name: _typed(cell, fields.get(name)) for name, cell in by_name.items()}
    except csv.Error as error:
        raise UnreadableError(f"{path}, line {reader.line_num}: {error}.") from None


def _allows_text(field: Any) -> bool:
    """Tell whether a field's schema takes a string. One that does not say, does."""
    if not isinstance(field, dict):
        return True
    if field.get("type"):
        return "string" in field["type"]
    return any(isinstance(choice, str) for choice in field.get("enum", [""]))


def _typed(cell: str, field: Any) -> Any:
    """Read a cell as text, or as JSON if its field takes no text."""
    if _allows_text(field):
        return cell
    is_boolean = cell.strip() in ("TRUE", "FALSE", "True", "False")  # As spreadsheets and Python write them.
    try:
        return msgspec.json.decode(cell.lower() if is_boolean else cell)
    except (msgspec.DecodeError, RecursionError):
        return cell  # The schema's check says what is wrong with it.
