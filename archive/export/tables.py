"""Parquet files with their secrets masked."""

import json
import re
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..store.files import create_private
from .masker import with_strings

_OWN_ID = re.compile("[0-7][0-9a-f]{15}")


def _masked(column: pa.Array, name: str, hide: Callable[[str, object], str]) -> pa.Array:
    if pa.types.is_nested(column.type):
        return pa.array(with_strings(column.to_pylist(), hide), column.type)
    if isinstance(column.type, pa.BaseExtensionType):  # JSON, whose escapes would disguise a secret.
        values = [text and _masked_json(text, hide) for text in column.storage.to_pylist()]
        return pa.ExtensionArray.from_storage(column.type, pa.array(values, column.storage.type))
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    distinct = column.dictionary_encode()
    texts = []
    for text in distinct.dictionary.to_pylist():
        is_own_id = name.endswith("_id") and _OWN_ID.fullmatch(text)
        texts.append(text if is_own_id else hide(text, None))
    return pa.array(texts, column.type).take(distinct.indices)


def _masked_json(text: str, hide: Callable[[str, object], str]) -> str:
    return json.dumps(with_strings(json.loads(text), hide), ensure_ascii=False)


def copy_masked(source: Path, target: Path, hide: Callable[[str, object], str]) -> None:
    """Copy a Parquet file, with each of its texts passed through `hide`."""
    temporary = target.with_name(f"{target.name}.tmp")
    try:
        create_private(temporary)
        with pq.ParquetFile(source) as file, pq.ParquetWriter(temporary, file.schema_arrow, compression="zstd") as out:
            for batch in file.iter_batches(20_000):
                columns = [_masked(batch[name], name, hide) for name in batch.schema.names]
                out.write_batch(pa.record_batch(columns, schema=batch.schema))
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
