"""Commands for Prefect and past runs."""

import shlex
import sys
from typing import TYPE_CHECKING

import click

from ...archive.config import locate
from ...archive.errors import NotFoundError
from .common import (
    archive_root,
    byte_size,
    command,
    inert,
    json_option,
    local_time,
    open_archive,
    print_json,
    print_table,
)
from .progress import until_stopped

if TYPE_CHECKING:
    from ...schemas.operations import PrefectServer, Run

_ASSIGNMENTS = {"sh": "export {}={}", "fish": "set -gx {} {}", "powershell": "$env:{} = '{}'"}


@command()
@click.option("--port", type=click.IntRange(0, 65535), default=4270, show_default=True, help="0 takes any free one.")
def up(port: int) -> None:
    """Run Prefect: its UI, a nightly ingest and weekly maintenance.

    The server listens on this machine only, behind a generated password. Stop it with Ctrl-C.
    """
    from ...flows.up import up

    root = archive_root()
    env_command = "threadkeep env" + ("" if root == locate() else f" --archive {shlex.quote(str(root))}")

    def announce(server: "PrefectServer") -> None:
        # A service's output goes to a journal that others may read.
        password = server.password if sys.stdout.isatty() else f"see `{env_command}`"
        setup = f"{env_command} | Invoke-Expression" if sys.platform == "win32" else f'eval "$({env_command})"'
        click.echo(f"Prefect UI: {server.ui_url}\nPassword:   {password}")
        click.echo(f"To use the `prefect` command with it:\n  {setup}\n  prefect deployment run ingest/nightly")

    click.echo("Starting Prefect…", err=True)
    with until_stopped():
        up(root, port, announce)


@command()
@click.option(
    "--shell",
    type=click.Choice(list(_ASSIGNMENTS)),
    default="powershell" if sys.platform == "win32" else "sh",
    help="Whose syntax to print.",
)
@click.option("--deployments", is_flag=True, help="Print a prefect.yaml instead, for a Prefect server of your own.")
@json_option
def env(shell: str, deployments: bool, as_json: bool) -> None:
    """Print the settings that point `prefect` at `threadkeep up`."""
    if deployments:
        from ...flows.deployments import prefect_yaml

        click.echo(prefect_yaml(), nl=False)
        return
    server = open_archive().prefect_server()
    if server is None:
        if shell != "powershell" and not as_json and not sys.stdout.isatty():
            click.echo("false")  # `eval` of nothing succeeds, and `prefect` would go on with another server.
        raise NotFoundError("`threadkeep up` is not running for this archive, or is still starting.")
    settings = {
        "PREFECT_API_URL": server.api_url,
        "PREFECT_API_AUTH_STRING": server.password,
        "DO_NOT_TRACK": "1",
    }
    if as_json:
        print_json(settings)
        return
    for name, value in settings.items():
        quoted = value.replace("'", "''") if shell == "powershell" else shlex.quote(value)
        click.echo(_ASSIGNMENTS[shell].format(name, quoted))


@command()
@click.argument("number", metavar="[RUN]", type=int, required=False)
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True)
@json_option
def runs(number: int | None, limit: int, as_json: bool) -> None:
    """List past runs, or show the stage timings of one."""
    found = open_archive().runs(limit if number is None else sys.maxsize)
    if number is not None:
        found = [run for run in found if run.run_id == number]
        if not found:
            raise NotFoundError(f"There is no run {number}. `threadkeep runs` lists them.")
    if as_json:
        print_json(found if number is None else found[0])
    elif not found:
        click.echo("No runs yet. A pass with nothing to do is not recorded.")
    else:
        _print_runs(found)
        if number is not None:
            _print_stages(found[0])


def _print_runs(found: "list[Run]") -> None:
    headings = ("run", "started", "command", "seconds", "new", "updated", "problems", "outcome")
    rows = []
    for run in found:
        started = local_time(run.started_at)
        seconds = round(run.seconds, 1)
        outcome = run.error or (f"{run.failed} unreadable" if run.failed else "done")
        rows.append((run.run_id, started, run.command, seconds, run.new, run.updated, run.problems, outcome))
    print_table(headings, rows, widest=60)


def _print_stages(run: "Run") -> None:
    headings = ("stage", "batches", "bytes", "rows", "MB/s", "busy s", "waiting s", "retries", "failures")
    rows = [
        (
            timing.stage,
            timing.batches,
            byte_size(timing.bytes) if timing.bytes else None,
            timing.rows,
            round(timing.bytes / 1e6 / timing.busy_seconds, 1) if timing.bytes else None,
            round(timing.busy_seconds, 2),
            round(timing.waiting_seconds, 2),
            timing.retries,
            timing.failures,
        )
        for timing in run.stages
    ]
    click.echo()
    print_table(headings, rows)
    if run.error:
        click.echo(f"\n{inert(run.error)}")
