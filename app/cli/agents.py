"""Commands that give coding agents a memory: the skill, and the session-start hook."""

import json
import logging
import os
import sys
import threading
from pathlib import Path

import click

from ...archive.config import locate
from ...archive.errors import UsageError, location
from .common import archive_root, command, indexed_root, inert, json_option, open_archive, print_outcome, warn

logger = logging.getLogger(__name__)
_PARTS = ("skill", "hook")
_HOOK_DEADLINE_SECONDS = 8  # The agent reports a hook that takes ten as failed.

agent_option = click.option(
    "--agent",
    "names",
    multiple=True,
    type=click.Choice(["claude-code", "codex"]),
    help="By default, each one that has a folder on this machine.",
)
only_option = click.option("--only", type=click.Choice(_PARTS), help="By default, both.")


@command(cls=click.Group)
def agents() -> None:
    """Give Claude Code and Codex a skill for Threadkeep, and a hook that recalls recent work."""


@command("install", parent=agents)
@agent_option
@only_option
@json_option
def install_agents(names: tuple[str, ...], only: str | None, as_json: bool) -> None:
    """Install the skill and the session-start hook. The agent's other settings stay."""
    from ...archive.admin import agent_setup
    from ...archive.store import generations

    chosen = agent_setup.chosen_agents(names)
    if not chosen:
        raise UsageError("Neither Claude Code nor Codex has a folder here. Name one with --agent.")
    changed = agent_setup.install(archive_root(), chosen, [only] if only else _PARTS)
    _print_changes(changed, as_json)
    if any(agent.name == "codex" and agent.hooks in changed for agent in chosen):
        warn("Codex runs the hook once you have trusted it: type /hooks there.")
    if only != "skill" and not generations.current_fault(archive_root()):
        open_archive().masker()  # The first scan for secrets is too slow for a hook.


@command("uninstall", parent=agents)
@agent_option
@only_option
@json_option
def uninstall_agents(names: tuple[str, ...], only: str | None, as_json: bool) -> None:
    """Remove the skill and the hook, and nothing else."""
    from ...archive.admin import agent_setup

    chosen = agent_setup.chosen_agents(names or ("claude-code", "codex"))
    _print_changes(agent_setup.uninstall(chosen, [only] if only else _PARTS), as_json)


@command("unregister", parent=agents)
@json_option
def unregister_mcp(as_json: bool) -> None:
    """Take the MCP server that `setup` registered out of each agent's settings."""
    from ...archive.admin import mcp_registration

    clients = mcp_registration.known_clients()
    _print_changes([client.file for client in clients if mcp_registration.unregister(client)], as_json)


@command("print", parent=agents)
@click.argument("part", type=click.Choice(_PARTS))
def print_part(part: str) -> None:
    """Print the skill or the hook, and install nothing."""
    from ...archive.admin import agent_setup, agent_skill

    if part == "skill":
        click.echo(agent_skill.skill_text(agent_setup.program(archive_root())), nl=False)
    else:
        click.echo(json.dumps(agent_setup.hook_settings(archive_root()), indent=2))


def _print_changes(changed: list[Path], as_json: bool) -> None:
    message = "\n".join(f"Changed {path}" for path in changed) or "Nothing needed to change."
    print_outcome(changed, as_json, message)


@command()
@click.option("--hook", is_flag=True, help="Run as a session-start hook: read its input, and never fail.")
def recent(hook: bool) -> None:
    """Print a few masked lines on the latest sessions of this folder's project."""
    if hook:
        _run_hook(click.get_current_context().meta.get("threadkeep.archive"))
        return
    from ...archive.admin.recent_work import recent_work

    text = recent_work(indexed_root(), os.getcwd())
    if text:
        click.echo(inert(text))
    else:
        warn("The archive has no session of this project.")


def _run_hook(archive: str | None) -> None:
    """Answer in time, or not at all."""
    worker = threading.Thread(target=_answer_hook, args=(archive,), daemon=True)
    worker.start()
    worker.join(_HOOK_DEADLINE_SECONDS)
    if worker.is_alive():
        os._exit(0)  # A normal exit can abort while a thread waits for standard input.


def _answer_hook(archive: str | None) -> None:
    try:
        from ...archive.admin.recent_work import recent_work

        event = json.loads(sys.stdin.buffer.read() or b"{}")
        text = recent_work(locate(archive), event.get("cwd") or os.getcwd(), event.get("session_id"))
        if text:
            click.echo(json.dumps({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}))
    except Exception as error:  # Whatever is wrong here, the agent must still start.
        logger.info("The hook gave nothing: %s", location(error))
