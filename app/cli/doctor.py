"""Commands that check and mend the archive: doctor and gc."""

import sys
from contextlib import closing
from typing import TYPE_CHECKING

import click

from ...archive.errors import UsageError
from .common import (
    byte_size,
    command,
    counted,
    inert,
    json_option,
    open_archive,
    print_json,
    print_outcome,
    print_table,
    warn,
)
from .progress import Display
from .sources import print_shares

if TYPE_CHECKING:
    from ...schemas.admin import Checkup, Difference, Healed

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option(
    "--compare",
    nargs=2,
    metavar="A B",
    help="Show what differs between two saved `doctor --json` files.",
)
@click.option(
    "--repair",
    is_flag=True,
    help="First mend blobs from source files, backups and each PATH, and the index.",
)
@click.option(
    "--give-up",
    is_flag=True,
    help="With --repair: go on without bytes that are found nowhere.",
)
@json_option
def doctor(
    paths: tuple[str, ...],
    compare: tuple[str, str] | None,
    repair: bool,
    give_up: bool,
    as_json: bool,
) -> None:
    """Check the whole archive: tiers, blobs, search rows, pending work, backups and the agents'
    retention settings.

    It exits with 1 if a check failed; warnings do not count.
    """
    needs_repair = paths or give_up
    if (needs_repair and not repair) or (compare and repair):
        raise UsageError("PATH and --give-up go with --repair, and --compare goes alone.")
    archive = open_archive()
    if compare:
        _print_differences(archive.compare_checkups(*compare), as_json)
        return
    if repair:
        with closing(Display()) as display:
            healed = archive.repair(*paths, give_up=give_up, observer=display)
            _report_healing(healed, give_up)
    checkup = archive.doctor()
    if as_json:
        print_json(checkup)
    else:
        _print_checkup(checkup)
    if not checkup.ok:
        sys.exit(1)


def _print_differences(differences: "list[Difference]", as_json: bool) -> None:
    if as_json:
        print_json(differences)
    elif differences:
        rows = ((found.name, found.before, found.after) for found in differences)
        print_table(("", "before", "after"), rows)
    else:
        click.echo("They do not differ.")


def _print_checkup(checkup: "Checkup") -> None:
    width = max(len(check.name) for check in checkup.checks)
    for check in checkup.checks:
        state = click.style(f"{check.state:<7}", fg=_COLOURS[check.state])
        click.echo(f"{state}  {check.name:<{width}}  {inert(check.detail)}")
    if checkup.unknown_records:
        click.echo()
        rows = ((row.source, row.kind, row.count) for row in checkup.unknown_records)
        print_table(("source", "unknown record type", "count"), rows)
    print_shares(checkup.record_shares)
    if checkup.tables_not_copied:
        click.echo()
        tables = ((row.source, row.table, row.rows, byte_size(row.bytes)) for row in checkup.tables_not_copied)
        print_table(("source", "table not copied", "rows", "size"), tables)


@command()
@json_option
def gc(as_json: bool) -> None:
    """Free the space of bytes that nothing refers to, and mend damaged blobs from their source
    files.
    """
    with closing(Display()) as display:
        result = open_archive().gc(observer=display)
    blobs = counted(result.removed_blobs, "unused blob")
    print_outcome(result, as_json, f"Removed {blobs}, and freed {byte_size(result.freed_bytes)}.")
    if result.set_aside:
        heading = "No stored file accounts for these bytes. `threadkeep sync FILE` reads them:"
        warn("\n  ".join([heading, *result.set_aside]))
    _report_healing(result.healed)
    if result.healed.lost:
        sys.exit(1)


def _report_healing(healed: "Healed", gave_up: bool = False) -> None:
    if healed.blobs:
        warn(f"Mended {counted(healed.blobs, 'blob')}.")
    if not healed.lost:
        return
    warn("\n  ".join(["Part of each of these files was found nowhere:", *healed.lost]))
    if gave_up:
        warn("Blank lines stand in for it.")
    else:
        warn("If you have a copy or a backup, run `threadkeep doctor --repair PATH`. If not, add --give-up.")
