"""How each tool that keeps plain files lays out a session, so that it can be put back."""

import json
import re
import sys
from collections.abc import Callable
from hashlib import md5, sha256
from pathlib import Path
from typing import NamedTuple

from ..sources.common import as_dict

_LONGEST_CLAUDE_FOLDER = 200
_BASE_36 = "0123456789abcdefghijklmnopqrstuvwxyz"


class Layout(NamedTuple):
    """A session's files lie in `top`, or in its project's folder there. Paths below are from that place.

    In each of them, {id} stands for the session's own id, and {short} for its first eight characters.
    """

    top: str  # The name of the one of the tool's usual folders that holds its sessions.
    transcript: str  # A regex.
    subagent: str | None = None  # A regex, with the subagent's id. By default, as `transcript`.
    # How the paths of its other files start. Nothing that sessions share may start so.
    companions: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # The files without which the tool cannot resume it.
    project: Callable[[str], str] | None = None  # Names a project's folder, given the working folder.
    # For a tool that keeps a list of its projects: looks that name up, given `top` and the working folder.
    listed_project: Callable[[Path, str], str | None] | None = None
    usual_name: str | None = None  # For a transcript that was archived under another name. {time} is its start.
    filed_under: Callable[[str], str] | None = None  # Gives the path for a name, where the recorded folder is no guide.
    # Given a file's first line, returns a regex for the name of the file whose history it continues.
    ancestor: Callable[[bytes], str | None] | None = None
    note: str | None = None  # For the user. A tool that has no resume command needs one.
    last_top_wins: bool = False  # Of several folders named `top`, the tool writes to the last, and not the first.


def _utf16_units(text: str) -> list[int]:
    """Return the characters as JavaScript counts them."""
    data = text.encode("utf-16-le", "surrogatepass")
    return [int.from_bytes(data[start : start + 2], "little") for start in range(0, len(data), 2)]


def _dashed(cwd: str) -> str:
    return re.sub("[^a-zA-Z0-9]", "-", "".join(map(chr, _utf16_units(cwd))))


def _claude_project(cwd: str) -> str:
    """A long name is cut, and ends with the path's 32-bit string hash in base 36."""
    name = _dashed(cwd)
    if len(name) <= _LONGEST_CLAUDE_FOLDER:
        return name
    unsigned = 0
    for unit in _utf16_units(cwd):
        unsigned = (unsigned * 31 + unit) % 2**32
    magnitude = min(unsigned, 2**32 - unsigned)
    digits = ""
    while magnitude:
        magnitude, digit = divmod(magnitude, 36)
        digits = _BASE_36[digit] + digits
    return f"{name[:_LONGEST_CLAUDE_FOLDER]}-{digits or '0'}"


def _codex_day(name: str) -> str:
    """Codex resumes only what is in sessions/, so a thread that it had archived goes there too."""
    year, month, day = name.removeprefix("rollout-")[:10].split("-")
    return f"{year}/{month}/{day}/{name}"


def _codex_ancestor(first_line: bytes) -> str | None:
    try:
        header = as_dict(as_dict(json.loads(first_line)).get("payload"))
    except (ValueError, RecursionError):
        return None
    rollout = as_dict(header.get("history_base")).get("thread_id")
    return rf"{_ROLLOUT}[^/]*{re.escape(rollout)}\.jsonl" if isinstance(rollout, str) else None


def _gemini_project(cwd: str) -> str:
    """This is the older name. When Gemini CLI first meets a project, it takes over the folder of that name."""
    return sha256(cwd.encode("utf-8", "replace")).hexdigest()


def _gemini_listed_project(top: Path, cwd: str) -> str | None:
    try:
        projects = as_dict(as_dict(json.loads(top.with_name("projects.json").read_bytes())).get("projects"))
    except (OSError, ValueError):
        return None
    name = projects.get(cwd) or projects.get(cwd.lower())  # On Windows, the list is in lower case.
    return name if isinstance(name, str) else None


def _pi_project(cwd: str) -> str:
    inner = re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", cwd))
    return f"--{inner}--"


def _qwen_project(cwd: str) -> str:
    return _dashed(cwd.lower() if sys.platform == "win32" else cwd)


