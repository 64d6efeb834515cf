"""The command line. A command's module loads only when it is run, so a search never waits for
Prefect.
"""

import gc
import importlib
import io
import sys

gc.set_threshold(200_000)  # Imports make many objects, and none are garbage.

import click  # noqa: E402

from ...archive.errors import ThreadkeepError, UsageError  # noqa: E402
from .common import global_options, warn  # noqa: E402

# The commands of each job, in the order of --help, each with the module of this package that defines it.
JOBS = {
    "Every day": {
        "search": "search",
        "list": "sessions",
        "show": "show",
        "serve": "serve",
        "report": "report",
        "digest": "digest",
        "fix": "fix",
        "resume": "resume",
        "handoff": "handoff",
        "revive": "revive",
    },
    "Set up and archive": {
        "setup": "setup",
        "sync": "ingest",
        "ingest": "ingest",
        "backfill": "backfill",
        "sources": "sources",
        "status": "status",
        "service": "service",
        "demo": "demo",
    },
    "Ask more": {
        "sql": "sql",
        "tree": "tree",
        "blame": "blame",
        "evidence": "evidence",
        "similar": "similar",
        "meaning": "meaning",
        "price": "price",
        "raw": "raw",
        "attachment": "raw",
    },
    "Share, and work with agents": {
        "export": "export",
        "secrets": "secrets",
        "mcp": "mcp",
        "agents": "agents",
        "recent": "agents",
        "statusline": "statusline",
    },
    "Your own notes": {
        "tag": "marks",
        "note": "notes",
        "star": "marks",
        "rename": "marks",
        "correct": "marks",
        "cite": "citations",
        "query": "queries",
        "collection": "collections",
        "labels": "labels",
    },
    "Keep it safe": {
        "backup": "backup",
        "restore": "backup",
        "merge": "merge",
        "key": "key",
        "doctor": "doctor",
        "forget": "forget",
        "gc": "doctor",
        "rebuild": "ingest",
    },
    "Prefect": {
        "up": "orchestrate",
        "env": "orchestrate",
        "runs": "orchestrate",
    },
}
COMMANDS = {name: module for commands in JOBS.values() for name, module in commands.items()}


class _LazyGroup(click.Group):
    """A group that imports a command's module only when that command is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f".{COMMANDS[cmd_name]}", __name__)
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, names in JOBS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            rows = [(name.ljust(width), command.short_help or "") for name, command in commands.items() if command]
            with formatter.section(job):
                formatter.write_dl(rows)


@click.group(
    "threadkeep",
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="threadkeep")
@global_options
def cli() -> None:
    """One local, permanent, searchable archive of your AI conversations and coding-agent runs."""


def main() -> None:
    """Run the command line, and turn each failure that a user can act on into a message."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="")
    try:
        cli(prog_name="threadkeep", windows_expand_args=False)
    except ThreadkeepError as error:
        warn(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except Exception as error:
        from ...archive.pipeline.retry_policy import STORAGE_ERRORS, with_place

        if not isinstance(error, STORAGE_ERRORS):
            raise
        warn(f"Error: {with_place(error, _describe(error))}. Nothing in the archive is lost.")
        sys.exit(1)
    finally:
        gc.freeze()  # Or the interpreter would search every module for garbage as it exits.


def _describe(error: BaseException) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return f"{error} ({type(error).__name__})"
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    return error.strerror
