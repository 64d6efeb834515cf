"""Where an archive is, and its settings."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import UsageError

if TYPE_CHECKING:
    from ..schemas.settings import Settings


def locate(folder: str | os.PathLike[str] | None = None) -> Path:
    """Return the archive folder: the one given, else THREADKEEP_ARCHIVE, else the platform's data
    folder.
    """
    chosen = folder or os.environ.get("THREADKEEP_ARCHIVE")
    if not chosen:
        from platformdirs import user_data_path

        chosen = user_data_path("threadkeep", appauthor=False)
    root = Path(chosen).expanduser().resolve()
    if str(root) != os.fsencode(root).decode("utf-8", "replace"):
        raise UsageError("The archive's path must be valid UTF-8. Choose another with --archive.")
    return root


def load_settings(root: Path) -> "Settings":
    """Read settings.toml.

    The imports are late, because most commands start without needing them.
    """
    from ..schemas.settings import Settings

    path = root / "settings.toml"
    if not path.exists():
        return Settings()
    import tomllib

    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(Settings).validate_python(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            setting = ".".join(map(str, fault["loc"][:2]))
            faults.append(f"{setting}: {fault['msg'].replace('keyword argument', 'setting')}")
        raise UsageError(f"{path}: {'; '.join(faults)}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
