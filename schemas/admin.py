"""What backups, `merge`, `forget`, `gc` and `doctor` return."""

from datetime import datetime

from .results import Result, Status
from .sources import RecordShare


class BackupMade(Result):
    folder: str
    files: int
    bytes: int
    copied_files: int
    copied_bytes: int
    encrypted: bool = False


class Receipt(Result):
    """Proof that the backup with this inventory was restored and checked. `signature` is an HMAC of the rest."""

    inventory_sha256: str
    taken_at: datetime
    verified_at: datetime
    files: int
    bytes: int
    damaged: list[str]  # Blobs that the archive had already lost when the backup was taken.
    key_id: str
    signature: str = ""


class KnownBackup(Result):
    """A backup of this archive. `taken_at` is None if its folder cannot be read now, as on an unplugged drive."""

    folder: str
    taken_at: datetime | None = None
    verified_at: datetime | None = None


class Restored(Result):
    archive: str
    taken_at: datetime
    files: int
    bytes: int
    damaged: list[str]
    notes: list[str]


class Healed(Result):
    """What a repair put back. `lost` names the source files whose bytes could not all be found."""

    blobs: int
    lost: list[str]


class Collected(Result):
    """What `gc` did."""

    removed_blobs: int
    freed_bytes: int
    healed: Healed
    set_aside: list[str] = []  # Files of bytes that no version accounts for.


class SessionName(Result):
    session_id: str
    native_id: str
    title: str | None
    messages: int


class Forgetting(Result):
    """What `forget` removes, and what it leaves. For a fork, `messages` counts those that it inherits."""

    done: bool
    sessions: list[SessionName]
    forks: list[SessionName]
    removed_files: list[str]
    shared_files: list[str]
    inseparable_files: list[str]
    originals: list[str]
    backups: list[KnownBackup]
    mentioned_in: list[SessionName] = []  # Other sessions whose own messages give its id.
    doubtful_files: list[str] = []  # Prompt histories that keep lines which name no session, and may be its own.


class ForgottenElsewhere(Result):
    """A session that another archive forgot, and of which this one still has something."""

    session_id: str
    sessions: list[SessionName]  # Those that would go or lose messages. With none, only notes or side files would.


class Merged(Result):
    """What `merge` brought in, and what it wrote to the shared folder."""

    merged: list[str] = []  # The archive, the backup or the other machines' parts that were read.
    files: int = 0
    bytes: int = 0
    new_sessions: int = 0
    updated_sessions: int = 0
    edits: int = 0  # Notes, tags, prices and the like that were added, changed or removed.
    conflicts: int = 0  # Texts that both sides changed. Each is kept as a further note.
    forgotten: int = 0  # Sessions that are now forgotten here too.
    awaiting_yes: list[ForgottenElsewhere] = []
    not_arrived: list[str] = []  # What the shared folder does not hold whole yet. A later merge takes it.
    failed: list[str] = []  # Why a file or a machine's part could not be read.
    notes: list[str] = []
    published_to: str | None = None
    published_bytes: int = 0


class Check(Result):
    """One of the checks of `doctor`. `state` is ok, warning or failed."""

    name: str
    state: str
    detail: str


class UnknownRecords(Result):
    source: str
    kind: str
    count: int


class TableNotCopied(Result):
    """A table that was left in a tool's database, because its rows name no session and may hold login data."""

    source: str
    table: str
    rows: int
    bytes: int


class Checkup(Result):
    """A snapshot of the archive's health. `status` is None if the archive is too damaged to count."""

    taken_at: datetime
    ok: bool
    checks: list[Check]
    tiers: dict[str, int]
    status: Status | None
    unknown_records: list[UnknownRecords]
    backups: list[KnownBackup]
    record_shares: list[RecordShare] = []
    tables_not_copied: list[TableNotCopied] = []


class Difference(Result):
    name: str
    before: bool | int | float | str | None
    after: bool | int | float | str | None
