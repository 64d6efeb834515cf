"""settings.toml."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

MIB = 1 << 20


class SourceFolder(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    path: Path
    host: str | None = Field(None, description="The machine that its files came from.")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    sources: list[Path | SourceFolder] = Field([], description="Further folders that every pass reads.")
    exclude: list[str] = Field([], description="Glob patterns of files and folders that are never read.")
    host: str | None = Field(None, description="This machine's label. By default, its host name at the first ingest.")
    workers: int | None = Field(None, ge=1, description="Parse processes. By default one per core, up to 8.")
    chunk_bytes: int = Field(8 * MIB, ge=1, description="Source bytes in one staging package.")
    max_record_bytes: int = Field(64 * MIB, ge=1024, description="A longer line or chat is kept, but not parsed.")
