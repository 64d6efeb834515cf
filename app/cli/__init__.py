"""The command line. A command's module loads only when it is run, so a search never waits for Prefect."""

import gc
import importlib
import io
import sys

import click

from ...archive.errors import ThreadkeepError, UsageError
from .common import archive_option, warn

# The commands, in the order of --help, under the module of this package that defines them.
_MODULES = {
    "ingest": "ingest sync rebuild",
    "backfill": "backfill",
    "demo": "demo",
    "sources": "sources",
    "search": "search",
    "similar": "similar",
    "read": "list show raw attachment",
    "serve": "serve",
    "mcp": "mcp",
    "export": "export secrets",
    "sql": "sql",
    "report": "report",
    "answers": "tree blame resume",
    "evidence": "evidence",
    "price": "price",
    "annotate": "tag note star rename correct cite",
    "queries": "query",
    "collections": "collection",
    "labels": "labels",
    "orchestrate": "up env runs",
    "status": "status",
    "doctor": "doctor",
    "backup": "backup restore",
    "forget": "forget gc",
}
COMMANDS = {name: module for module, names in _MODULES.items() for name in names.split()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        defined = vars(importlib.import_module(f"{__name__}.{COMMANDS[cmd_name]}")).values()
        return next(found for found in defined if isinstance(found, click.Command) and found.name == cmd_name)


@click.group(
    "threadkeep", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="threadkeep")
@archive_option
def cli() -> None:
    """One local, permanent, searchable archive of your AI conversations and coding-agent runs."""


def main() -> None:
    gc.set_threshold(200_000)  # Imports make many objects, and none are garbage.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="")
    try:
        cli(prog_name="threadkeep", windows_expand_args=False)
    except ThreadkeepError as error:
        warn(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except Exception as error:
        from ...archive.pipeline.retry_policy import STORAGE_ERRORS

        if not isinstance(error, STORAGE_ERRORS):
            raise
        reason = f"{error} ({type(error).__name__})"
        if isinstance(error, OSError) and error.strerror:
            reason = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        warn(f"Error: {reason}. Nothing in the archive is lost.")
        sys.exit(1)
    finally:
        gc.freeze()  # Or the interpreter would search every module for garbage as it exits.
