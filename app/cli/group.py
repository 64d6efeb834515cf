"""The `threadkeep` command. A command's module loads only when it is run, so a search never waits for Prefect."""

import importlib

import click

from .common import global_options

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
        module = importlib.import_module(f".{COMMANDS[cmd_name]}", __package__)
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches  # Only a misspelt command needs it.

            for similar in get_close_matches(name, COMMANDS, n=1):
                ctx.fail(f"No such command {name!r}. Did you mean {similar!r}?")
        return super().resolve_command(ctx, args)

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
