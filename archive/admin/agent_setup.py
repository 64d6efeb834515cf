"""Installing the skill and the session-start hook in an agent's own folders, and taking them out."""

import os
import shlex
import sys
from collections.abc import Collection, MutableMapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UsageError
from ..sources.places.base import tool_home
from .agent_skill import MARK, skill_text
from .config_files import edited_text
from .user_files import rewrite

_HOOK_ARGUMENTS = "recent --hook"
_HOOK_SECONDS = 10


class Agent(NamedTuple):
    name: str
    folder: Path
    skill: Path
    hooks: Path


class Change(NamedTuple):
    """A file's new text. None removes the file."""

    path: Path
    text: str | None


def chosen_agents(names: Collection[str]) -> list[Agent]:
    """Return the agents with these names, or with no name, those that have a folder on this machine."""
    home = Path.home()
    claude = tool_home(os.environ, "CLAUDE_CONFIG_DIR", home / ".claude")
    codex = tool_home(os.environ, "CODEX_HOME", home / ".codex")
    known = [
        Agent("claude-code", claude, claude / "skills/threadkeep/SKILL.md", claude / "settings.json"),
        Agent("codex", codex, home / ".agents/skills/threadkeep/SKILL.md", codex / "hooks.json"),
    ]
    if names:
        return [agent for agent in known if agent.name in names]
    return [agent for agent in known if agent.folder.is_dir()]


def program(root: Path) -> str:
    """Return a shell command that runs this Threadkeep on this archive, whatever the agent's PATH."""
    # Without -P, Python would import modules from the project that the agent works in.
    return shlex.join([Path(sys.executable).as_posix(), "-P", "-m", "threadkeep", "--archive", root.as_posix()])


def hook_settings(root: Path) -> dict[str, Any]:
    """Return the hook alone, in the form that both Claude Code and Codex read."""
    return {"hooks": {"SessionStart": [_hook_group(root)]}}


def install(root: Path, agents: list[Agent], parts: Collection[str]) -> list[Path]:
    """Install the `parts`, "skill" and "hook", and return the files that changed."""
    changes = []
    for agent in agents:
        if "skill" in parts:
            if agent.skill.exists() and not _is_our_skill(agent.skill):
                raise UsageError(f"{agent.skill} is your own. Move it away, or install only the hook.")
            changes.append(Change(agent.skill, skill_text(program(root))))
        if "hook" in parts:
            changes += _hook_change(agent.hooks, _hook_group(root))
    return _apply(changes)


def uninstall(agents: list[Agent], parts: Collection[str]) -> list[Path]:
    """Take out what `install` wrote, and return the files that changed."""
    changes = []
    for agent in agents:
        if "skill" in parts and _is_our_skill(agent.skill):
            changes.append(Change(agent.skill, None))
        if "hook" in parts:
            changes += _hook_change(agent.hooks, None)
    return _apply(changes)


def _apply(changes: list[Change]) -> list[Path]:
    changed = []
    for path, text in changes:
        if text is None:
            path.unlink(missing_ok=True)
            with suppress(OSError):  # The user keeps other files there.
                path.parent.rmdir()
        elif path.exists() and path.read_bytes() == text.encode("utf-8", "backslashreplace"):
            continue
        else:
            rewrite(path, text)
        changed.append(path)
    return changed


def _is_our_skill(path: Path) -> bool:
    return path.is_file() and MARK.encode() in path.read_bytes()


def _hook_group(root: Path) -> dict[str, Any]:
    hook = {"type": "command", "command": f"{program(root)} {_HOOK_ARGUMENTS}", "timeout": _HOOK_SECONDS}
    return {"matcher": "startup|clear", "hooks": [hook]}


def _is_our_hook(hook: Any) -> bool:
    command = str(hook.get("command")) if isinstance(hook, dict) else ""
    return " -m threadkeep " in command and command.endswith(_HOOK_ARGUMENTS)


def _hook_change(path: Path, wanted: dict[str, Any] | None) -> list[Change]:
    """Work out the settings file with our hook as `wanted`, or without it. The list is empty if it is so already."""
    text = edited_text(path, partial(_add_hook, wanted=wanted) if wanted else _remove_hook)
    return [] if text is None else [Change(path, text)]


def _add_hook(settings: MutableMapping[str, Any], wanted: dict[str, Any]) -> None:
    groups = settings.setdefault("hooks", {}).setdefault("SessionStart", [])
    installed = [hook for group in groups for hook in group.get("hooks", []) if _is_our_hook(hook)]
    for hook in installed:  # The user may have changed its matcher or its timeout.
        hook["command"] = wanted["hooks"][0]["command"]
    if not installed:
        groups.append(wanted)


def _remove_hook(settings: MutableMapping[str, Any]) -> None:
    """Remove our hook, and each container that held nothing else."""
    groups = settings.get("hooks", {}).get("SessionStart", [])
    ours = [group for group in groups if any(map(_is_our_hook, group.get("hooks", [])))]
    for group in ours:
        group["hooks"] = [hook for hook in group["hooks"] if not _is_our_hook(hook)]
        if not group["hooks"]:
            groups.remove(group)
    if ours and not groups:
        del settings["hooks"]["SessionStart"]
        if not settings["hooks"]:
            del settings["hooks"]
