"""Which failed commands of a session are work left undone, and not attempts that were given up or replaced."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..insights.shell import Command, commands_in
from ..search.error_lines import reports_failure
from ..transcripts.calls import error_text
from ..transcripts.reruns import has_run, reruns
from ..transcripts.turns import Call

_MOVED_ON = 3  # After so many other commands have passed, one that was not tried again was given up.
# They prepare for a command, or only look. A search that finds nothing leaves no work undone.
_NO_WORK = re.compile(
    r"(?:cd|pushd|export|source|set|sleep|true|echo|printf|pwd|ls|cat|head|tail|find|grep|rg|which|wc|nl|jq|stat|diff"
    r"|sed -n|git (?:add|status|diff|show|log|blame|grep|config|rev-parse|cat-file|ls-files)|gh \w+ (?:view|diff|list)"
    r")(?: |\Z)"
)
_RUNNERS = re.compile(
    r"(?:(?:npm|pnpm|yarn|bun|uv|poetry|mise|bundle)(?: (?:run|exec))?|npx|bunx|uvx|python[\d.]* -m|timeout \d+\w?) "
)
_CHECKS = {
    "test": r"(?:(?:go|cargo|dotnet|mix|mvn|gradlew?|make|just) )?(?:tests?|pytest|jest|vitest|rspec|tox)",
    "lint": r"(?:(?:go|cargo|make|just) )?(?:lint|vet|clippy|eslint|ruff(?: check)?|golangci-lint run)",
    "types": r"(?:(?:make|just) )?(?:typecheck|tsc|mypy|pyright)",
    "build": r"(?:(?:go|cargo|dotnet|make|just) )?(?:build|check)|make(?=\Z| -)",
}
_WHOLE_SUITES = (":ci", ":all")
_NO_TARGETS = (".", "...", "run", "/dev/null")
_COMPILED_TO_TEST = ("go ", "cargo ", "dotnet ")
_HAVE_SUBCOMMANDS = ("git", "go", "cargo", "docker", "kubectl", "terraform", "make", "python", "python3", "node")
_DELIVERIES = ("git commit", "git push", "gh pr create")
_CONCLUDED_BY_COMMIT = ("git merge", "git cherry-pick", "git stash")
# The command was mistyped, or run in the wrong place, and so says nothing of the work.
_NOT_STARTED = re.compile(
    r"(?im)command not found|\bcd:.*no such file|directory not found|parse error near|no task \S+ found|missing script"
    r"|(?:unknown|unrecognized) (?:flag|option|argument)|^usage: "
)


class _Part(NamedTuple):
    """A simple command that does some work."""

    name: str  # The program and its subcommand, or for a check, its kind: a key of _CHECKS.
    line: str
    folder: str
    suite: str  # As ":unit" in `npm run test:unit`.
    targets: frozenset[str]  # The files or tests that a check keeps to.

    @property
    def is_binding(self) -> bool:
        """Whether the work is not done until this passes, in some form."""
        return self.name in _CHECKS or self.name in _DELIVERIES

    def covers(self, other: "_Part") -> bool:
        """Whether this does what the other tried. A check must take in all that the other did."""
        if other.name not in _CHECKS:
            return self.name == other.name or (self.name == "git commit" and other.name in _CONCLUDED_BY_COMMIT)
        is_compiled = (self.name, other.name) == ("test", "build") and other.line.startswith(_COMPILED_TO_TEST)
        return (
            (self.name == other.name or is_compiled)
            and f"{other.folder}/".startswith(f"{self.folder}/")
            and self.suite in (other.suite, *_WHOLE_SUITES)
            and (not self.targets or (bool(other.targets) and self.targets <= other.targets))
        )


class _Run(NamedTuple):
    call: Call
    parts: list[_Part]
    has_passed: bool


def unfinished(calls: Sequence[Call], cwd: str | None) -> Iterator[Call]:
    """Yield the commands that failed and were neither made good nor given up, in order."""
    failing = {call.block.call_id for call in reruns(calls, cwd).still_failing}
    if not failing:
        return
    runs = [_run(call, cwd) for call in calls if has_run(call)]
    runs = [run for run in runs if run.parts]
    for place, run in enumerate(runs):
        if run.call.block.call_id in failing and not _found_nothing(run.call) and _is_open(run, runs[place + 1 :]):
            yield run.call


def _is_open(failed: _Run, later: list[_Run]) -> bool:
    if later and _was_not_started(failed.call):
        return False
    passed = [run for run in later if run.has_passed]
    # A later attempt that failed too stands for this one.
    attempts = [run for run in later if run.has_passed or (run.call.block.is_error and not _was_not_started(run.call))]
    tried = [part for run in attempts for part in run.parts]
    undone = [part for part in failed.parts if not any(other.covers(part) for other in tried)]
    if any(part.is_binding for part in failed.parts):
        return any(part.is_binding and not _is_replaced(part, passed) for part in undone)
    has_moved_on = len(passed) >= _MOVED_ON or any(run.call.turn > failed.call.turn for run in passed)
    return len(undone) == len(failed.parts) and not has_moved_on


def _is_replaced(check: _Part, passed: list[_Run]) -> bool:
    """Whether a run of a few tests or files gave way to other such runs, as when a test is renamed."""
    alike = [run for run in passed if any(part.name == check.name for part in run.parts)]
    return bool(check.targets) and len(alike) >= _MOVED_ON


def _was_not_started(call: Call) -> bool:
    start = "\n".join(error_text(call.output).splitlines()[:3])
    return _NOT_STARTED.search(start) is not None


def _found_nothing(call: Call) -> bool:
    is_silent = call.block.exit_code == 1 and not error_text(call.output).strip()
    return is_silent and re.search(r"\| *(?:grep|rg) ", call.block.command or "") is not None


def _run(call: Call, cwd: str | None) -> _Run:
    fields = call.block.input if isinstance(call.block.input, dict) else {}
    folder = str(fields.get("workdir") or cwd or "")
    commands = [command for command in commands_in(call.block.command or "") if not command.is_substituted]
    parts = [_part(command, folder) for command in commands if command.words and command.operator != "|"]
    has_passed = call.block.is_error is False
    if any(command.operator != "&&" for command in commands[1:]):
        # `make | tail` exits 0 whatever make did, so only its output can tell.
        has_checks = any(part.name in _CHECKS for part in parts)
        is_clean = bool(call.output) and not reports_failure(error_text(call.output))
        has_passed = has_passed and (is_clean or not has_checks)
    return _Run(call, [part for part in parts if not _NO_WORK.match(part.line)], has_passed)


def _part(command: Command, start: str) -> _Part:
    _, *arguments = command.words
    if command.program == "git" and arguments[:1] == ["-C"]:
        arguments = arguments[2:]
    line = " ".join([command.program, *arguments])
    runner = _RUNNERS.match(line)
    task = line[runner.end() :] if runner else line
    folder = posixpath.normpath(posixpath.join(start, command.folder or ""))
    for kind, pattern in _CHECKS.items():
        check = re.match(rf"(?:{pattern})(?P<suite>:\S+)?(?: |\Z)", task)
        if check:
            return _Part(kind, line, folder, check["suite"] or "", _targets(task[check.end() :]))
    words = 2 if command.program in _HAVE_SUBCOMMANDS else 1
    name = next(filter(line.startswith, _DELIVERIES), " ".join(task.split()[:words]))
    return _Part(name, line, folder, "", frozenset())


def _targets(arguments: str) -> frozenset[str]:
    """Return the last part of each path, and each other word that is no option."""
    words = (word.removesuffix("/...").rstrip("/") for word in arguments.split() if not word.startswith("-"))
    return frozenset(posixpath.basename(word) for word in words if word not in _NO_TARGETS)
