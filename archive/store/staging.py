"""Staging packages: one file of Arrow IPC streams, a stream for each table that has rows."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...schemas.arrow import PACKAGE
from ..errors import DamagedError
from .files import create_private

Row = tuple[Any, ...]
Columns = list[list[Any]]
_UNFIT = (pa.ArrowException, OverflowError, TypeError, ValueError)


def _column(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    try:
        return pa.array(values, kind, from_pandas=False)
    except _UNFIT:
        return pa.array([_or_null(value, kind) for value in values], kind, from_pandas=False)


def _or_null(value: Any, kind: pa.DataType) -> Any:
    """Replace a value of the wrong type with NULL, so that it does not fail the records beside it."""
    try:
        pa.scalar(value, kind, from_pandas=False)
    except _UNFIT:
        return None
    return value


def write_package(root: Path, tables: Mapping[str, Sequence[Row]]) -> str:
    """Write the tables that have rows, and return the package's name."""
    path = root / "staging" / f"{os.urandom(8).hex()}.arrows"
    partial = path.with_suffix(".tmp")
    create_private(partial)
    with partial.open("wb") as file:
        for name in PACKAGE:
            if tables[name]:
                batch = batch_of(tables[name], PACKAGE[name].with_metadata({"table": name}))
                with pa.ipc.new_stream(file, batch.schema) as writer:
                    writer.write_batch(batch)
    partial.replace(path)
    return path.name


def batch_of(rows: Sequence[Row], schema: pa.Schema) -> pa.RecordBatch:
    columns = zip(*rows, strict=True)
    arrays = [_column(values, kind) for values, kind in zip(columns, schema.types, strict=True)]
    return pa.record_batch(arrays, schema=schema)


def _values(column: pa.Array) -> list[Any]:
    if column.type == pa.int64() and not column.null_count:  # Several times quicker than to_pylist.
        _, data = column.buffers()
        return memoryview(data).cast("B").cast("q")[: len(column)].tolist()
    values: list[Any] = column.to_pylist()
    return values


def read_package(root: Path, package: str) -> dict[str, Columns]:
    """Read each table's columns, after checking them against its schema."""
    tables = {}
    source = pa.BufferReader((root / "staging" / package).read_bytes())
    while source.tell() < source.size():
        reader = pa.ipc.open_stream(source)
        name = reader.schema.metadata[b"table"].decode()
        if not reader.schema.equals(PACKAGE[name]):
            raise DamagedError(f"The staged table {name} does not match its schema: do the workers run this version?")
        (batch,) = reader
        tables[name] = [_values(column) for column in batch.columns]
    return tables
