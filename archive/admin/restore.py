"""`restore`: make an archive from a backup, upgrade it and build its index."""

from pathlib import Path

from ...schemas.admin import Restored
from ..backup import restore as backup_restore
from ..pipeline import run
from .upgrade import upgrade_tiers


def restore(root: Path, folder: Path, observer: run.Observer | None) -> Restored:
    restored = backup_restore.restore(root, folder, observer.note if observer else None)
    upgrade_tiers(root)
    if not restored.damaged:
        run.rebuild(root, observer)
    backup_restore.finish(root)
    return restored
