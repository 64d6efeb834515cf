"""`doctor`: check every tier against what it stands for.

It changes nothing, and waits for no pass.
"""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import Any

import apsw

from ...schemas.admin import Check, Checkup, Difference, Healed, TableNotCopied, UnknownRecords
from ...schemas.results import PendingWork
from ...schemas.sources import RecordShare
from .. import status
from ..acquire import scanner
from ..backup import restore
from ..config import load_settings
from ..erasure import cleanup
from ..errors import DamagedError, ThreadkeepError, UsageError
from ..pipeline import run
from ..repair import blobs as blob_repair
from ..repair import recovery, soundness, strays
from ..repair.backup_manifest import known_backups
from ..search import indexer
from ..store import accounts, blobs, catalog, durable_db, generations, last_exchange, tombstones
from ..store.generations import scalar
from ..store.lock import pipeline_lock
from ..store.statements import ddl, statements
from . import forget, retention

SQL = statements(__file__)
Finding = tuple[str, str]  # A state, and the words for it.
_REPAIR = "Run `threadkeep doctor --repair`."
_SYNC = "Run `threadkeep sync`."
_INDEX_CHECKS = ("index.db", "search.db", "search rows")


def examine(root: Path) -> Checkup:
    """Run every check that the archive's state allows."""
    if not any((root / name).exists() for name in ("source.db", "blobs")):
        generations.current(root)  # Says that there is no archive.
    report = Checkup(
        taken_at=datetime.now(UTC), ok=True, checks=[], tiers={}, status=None, unknown_records=[], backups=[]
    )

    def passes_check(name: str, look: Callable[[], Finding]) -> bool:
        try:
            state, detail = look()
        except (ThreadkeepError, sqlite3.Error, apsw.Error, OSError) as error:
            state = "failed"
            detail = f"{error} {_REPAIR}" if isinstance(error, apsw.Error) else str(error)
        report.checks.append(Check(name=name, state=state, detail=detail))
        report.ok &= state != "failed"
        return state != "failed"

    durable_ok = [passes_check(f"{tier}.db", partial(_durable, root, tier, report)) for tier in durable_db.TIERS]
    derived_ok = [passes_check(f"{tier}.db", partial(_derived, root, tier, report)) for tier in ("index", "search")]
    index_ok = all(derived_ok)
    if index_ok:
        passes_check("search rows", partial(_search_rows, root))
    if not all(durable_ok):
        return report
    with durable_db.connect(root, "source") as source:
        passes_check("blobs", partial(_blobs, root, source))
        passes_check("unknown bytes", partial(_unknown_bytes, root, source))
        passes_check("sources", partial(_sources, root, source))
        if index_ok:
            report.status = status.status(root)
            passes_check("raw data", partial(_unindexed, report.status.owed))
            passes_check("convergence", partial(_convergence, report.status.owed))
            passes_check("forgotten", partial(_forgotten, root, source))
            passes_check("record types", partial(_record_types, root, report))
            passes_check("understood", partial(_understood, root, source, report))
        passes_check("backups", partial(_backups, source, report))
        if _has_shared_folder(root):
            passes_check("shared folder", partial(last_exchange.checkup, root))
        report.checks += retention.checks(root, source)
    return report


def _has_shared_folder(root: Path) -> bool:
    try:
        return load_settings(root).shared_folder is not None
    except UsageError:  # The check of the sources reports that.
        return False


def _durable(root: Path, tier: durable_db.Tier, report: Checkup) -> Finding:
    path = root / f"{tier}.db"
    faults = restore.tier_faults(path) if path.exists() else ["it is missing"]
    if faults:
        advice = _REPAIR if tier == "user" and not path.exists() else "Bring back a backup with `threadkeep restore`."
        return "failed", f"Damaged: {faults[0]}. {advice}"
    with closing(durable_db.open_database(path)) as db:
        report.tiers[tier] = durable_db.version(db)
    return "ok", f"Version {report.tiers[tier]}, intact."


def _generation(root: Path) -> Path:
    generation = generations.pointed_at(root, "current")
    fault = generations.fault_of(generation) if generation else "is missing"
    if generation is None or fault:
        raise DamagedError(f"The index {fault}; nothing is lost. {_REPAIR}")
    return generation


