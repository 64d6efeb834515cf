"""The doctor command."""

import sys
from contextlib import closing

import click

from ...archive.errors import UsageError
from .common import command, inert, json_option, open_archive, print_json, print_table
from .forget import report_healing
from .progress import Display

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--compare", nargs=2, metavar="A B", help="Show what differs between two saved `doctor --json` files.")
@click.option(
    "--repair", is_flag=True, help="First mend blobs from source files, backups and each PATH, and the index."
)
@click.option("--give-up", is_flag=True, help="With --repair: go on without bytes that are found nowhere.")
@json_option
def doctor(paths: tuple[str, ...], compare: tuple[str, str] | None, repair: bool, give_up: bool, as_json: bool) -> None:
    """Check the whole archive: tiers, blobs, search rows, owed work, backups and the agents' retention settings.

    It exits with 1 if a check failed; warnings do not count.
    """
    if ((paths or give_up) and not repair) or (compare and repair):
        raise UsageError("PATH and --give-up go with --repair, and --compare goes alone.")
    archive = open_archive()
    if compare:
        differences = archive.compare_checkups(*compare)
        if as_json:
            print_json(differences)
        elif differences:
            print_table(("", "before", "after"), ((d.name, d.before, d.after) for d in differences))
        else:
            click.echo("They do not differ.")
        return
    if repair:
        with closing(Display()) as display:
            report_healing(archive.repair(*paths, give_up=give_up, observer=display), give_up)
    report = archive.doctor()
    if as_json:
        print_json(report)
    else:
        width = max(len(check.name) for check in report.checks)
        for check in report.checks:
            state = click.style(f"{check.state:<7}", fg=_COLOURS[check.state])
            click.echo(f"{state}  {check.name:<{width}}  {inert(check.detail)}")
        if report.unknown_records:
            click.echo()
            rows = ((row.source, row.kind, row.count) for row in report.unknown_records)
            print_table(("source", "unknown record type", "count"), rows)
    if not report.ok:
        sys.exit(1)
