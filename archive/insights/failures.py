"""How each failed call failed, and which part of its command line the output blames."""

import re
from typing import NamedTuple

from ...schemas.records import ToolResult
from ..ids import identity
from ..store.generations import Connection
from ..store.pages import Bodies
from ..store.statements import statements
from .shell import Command, commands_in

SQL = statements(__file__)
_NOTICE_LENGTH = 300  # The harness's own words are at the start of the output, or at its end.
_EVIDENCE_LENGTH = 6000
_CULPRIT_LENGTH = 160
_TIMEOUT_STATUS = 124
_INTERRUPT_STATUS = 130
_NOT_FOUND_STATUS = 127

_INTERRUPTED = re.compile(r"^(?:\[Request interrupted by user|aborted(?: by user|$)|Interrupted by user)", re.M)
_CANCELLED = re.compile(r"(?:<tool_use_error>)?(?:Sibling tool call errored|Cancelled: parallel tool call)")
_DENIED = re.compile(r"Permission to use \S+ .*has been denied|Permission for this", re.S)
_TIMED_OUT = re.compile(
    r"^(?:<tool_use_error>|Error: )?(?:[Cc]ommand|Request|\w+ search) timed out|^TimeoutError", re.M
)
_JOINS_COMMANDS = re.compile(r"[;|\n]|&&")
_SHELL_ERROR = re.compile(r"^(?:\(eval\)|(?:/\S*/)?(?:ba|z|da)?sh):.*", re.M)

# These answer "no" with the status 1.
_QUESTIONS = {"rg", "grep", "egrep", "fgrep", "ag", "ack", "pgrep", "which", "lsof", "diff", "cmp", "test", "[", "[["}
# These hardly fail, or else start a line with their name when they do.
_PLAIN_TOOLS = {
    *("", "awk", "cat", "cd", "chmod", "cp", "cut", "date", "echo", "export", "find", "head", "jq", "ln", "ls"),
    *("mkdir", "mv", "nl", "printf", "pwd", "rm", "sed", "set", "sleep", "sort", "stat", "tail", "tee", "touch"),
    *("tr", "true", "uniq", "unset", "wc"),
}
# How other programs' failures read, by a pattern for the command.
_SIGNS = {
    r"git add\b": r"^fatal: pathspec|^The following paths are ignored",
    r"git commit\b": r"pre-commit|commit-msg|nothing (?:added )?to commit|failed to write commit object",
    r"git push\b": r"^error: failed to push|has no upstream branch",
    r"git (?:merge|rebase|cherry-pick|pull|stash pop)\b": r"^CONFLICT |^error: could not apply",
    r"go test\b": r"^(?:--- )?FAIL\b",
    r"cargo test\b": r"^test result: FAILED",
    r".*\bpytest\b": r"^(?:FAILED|ERROR) \S+\.py|^=* ?\d+ failed",
    r".*\btsc\b": r"\berror TS\d+",
    r"python[\d.]* ": r"^Traceback \(most recent call last\)",
}
# How task runners name the task that failed.
_FAILED_TASK = re.compile(
    r'^\[([\w:.-]+)\] ERROR task failed|^error: script "([\w:.-]+)" exited|^make: \*\*\* \[(?:\S+ )?([\w.-]+)\]', re.M
)


class Verdict(NamedTuple):
    kind: str
    culprit: str | None = None  # The simple command that failed.


def record(db: Connection, bodies: Bodies, bounds: dict[str, int], version: str) -> None:
    """Store a verdict on each of the session's failed calls that has none, or a stale one."""
    found = db.execute(SQL["new_failures"], bounds | {"version": version}).fetchall()
    for call, basis, origin, command, exit_code, refused, preview, page, slot in found:
        output = preview or ""
        if len(output) >= _NOTICE_LENGTH and not refused and _needs_whole_output(command, exit_code):
            results = [block for block in bodies.blocks(page, slot, None) if type(block) is ToolResult]
            output = next((block.text for block in results if identity(origin, "call", block.key) == call), output)
        verdict = judge(command, output, exit_code, bool(refused))
        db.execute(SQL["add"], {"call": call, "basis": basis, **verdict._asdict()})


