"""Where an archive is, and its settings."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import UsageError
from .store import memo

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
    """Read settings.toml. It is checked only when it has changed, as loading pydantic would double a search's time."""
    from ..schemas import settings

    path = root / "settings.toml"
    if not path.exists():
        return settings.Settings()
    stamp = [memo.stamp_of([settings.__file__]), path.read_bytes().hex()]
    values = memo.recall(root, "settings", stamp)
    if values is None:
        values = _checked(path)
        memo.keep(root, "settings", stamp, values)
    return settings.from_json(values)


def _checked(path: Path) -> Any:
    import tomllib

    from pydantic import TypeAdapter, ValidationError

    from ..schemas.settings import Settings

    model = TypeAdapter(Settings)
    try:
        return model.dump_python(model.validate_python(tomllib.loads(path.read_text("utf-8-sig"))), mode="json")
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            setting = ".".join(map(str, fault["loc"][:2]))
            faults.append(f"{setting}: {fault['msg'].replace('keyword argument', 'setting')}")
        raise UsageError(f"{path}: {'; '.join(faults)}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
