"""Commands for the background services."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...archive.admin import services
from ...archive.store.files import private
from .common import archive_root, command, inert, json_option, print_json

if TYPE_CHECKING:
    from ...schemas.setup import Job, ServiceState

jobs_argument = click.argument("jobs", nargs=-1, type=click.Choice(services.JOBS), metavar="[watch] [up]")


@command(cls=click.Group)
def service() -> None:
    """Run the watcher and `up` in the background, with systemd, launchd or the Task Scheduler."""


@command("install", parent=service)
@jobs_argument
@click.option("--dry-run", is_flag=True, help="Print the files, and change nothing.")
@json_option
def install(jobs: "tuple[Job, ...]", dry_run: bool, as_json: bool) -> None:
    """Start the services, now and at each login.

    By default the watcher, and `up` too if a backup folder is set. They get the
    variables that move your sources, so install them again when you change one.
    """
    root = archive_root()
    chosen = list(dict.fromkeys(jobs)) or services.needed_jobs(root)
    if dry_run:
        files = {path: text for job in chosen for path, text in services.texts(root, job).items()}
        if as_json:
            print_json({str(path): text for path, text in files.items()})
        else:
            click.echo("\n".join(f"==> {path}\n{text}" for path, text in files.items()))
        return
    for job in chosen:
        services.install(root, job)
    _print_states([services.state(root, job) for job in chosen], as_json)


@command("status", parent=service)
@json_option
def status(as_json: bool) -> None:
    """Say whether each service is installed and running."""
    _print_states([services.state(archive_root(), job) for job in services.JOBS], as_json)


@command("uninstall", parent=service)
@jobs_argument
@json_option
def uninstall(jobs: "tuple[Job, ...]", as_json: bool) -> None:
    """Stop the services and remove them; by default both. The archive stays."""
    removed = [job for job in jobs or services.JOBS if services.uninstall(archive_root(), job)]
    if as_json:
        print_json(removed)
    else:
        click.echo(f"Removed: {', '.join(removed)}." if removed else "Nothing was installed.")


@command("run", parent=service)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def run(file: Path) -> None:
    """Run a service with the variables and the log that FILE names. The Task Scheduler starts this."""
    try:
        launch = json.loads(file.read_bytes())
        os.environ.update(launch["environment"])
        arguments = list(launch["arguments"])
        log = os.fspath(launch["log"])
    except (ValueError, LookupError, TypeError):
        raise click.UsageError(f"{file} is damaged. Run `threadkeep service install`.") from None
    # It stays open until the process ends, so that a last error reaches it.
    sys.stderr = open(log, "a", buffering=1, encoding="utf-8", errors="replace", opener=private)  # noqa: SIM115
    sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    click.get_current_context().find_root().command.main(arguments, "threadkeep", windows_expand_args=False)


def _print_states(states: "list[ServiceState]", as_json: bool) -> None:
    if as_json:
        print_json(states)
        return
    for state in states:
        if not state.is_installed:
            click.echo(f"{state.job}: not installed. See `threadkeep service install {state.job}`.")
            continue
        running = "running" if state.is_running else "installed, but not running"
        click.echo(f"{state.job}: {running}, as {state.name} of {state.manager}.")
        click.echo(inert(f"  File: {state.file}\n  Log:  {state.log}"))
        if not state.is_current:
            click.echo("  Its program or its variables are not those of this shell. See `threadkeep service install`.")
