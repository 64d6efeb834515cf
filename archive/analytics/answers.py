"""Answers about one session or one file."""

import os
import re
import shlex
import sys
from collections import defaultdict
from pathlib import Path

from ...schemas.answers import Blame, Profile, Resume, Tree, TreeNode
from ..errors import NotFoundError, UsageError
from ..ids import SHORT_ID_LENGTH, public
from ..store.generations import Connection
from ..store.statements import statements
from .engine import Row, Run

SQL = statements(__file__)
_RESUME_COMMANDS = {
    "claude-code": "claude --resume",
    "cline": "cline --id",
    "codex": "codex resume",
    "gemini-cli": "gemini --resume",
    "copilot-cli": "copilot --resume",
    "droid": "droid --resume",
    "grok-build": "grok --resume",
    "hermes": "hermes --resume",
    "kimi-cli": "kimi --session",
    "kimi-code": "kimi --session",
    "kiro": "kiro-cli chat --resume-id",
    "mistral-vibe": "vibe --resume",
    "opencode": "opencode --session",
    "pi": "pi --session",
    "qwen-code": "qwen --resume",
}
_ADDRESSES = {"chatgpt": "https://chatgpt.com/c/", "claude-ai": "https://claude.ai/chat/"}
_PLAIN_ID = re.compile(r"\w[\w.:-]*", re.A)  # So it is never read as an option, or as more than one word.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def profile(run: Run, session: str) -> Profile:
    """Return a session's summary, counts and cost."""
    (row,) = run(SQL["profile"], {"session": session})
    return Profile(**row)


def tree(run: Run, session: str) -> Tree:
    """List the whole family of a session, each member after its parent, with their costs."""
    rows = run(SQL["tree"], {"session": session})
    known = {row["session_id"] for row in rows}
    children: dict[str | None, list[Row]] = defaultdict(list)
    for row in reversed(rows):
        parent = row["parent_session_id"]
        children[parent if parent in known else None].append(row)
    nodes = []
    waiting = [(row, 0) for row in children[None]]
    while waiting:
        row, depth = waiting.pop()
        nodes.append(TreeNode(**row, depth=depth))
        waiting += [(child, depth + 1) for child in children[row["session_id"]]]
    costs = [node.cost_usd for node in nodes if node.cost_usd is not None]
    return Tree(
        session_id=session,
        nodes=nodes,
        cost_usd=round(sum(costs), 9) if costs else None,
        unpriced_tokens=sum(node.unpriced_tokens or 0 for node in nodes),
        lower_bound_sessions=sum(node.usage_status == "lower_bound" for node in nodes),
        missing_usage_sessions=sum(node.usage_status == "missing" for node in nodes),
    )


def blame(run: Run, path: str) -> list[Blame]:
    """List the sessions that edited a path. One that does not exist here also matches the ends of paths."""
    if not path.strip():
        raise UsageError("Give the path of a file or a folder.")
    path = path.replace("\0", "\ufffd")
    whole = Path(os.path.abspath(os.path.expanduser(path)))
    # Looking at a UNC path would contact that machine.
    is_here = not path.startswith(("\\\\", "//")) and os.path.exists(whole)
    if is_here:
        real = Path(os.path.realpath(whole))
        tail = None
    else:
        real = whole
        tail = "/" + path.replace("\\", "/").removeprefix("./").strip("/")
    values = {"whole": whole.as_posix(), "real": real.as_posix(), "tail": tail}
    return [Blame(**row) for row in run(SQL["blame"], values)]


def resumable(db: Connection, session: int) -> int:
    """Return the session, or for a subagent, the session that it worked for."""
    while True:
        found = db.execute(SQL["resumable"], {"session": session}).fetchall()
        if not found:
            raise NotFoundError("A subagent is resumed through its parent, which is not in the archive.")
        ((parent, is_subagent),) = found
        if not is_subagent:
            return session
        session = parent


def resume(db: Connection, session: int) -> Resume:
    """Return the command or address that resumes a session, and say if its tool has lost it."""
    from ..transcripts import tool_files  # It loads the parsers, which no other answer needs.

    subject = tool_files.subject(db, resumable(db, session))
    origin = subject.origin
    native_id = subject.native_id
    short_id = public(subject.id)[:SHORT_ID_LENGTH]
    found = tool_files.whereabouts(db, subject)
    # These tools' commands do not know the sessions that their editors keep in another form.
    is_of_editor = origin in ("cline", "kiro") and not found.can_revive
    if is_of_editor or (origin not in _RESUME_COMMANDS and origin not in _ADDRESSES):
        advice = _advice(short_id, can_revive=found.can_revive and bool(found.is_gone))
        raise NotFoundError(f"No command is known that resumes a session of {origin}. {advice}")
    answer = Resume(session_id=public(subject.id), origin=origin, native_id=native_id, cwd=subject.cwd)
    if origin in _ADDRESSES:
        answer.url = _ADDRESSES[origin] + _plain_id(origin, native_id)
        return answer
    answer.arguments = [*_RESUME_COMMANDS[origin].split(), _plain_id(origin, native_id)]
    answer.cwd = found.cwd
    answer.command = resume_command(origin, native_id, found.cwd)
    answer.transcript_gone = found.is_gone
    if found.is_gone:
        answer.revive_command = f"threadkeep {'revive' if found.can_revive else 'handoff'} {short_id}"
        advice = _advice(short_id, can_revive=found.can_revive)
        answer.gone_advice = f"Its transcript is gone from this machine, so {origin} cannot resume it. {advice}"
    return answer


def _advice(short_id: str, *, can_revive: bool) -> str:
    if can_revive:
        return f"`threadkeep revive {short_id}` puts its files back."
    return f"`threadkeep handoff {short_id}` writes a brief from which any agent can go on."


def resume_command(origin: str, native_id: str, cwd: str | None) -> str | None:
    """Return the shell command that resumes a session, or None if its tool has none."""
    if origin not in _RESUME_COMMANDS:
        return None
    if origin == "kimi-code" and "_" not in native_id:  # It keeps Kimi CLI's id here, but has a longer one there.
        native_id = f"ses_{native_id}"
    return _in_folder(cwd, f"{_RESUME_COMMANDS[origin]} {_plain_id(origin, native_id)}")


def _plain_id(origin: str, native_id: str) -> str:
    if not _PLAIN_ID.fullmatch(native_id):
        raise NotFoundError(f"The id {native_id!r} is not one that {origin} would give, so no command is offered.")
    return native_id


def _in_folder(folder: str | None, command: str) -> str:
    """Put a change of folder before a command: for PowerShell on Windows, and a POSIX shell elsewhere."""
    if not folder:
        return command
    if _CONTROL.search(folder):
        raise NotFoundError(f"The folder {folder!r} has control characters in its name, so no command is offered.")
    if sys.platform == "win32":
        literal = re.sub("['‘’‚‛]", r"\g<0>\g<0>", folder)
        return f"Set-Location -LiteralPath '{literal}'; if ($?) {{ {command} }}"
    if folder.startswith("-"):  # Or cd would take it for an option.
        folder = f"./{folder}"
    return f"cd {shlex.quote(folder)} && {command}"
