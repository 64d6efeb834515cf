"""The views as Parquet files, for other tools."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import ThreadkeepError, UsageError
from ..store.files import create_private, make_folder, outside_archive
from . import engine

if TYPE_CHECKING:
    import duckdb


def write(db: "duckdb.DuckDBPyConnection", query: str, path: Path) -> None:
    """Write a query's answer to a private file, which is replaced only once it is whole."""
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a regular file, which Parquet needs.")
    target = path.resolve()
    temporary = target.with_name(f"{target.name}.{os.urandom(6).hex()}.tmp")
    try:
        create_private(temporary)
        # Small row groups keep memory flat where rows hold long texts.
        db.sql(query).write_parquet(str(temporary), compression="zstd", use_tmp_file=False, row_group_size=20_000)
        temporary.replace(target)
    except OSError as error:
        raise ThreadkeepError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def export_views(root: Path, folder: Path) -> list[Path]:
    """Write every view to a folder of the user's, which must be outside the archive."""
    outside_archive(root, folder)
    return write_views(root, folder, partial(outside_archive, root))


def write_views(root: Path, folder: Path, locate: Callable[[Path], Path] = Path) -> list[Path]:
    """Write a file for each view. `locate` may check or change each file's path."""
    paths = [folder / f"{view}.parquet" for view in engine.view_descriptions()]
    with engine.connect(root) as db:
        make_folder(folder)
        for path in paths:
            write(db, f"FROM {path.stem}", locate(path))
    return paths


def write_rows(columns: list[str], rows: list[engine.Row], path: Path) -> None:
    import duckdb
    import pyarrow as pa

    with engine.translated_errors(), duckdb.connect() as db:
        db.register("answer", pa.table({column: [row[column] for row in rows] for column in columns}))
        write(db, "FROM answer", path)
