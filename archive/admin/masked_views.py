"""Writing every SQL view to Parquet, with secrets or names hidden."""

from pathlib import Path
from tempfile import TemporaryDirectory

from ..analytics import parquet
from ..analytics.sql_process import SqlChild
from ..export import tables
from ..export.exporter import Hider
from ..store.files import make_folder
from .index_access import current_generation


def export_views(root: Path, sql: SqlChild, folder: Path, hide: Hider) -> list[Path]:
    """Write each view to `folder` as VIEW.parquet, and return the files."""
    # The unmasked files never leave the archive. If a crash leaves any, they go with the generation.
    with TemporaryDirectory(dir=current_generation(root)) as scratch:
        unmasked_files = sql.call(parquet.write_views, Path(scratch))
        make_folder(folder)
        for unmasked in unmasked_files:
            tables.copy_masked(unmasked, folder / unmasked.name, hide)
    return [folder / unmasked.name for unmasked in unmasked_files]