def _needs_whole_output(script: str | None, exit_code: int | None) -> bool:
    """Unpacking an output is slow, and its start is enough for a single command that failed in the usual way."""
    return bool(script and (exit_code != 1 or _JOINS_COMMANDS.search(script)))


def judge(script: str | None, output: str, exit_code: int | None, refused: bool) -> Verdict:
    """Say how a call that is marked as an error ended."""
    opening = output[:_NOTICE_LENGTH]
    if _INTERRUPTED.search(opening) or exit_code == _INTERRUPT_STATUS:
        return Verdict("interrupted")
    if refused or _DENIED.match(output):
        return Verdict("refused")
    if _CANCELLED.match(opening):
        return Verdict("cancelled")
    if exit_code == _TIMEOUT_STATUS or _TIMED_OUT.search(opening) or _TIMED_OUT.search(output[-_NOTICE_LENGTH:]):
        return Verdict("timeout")
    if not script:
        return Verdict("failure")
    if len(output) > 2 * _EVIDENCE_LENGTH:
        output = f"{output[:_EVIDENCE_LENGTH]}\n{output[-_EVIDENCE_LENGTH:]}"
    culprit = _culprit(commands_in(script), output, exit_code)
    if culprit is None:
        return Verdict("failure")
    is_answer = exit_code == 1 and _is_question(culprit) and not _names_itself(culprit, output)
    return Verdict("no_match" if is_answer else "failure", " ".join(culprit.words)[:_CULPRIT_LENGTH] or None)


def _culprit(commands: list[Command], output: str, exit_code: int | None) -> Command | None:
    """Return the command that failed, if the script's form or the output leaves only one."""
    suspects = _could_set_status([command for command in commands if not command.is_substituted])
    complaints = _SHELL_ERROR.findall(output)
    if complaints and (exit_code == _NOT_FOUND_STATUS or output.rstrip().endswith(complaints[-1])):
        named = set(re.split(r"[:\s]+", complaints[-1]))
        return _only([command for command in suspects if command.words and command.words[0] in named])
    if any(command.program in ("exit", "return") for command in suspects):  # It passes on another's status.
        return None
    if len(suspects) == 1:
        return suspects[0]
    accused = [command for command in suspects if _is_accused(command, output)]
    if accused:
        return _only(accused)
    return _only([command for command in suspects if command.program not in _PLAIN_TOOLS])


def _could_set_status(commands: list[Command]) -> list[Command]:
    """Keep the commands whose failure would be that of the whole script."""
    options = " ".join(word for command in commands if command.program == "set" for word in command.words)
    stops_at_failure = re.search(r" -[a-z]*e", options)
    suspects: list[Command] = []
    for command in commands:
        if command.operator == "||" or (command.operator == ";" and not stops_at_failure):
            suspects = []
        elif command.operator == "|" and "pipefail" not in options:
            suspects = suspects[:-1]
        suspects.append(command)
    return suspects


def _only(commands: list[Command]) -> Command | None:
    """Return the first command if all of them do the same thing, such as several searches."""
    if len({_action(command) for command in commands}) == 1:
        return commands[0]
    return None


def _action(command: Command) -> tuple[str, ...]:
    if command.program in _PLAIN_TOOLS or command.program in _QUESTIONS:
        return (command.program,)
    return tuple(command.words[:3])


def _is_question(command: Command) -> bool:
    return command.program in _QUESTIONS or command.words[:2] in (["git", "grep"], ["command", "-v"])


def _names_itself(command: Command, output: str) -> bool:
    return bool(command.program) and f"\n{command.program}: " in f"\n{output}"


def _is_accused(command: Command, output: str) -> bool:
    if _names_itself(command, output):
        return True
    line = " ".join(command.words)
    if any(re.match(program, line) and re.search(sign, output, re.M) for program, sign in _SIGNS.items()):
        return True
    tasks = {"".join(groups) for groups in _FAILED_TASK.findall(output)}
    # `lint:go` is a part of the task `lint`.
    return any(task == word or task.startswith(f"{word}:") for task in tasks for word in command.words[1:3])