def _derived(root: Path, tier: str, report: Checkup) -> Finding:
    schema = "search" if tier == "search" else "main"
    with generations.reading(_generation(root), search=tier == "search") as db:
        report.tiers[tier] = scalar(db, f"PRAGMA {schema}.user_version")
        fault = scalar(db, f"PRAGMA {schema}.integrity_check(1)") if report.tiers[tier] else "it is empty"
    if fault != "ok":
        return "failed", f"Damaged: {fault}. Nothing is lost. {_REPAIR}"
    return "ok", f"Version {report.tiers[tier]}, intact."


def _search_rows(root: Path) -> Finding:
    """Index the text again, in a temporary file, and compare the two.

    The search index itself keeps no text.
    """
    with generations.reading(_generation(root), search=True) as index, closing(apsw.Connection("")) as again:
        through = scalar(index, indexer.SQL["indexed_through"])
        again.execute(f"BEGIN; {ddl('search')}")
        indexed = takewhile(partial(_is_indexed, through), indexer.documents(index, 0))
        again.executemany(indexer.SQL["add"], indexed)
        again.execute(f"COMMIT; {SQL['vocabulary'].format(schema='main')}")
        index.execute(SQL["vocabulary"].format(schema="search"))
        same = all(a == b for a, b in zip_longest(index.execute(SQL["terms"]), again.execute(SQL["terms"])))
        count = scalar(index, SQL["count_indexed"])
        if not same or count != scalar(again, SQL["count_indexed_again"]):
            return "failed", f"They do not match the text that they stand for. {_REPAIR}"
    return "ok", f"All {count:,} match their text."


def _is_indexed(through: int, row: tuple[Any, ...]) -> bool:
    doc, *_ = row
    return bool(doc <= through)


def _blobs(root: Path, source: sqlite3.Connection) -> Finding:
    damaged = {blob for blob in blobs.all_blobs(source) if not soundness.is_whole(root, source, blob)}
    known = set(blobs.all_blobs(source))  # A pass may have packed some anew meanwhile.
    damaged &= known
    if damaged:
        return "failed", f"{len(damaged):,} of {len(known):,} are missing or corrupt, such as {min(damaged)}. {_REPAIR}"
    return "ok", f"All {len(known):,} match their hashes."


def _unknown_bytes(root: Path, source: sqlite3.Connection) -> Finding:
    unknown = strays.unknown_blobs(root, source)
    if unknown:
        return "warning", f"Blobs that source.db does not know: {len(unknown):,}. `threadkeep gc` sorts them out."
    files = strays.set_aside(root)
    if files:
        size = sum(path.stat().st_size for path in files)
        return "warning", f"{size:,} bytes that no stored file accounts for are in {files[0].parent}. Sync that folder."
    return "ok", "Every stored byte belongs to a file."


def _sources(root: Path, source: sqlite3.Connection) -> Finding:
    missing = scanner.missing_sources(source, load_settings(root))
    if missing:
        return "warning", f"Not there, or not mounted: {', '.join(missing)}. See `sources` in settings.toml."
    return "ok", "No configured folder is missing."


def _unindexed(pending: PendingWork) -> Finding:
    if pending.parse_bytes:
        return "warning", f"{pending.parse_bytes:,} bytes are kept but not indexed yet. {_SYNC}"
    return "ok", "All of it is indexed."


def _convergence(pending: PendingWork) -> Finding:
    amounts = [f"{name.replace('_', ' ')}: {amount:,}" for name, amount in pending if amount and name != "parse_bytes"]
    if amounts:
        return "warning", f"Pending ({', '.join(amounts)}). {_SYNC}"
    return "ok", "Nothing is pending."


def _forgotten(root: Path, source: sqlite3.Connection) -> Finding:
    if cleanup.pending(root, source):
        return "warning", f"Forgotten sessions are not wholly removed yet. {_SYNC}"
    files = forget.inseparable(source)
    if files:
        return "warning", f"Their raw records could not be taken out of: {', '.join(files)}"
    if _kept_index_holds_forgotten(root):
        return "failed", (
            "The older index that is kept for lost bytes still holds a forgotten session. "
            "Bring the bytes back, or run `threadkeep doctor --repair --give-up`."
        )
    return "ok", "Nothing waits to be removed."


def _kept_index_holds_forgotten(root: Path) -> bool:
    """A pass cannot take sessions out of an index that another release built."""
    kept = generations.pointed_at(root, "kept")
    if kept is None or not (kept / "index.db").exists():
        return False
    with generations.connected(kept, "index") as index:
        return bool(scalar(index, SQL["any_session"], (json.dumps(tombstones.sessions(root)),)))


