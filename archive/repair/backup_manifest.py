"""A backup's list of its files, and the signed receipt that says it was checked."""

import hashlib
import hmac
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec
from platformdirs import user_config_path

from ...schemas.admin import KnownBackup, Receipt
from ..acquire.walker import printable
from ..errors import DamagedError, NotFoundError, ThreadkeepError
from ..store import blobs, encryption
from ..store.files import write_durably
from ..store.statements import statements
from .soundness import piece_in

SQL = statements(__file__)
INVENTORY = "threadkeep-inventory.json"
RECEIPT = "receipt.json"
FORMAT = 1
ENCRYPTED_FORMAT = 2  # So that a Threadkeep which cannot decrypt it says to upgrade.
_BLOBS_KEPT_OPEN = 4
# Nothing else can be declared, so an inventory cannot name a file outside its folder.
DECLARABLE = (
    r"blobs/[0-9a-f]{2}/[0-9a-f]{64}"
    r"|set-aside/[0-9a-f]{64}\.zst"
    r"|tiers-[0-9a-f]{16}/(?:source\.db|user\.db|settings\.toml)"
)


class Entry(msgspec.Struct):
    size: int
    sha256: str


Snapshot = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{16}\Z")]


class Earlier(msgspec.Struct):
    """An earlier snapshot of the small tiers."""

    snapshot: Snapshot
    taken_at: datetime
    pinned: bool = False  # A poorer one was forced in its place, so it is never dropped for its age.


class Inventory(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]
    snapshot: Snapshot
    taken_at: datetime
    files: dict[str, Entry]
    damaged: list[str]
    earlier: list[Earlier] = []  # The latest first.
    key_id: str | None = None  # If every declared file is encrypted with age, it names the key.

    @property
    def bytes(self) -> int:
        return sum(entry.size for entry in self.files.values())


def tier_name(snapshot: str, file: str) -> str:
    """Name a snapshot's file. Each has its own folder, so the last stays whole until the inventory is replaced."""
    return f"tiers-{snapshot}/{file}"


def entry_of(path: Path) -> Entry:
    with path.open("rb") as file:
        return Entry(os.fstat(file.fileno()).st_size, hashlib.file_digest(file, "sha256").hexdigest())


def read(folder: Path) -> Inventory:
    path = folder / INVENTORY
    if not path.is_file():
        raise NotFoundError(f"There is no backup at {folder}: it has no {INVENTORY}.")
    try:
        if msgspec.json.decode(path.read_bytes(), type=dict).get("format", 0) > ENCRYPTED_FORMAT:
            raise ThreadkeepError(f"{folder} was written by a newer Threadkeep. Upgrade Threadkeep to open it.")
        inventory = msgspec.json.decode(path.read_bytes(), type=Inventory)
    except (ValueError, TypeError) as error:
        raise DamagedError(f"{path} is damaged: {error}") from None
    for name in inventory.files:
        if not re.fullmatch(DECLARABLE, name):
            raise DamagedError(f"{path} names a file that no backup holds: {name}")
    if any(tier_name(inventory.snapshot, file) not in inventory.files for file in ("source.db", "user.db")):
        raise DamagedError(f"{path} does not name both source.db and user.db.")
    return inventory


def open_tier(folder: Path, snapshot: str, tier: str) -> sqlite3.Connection:
    """Read one of a backup's databases in place, and leave no file beside it."""
    path = folder / tier_name(snapshot, f"{tier}.db")
    if not is_encrypted(path):
        return sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)
    db = sqlite3.connect(":memory:")
    db.deserialize(plain_bytes(path) or b"damaged")  # A query then fails as it does on any damaged database.
    return db


