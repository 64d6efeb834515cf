"""settings.toml.

Pydantic checks it against these classes; with no such file, a command need not load pydantic.
"""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar

MIB = 1 << 20


def _setting(default: object, description: str, **bounds: int) -> Any:
    return field(default=default, metadata={"description": description, **bounds})


@dataclass(frozen=True)
class SourceFolder:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    path: Path
    host: str | None = None  # The machine that its files came from.


@dataclass(frozen=True)
class Settings:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    sources: tuple[Path | SourceFolder, ...] = _setting((), "Further folders that every pass reads.")
    exclude: tuple[str, ...] = _setting((), "Glob patterns of files and folders that are never read.")
    host: str | None = _setting(None, "This machine's label. By default, its host name at the first ingest.")
    workers: int | None = _setting(None, "Parse processes. By default one per core, up to 8.", ge=1)
    chunk_bytes: int = _setting(8 * MIB, "Source bytes in one staging package.", ge=1)
    max_record_bytes: int = _setting(64 * MIB, "A longer line or chat is kept, but not parsed.", ge=1024)
    stall_seconds: int = _setting(60, "A source that gives no byte for this long is left to the next pass.", ge=1)
    backup_folder: Path | None = _setting(None, "Where weekly maintenance keeps a backup.")  # noqa: RUF009
    shared_folder: Path | None = _setting(None, "A folder through which your machines exchange their archives.")  # noqa: RUF009
    downloads_folder: Path | None = _setting(None, "A folder from which chat exports, and nothing else, are archived.")  # noqa: RUF009
    billing_day: int = _setting(1, "The day on which a month starts in reports.", ge=1, le=31)
    dask_scheduler: str | None = _setting(None, "A Dask scheduler's address, to parse on its cluster.")
    timezone: str | None = _setting(None, "The zone of dates, times shown and schedules. By default, this machine's.")
    embedding_model: str | None = _setting(None, "A model's name or folder, for search by meaning.")
    mcp_writes: bool = _setting(False, "Let MCP clients add notes, tags and corrections.")


def from_json(values: dict[str, Any]) -> Settings:
    """Make settings of the plain values that pydantic has checked and dumped."""
    typed = dict(values)
    for setting in fields(Settings):
        if setting.type == Path | None and values[setting.name] is not None:
            typed[setting.name] = Path(values[setting.name])
    typed["exclude"] = tuple(values["exclude"])
    typed["sources"] = tuple(map(_source_from_json, values["sources"]))
    return Settings(**typed)


def _source_from_json(source: str | dict[str, Any]) -> Path | SourceFolder:
    if isinstance(source, str):
        return Path(source)
    return SourceFolder(Path(source["path"]), source["host"])
