"""What a pass counts.

These are plain classes, because loading pydantic would double the time of a quiet `sync`.
"""

from dataclasses import dataclass, field


@dataclass
class StageTiming:
    stage: str
    batches: int = 0
    bytes: int = 0
    rows: int = 0
    busy_seconds: float = 0
    waiting_seconds: float = 0
    retries: int = 0
    failures: int = 0  # Attempts that failed.


@dataclass
class Failure:
    path: str
    error: str


@dataclass
class Tally:
    """One pass.

    `new`, `updated` and `unchanged` count the sessions in the files that it looked at.
    """

    new: int = 0
    updated: int = 0
    unchanged: int = 0
    problems: int = 0
    files: int = 0
    failed: list[Failure] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # Configured folders that are not there.
    # These two are about the whole archive: its records that no parser could read, by tool, and the
    # databases whose tables no source knows.
    not_understood: dict[str, int] = field(default_factory=dict)
    warnings: list[Failure] = field(default_factory=list)
    looked_in: list[str] = field(default_factory=list)
    stages: list[StageTiming] = field(default_factory=list)
    seconds: float = 0
