"""settings.toml."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

MIB = 1 << 20


class SourceFolder(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    path: Path
    host: str | None = Field(default=None, description="The machine that its files came from.")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    sources: list[Path | SourceFolder] = Field(default=[], description="Further folders that every pass reads.")
    exclude: list[str] = Field(default=[], description="Glob patterns of files and folders that are never read.")
    host: str | None = Field(
        default=None, description="This machine's label. By default, its host name at the first ingest."
    )
    workers: int | None = Field(default=None, ge=1, description="Parse processes. By default one per core, up to 8.")
    chunk_bytes: int = Field(default=8 * MIB, ge=1, description="Source bytes in one staging package.")
    max_record_bytes: int = Field(
        default=64 * MIB, ge=1024, description="A longer line or chat is kept, but not parsed."
    )
    backup_folder: Path | None = Field(default=None, description="Where weekly maintenance keeps a backup.")
    dask_scheduler: str | None = Field(default=None, description="A Dask scheduler's address, to parse on its cluster.")
    timezone: str | None = Field(default=None, description="The zone of reports' days. By default, this machine's.")
    embedding_model: str | None = Field(default=None, description="A model's name or folder, for search by meaning.")
    mcp_writes: bool = Field(default=False, description="Let MCP clients add notes, tags and corrections.")