def _record_types(root: Path, report: Checkup) -> Finding:
    with generations.reading(_generation(root)) as index:
        kinds = accounts.kinds(index, "unknown_type")
        tables = accounts.kinds(index, "not_copied")
    report.unknown_records = [UnknownRecords(source=row.source, kind=row.kind, count=row.records) for row in kinds]
    report.tables_not_copied = [
        TableNotCopied(source=row.source, table=row.kind.removeprefix("table "), rows=row.records, bytes=row.bytes)
        for row in tables
    ]
    if kinds:
        return "warning", f"Types that no parser knows: {len(kinds):,}. They are kept, for a later Threadkeep to read."
    return "ok", "The parsers know every one."


def _understood(root: Path, source: sqlite3.Connection, report: Checkup) -> Finding:
    with generations.reading(_generation(root)) as index:
        report.record_shares = [RecordShare(**share._asdict()) for share in accounts.shares(index)]
    missed = sum(share.not_understood_records for share in report.record_shares)
    findings = [f"{path}: {warning}" for path, warning in catalog.warnings(source)]
    if missed:
        findings.append(f"Records with token counts or prose that were not understood: {missed:,}. Totals may be low.")
    if findings:
        return "warning", " ".join(findings)
    return "ok", "No record with token counts or prose is left unread."


def _backups(source: sqlite3.Connection, report: Checkup) -> Finding:
    report.backups = known_backups(source)
    if not report.backups:
        return "warning", "None was ever made. Run `threadkeep backup DIR`."
    last = report.backups[0]
    if last.taken_at is None:
        return "warning", f"The last, at {last.folder}, cannot be read now."
    made = f"The last, at {last.folder}, is of {last.taken_at:%Y-%m-%d}"
    if last.verified_at:
        return "ok", f"{made}, and was verified."
    return "warning", f"{made}, and is not verified."


def repair(root: Path, also: Sequence[Path], give_up: bool, observer: run.Observer | None) -> Healed:
    """Mend the blobs, then build the index anew if it is damaged or stands for bytes that were
    given up.
    """
    missing = [path for path in also if not path.exists()]
    if missing:
        raise UsageError(f"There is no file or folder {missing[0]}.")
    note = observer.note if observer else None
    found = durable_db.versions(root)
    if found["source"] and not found["user"]:
        _replace_user_db(root, give_up, note)
    with durable_db.connect(root, "source") as source, pipeline_lock(root, note):
        recovery.reconcile(root, source)
        healed = blob_repair.heal(root, source, also, give_up)
    failed = {check.name for check in examine(root).checks if check.state == "failed"}
    if "blobs" not in failed and (failed.intersection(_INDEX_CHECKS) or (give_up and healed.lost)):
        run.rebuild(root, observer)
    return healed


def _replace_user_db(root: Path, give_up: bool, note: Callable[[str], None] | None) -> None:
    with pipeline_lock(root, note), closing(durable_db.open_database(root / "source.db")) as source:
        backup = restore.restore_user_db(root, source)
    if backup and note:
        note(f"user.db was missing, and is brought back from the backup at {backup}.")
    if not backup and not give_up:
        raise DamagedError(
            "user.db is missing, and no backup that can be read now has it. Plug in the backup's drive, "
            "or add --give-up to go on without your notes, tags and prices."
        )
    durable_db.migrate(root, "user")


def compare(before: Path, after: Path) -> list[Difference]:
    """List what differs between two files that `doctor --json` wrote."""
    old = dict(_figures(_load(before)))
    new = dict(_figures(_load(after)))
    names = [name for name in old | new if old.get(name) != new.get(name)]
    return [Difference(name=name, before=old.get(name), after=new.get(name)) for name in names]


def _load(path: Path) -> Checkup:
    try:
        return Checkup.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except ValueError:
        raise UsageError(f"{path} is not the output of `threadkeep doctor --json`.") from None


def _figures(report: Checkup) -> Iterator[tuple[str, Any]]:
    yield "ok", report.ok
    for check in report.checks:
        yield f"check.{check.name}", check.state
    for tier, number in report.tiers.items():
        yield f"version.{tier}", number
    for row in report.unknown_records:
        yield f"unknown.{row.source}.{row.kind}", row.count
    if report.status is None:
        return
    figures = report.status.model_dump(mode="json")
    groups = {"owed": figures.pop("owed")}
    for counts in figures.pop("origins"):
        groups[counts.pop("origin")] = counts
    yield from figures.items()
    for group, counts in groups.items():
        for name, value in counts.items():
            yield f"{group}.{name}", value