def is_encrypted(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(len(encryption.MAGIC)) == encryption.MAGIC
    return False


def key_of(folder: Path, inventory: Inventory) -> str | None:
    """Return the key that the backup is encrypted with, if it is. Raises if this machine lacks that key."""
    return encryption.key_with_id(inventory.key_id, f"The backup at {folder}") if inventory.key_id else None


def plain_bytes(path: Path) -> bytes:
    """Read one of a backup's files, and decrypt it if need be. One that is missing or does not decrypt is empty."""
    try:
        data = path.read_bytes()
        return encryption.decrypt(data, path) if data.startswith(encryption.MAGIC) else data
    except (FileNotFoundError, DamagedError, encryption.KeyProblemError):
        return b""


def piece_reader(folder: Path) -> Callable[[blobs.Range], bytes | None]:
    """Make a function that reads a piece from a backup's blobs, if it is there and matches its hash."""
    decrypted = lru_cache(_BLOBS_KEPT_OPEN)(plain_bytes)

    def read_piece(piece: blobs.Range) -> bytes | None:
        path = blobs.blob_path(folder, piece.blob)
        return piece_in(decrypted(path), piece) if is_encrypted(path) else blobs.sound_piece(folder, piece)

    return read_piece


@contextmanager
def catalog_of(folder: Path) -> Iterator[sqlite3.Connection]:
    with closing(open_tier(folder, read(folder).snapshot, "source")) as db:
        yield db


def write(folder: Path, inventory: Inventory) -> None:
    (folder / RECEIPT).unlink(missing_ok=True)
    write_durably(folder / INVENTORY, [msgspec.json.format(msgspec.json.encode(inventory)), b"\n"])


def key_path() -> Path:
    return user_config_path("threadkeep", appauthor=False) / "backup.key"


def _signed(receipt: Receipt, key: bytes) -> Receipt:
    receipt = receipt.model_copy(update={"key_id": hashlib.sha256(key).hexdigest()[:16]})
    fields = msgspec.json.encode(receipt.model_dump(mode="json", exclude={"signature"}), order="sorted")
    return receipt.model_copy(update={"signature": hmac.new(key, fields, "sha256").hexdigest()})


def sign(folder: Path, receipt: Receipt) -> Receipt:
    if not key_path().exists():
        write_durably(key_path(), [os.urandom(32).hex().encode()])
    receipt = _signed(receipt, key_path().read_bytes())
    write_durably(folder / RECEIPT, [receipt.model_dump_json(indent=2).encode(), b"\n"])
    return receipt


def receipt_of(folder: Path) -> Receipt | None:
    """Read the receipt, unless there is none or another machine signed it. Raises if anything changed since."""
    if not (folder / RECEIPT).is_file() or not key_path().exists():
        return None
    try:
        receipt = Receipt.model_validate_json((folder / RECEIPT).read_bytes())
    except ValueError:
        raise DamagedError(f"{folder / RECEIPT} is not a receipt.") from None
    expected = _signed(receipt, key_path().read_bytes())
    if receipt.key_id != expected.key_id:
        return None
    if not hmac.compare_digest(receipt.signature.encode(), expected.signature.encode()):
        raise DamagedError(f"{folder / RECEIPT} does not match its signature.")
    if receipt.inventory_sha256 != entry_of(folder / INVENTORY).sha256:
        raise DamagedError(f"{folder / INVENTORY} was changed after the backup was verified.")
    return receipt


def backup_folders(source: sqlite3.Connection, *, finished_only: bool = False) -> list[Path]:
    """List the folders that this archive was backed up to, the latest first."""
    rows = source.execute(SQL["finished" if finished_only else "folders"])
    return [Path(os.fsdecode(folder)) for (folder,) in rows]


def known_backups(source: sqlite3.Connection) -> list[KnownBackup]:
    """Every folder that this archive was ever copied to."""
    known = []
    for folder in backup_folders(source):
        found = KnownBackup(folder=printable(str(folder)))
        known.append(found)
        with suppress(ThreadkeepError, OSError):
            found.taken_at = read(folder).taken_at
            receipt = receipt_of(folder)
            found.verified_at = receipt.verified_at if receipt else None
    return known
