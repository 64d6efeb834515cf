"""Where an archive is, and its settings."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import UsageError

if TYPE_CHECKING:
    from ..schemas.settings import Settings


def locate(folder: str | os.PathLike[str] | None = None) -> Path:
    chosen = folder or os.environ.get("THREADKEEP_ARCHIVE")
    if not chosen:
        from platformdirs import user_data_path

        chosen = user_data_path("threadkeep", appauthor=False)
    root = Path(chosen).expanduser().resolve()
    if str(root) != os.fsencode(root).decode("utf-8", "replace"):
        raise UsageError("The archive's path must be valid UTF-8. Choose another with --archive.")
    return root


def load_settings(root: Path) -> "Settings":
    from ..schemas.settings import Settings

    if not (path := root / "settings.toml").exists():
        return Settings()
    import tomllib

    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(Settings).validate_python(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, e['loc'][:2]))}: {e['msg']}" for e in error.errors())
        raise UsageError(f"{path}: {faults.replace('keyword argument', 'setting')}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