def _kimi_project(cwd: str) -> str:
    return md5(cwd.encode("utf-8", "replace"), usedforsecurity=False).hexdigest()


def _droid_project(cwd: str) -> str:
    return re.sub(r"[/\\:]+", "-", cwd)


def _openclaw_live_name(name: str) -> str:
    """OpenClaw sets a transcript aside by adding a reason and a time to its name."""
    return name.partition(".jsonl")[0] + ".jsonl"


_ROLLOUT = r"rollout-\d\d\d\d-\d\d-\d\dT"
# docs/revive.md says why each other tool is left out.
LAYOUTS = {
    "claude-code": Layout(
        top="projects",
        transcript=r"{id}\.jsonl",
        subagent=r"agent-{id}\.jsonl",  # Only before 2.1 do they lie beside their session.
        companions=("{id}/",),
        project=_claude_project,
        usual_name="{id}.jsonl",
    ),
    "codex": Layout(
        top="sessions",
        transcript=_ROLLOUT + r"[\d-]+-{id}(?:_[\w-]+)?\.jsonl",
        usual_name="rollout-{time}-{id}.jsonl",
        filed_under=_codex_day,
        ancestor=_codex_ancestor,
    ),
    "gemini-cli": Layout(
        top="tmp",
        transcript=r"chats/session-[^/]*{short}\.jsonl?",
        subagent=r"chats/(?:[^/]+/{id}|session-[^/]*{short})\.jsonl?",
        companions=("chats/{id}/", "tool-outputs/session-{id}/", "{id}/"),
        project=_gemini_project,
        listed_project=_gemini_listed_project,
        note="Gemini CLI goes by a chat's own date when it deletes old ones, so resume this one before any other.",
    ),
    "copilot-cli": Layout(
        top="session-state",
        transcript=r"{id}/events\.jsonl",
        companions=("{id}/",),
        usual_name="{id}/events.jsonl",
    ),
    "pi": Layout(
        top="sessions",
        transcript=r"[^/]*_{id}\.jsonl",
        project=_pi_project,
        usual_name="{time}-000Z_{id}.jsonl",
    ),
    "qwen-code": Layout(
        top="projects",
        transcript=r"chats/{id}\.jsonl",
        companions=("subagents/{id}/",),
        project=_qwen_project,
        usual_name="chats/{id}.jsonl",
        last_top_wins=True,
    ),
    "kimi-cli": Layout(
        top="sessions",
        transcript=r"{id}/wire\.jsonl",
        companions=("{id}/",),
        needs=("{id}/context.jsonl",),
        project=_kimi_project,
        note="Kimi CLI looks only in folders that it knows. If it has never run in this one, start it once first.",
    ),
    "droid": Layout(
        top="sessions",
        transcript=r"{id}\.jsonl",
        companions=("{id}.settings.json",),
        project=_droid_project,
    ),
    "kiro": Layout(
        top="sessions",
        transcript=r"cli/{id}\.jsonl",
        companions=("cli/{id}.json",),
        needs=("cli/{id}.json",),
    ),
    "cline": Layout(
        top="sessions",
        transcript=r"{id}/{id}\.messages\.json",
        companions=("{id}/",),
        needs=("{id}/{id}.json",),
    ),
    "roo": Layout(
        top="tasks",
        transcript=r"{id}/api_conversation_history\.json",
        companions=("{id}/",),
        needs=("{id}/ui_messages.json", "{id}/history_item.json"),
        note="Open Roo Code, and pick the task from its history.",
    ),
    "continue": Layout(
        top="sessions",
        transcript=r"{id}\.json",
        note="Pick the session in `cn ls`. The editor's own list is a file that sessions share, and stays as it is.",
    ),
    "amp": Layout(
        top="threads",
        transcript=r"{id}\.json",
        note="Pick the thread in Amp. Its newer releases read threads only from its server.",
    ),
    "openclaw": Layout(
        top="sessions",
        transcript=r"{id}(?:-topic-[^/]*)?\.jsonl(?:\.(?:deleted|reset)\.[^/]+)?",
        filed_under=_openclaw_live_name,
        note="Name the session to OpenClaw by its id. Its list is a file that sessions share, and stays as it is.",
    ),
}
