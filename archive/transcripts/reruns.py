"""Whether a command that failed was run again, and how that went."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .calls import error_text, names_fault
from .turns import Call

# The harness wrote these in place of running the command.
_NEVER_RAN = ("<tool_use_error>", "Permission to use ", "PreToolUse:")
# With these, a command can succeed although a part of it failed.
_HIDES_FAILURE = re.compile(r"\|\||[;\n]")
_TRIMMED = re.compile(r" ?\| ?(?:tail|head)(?: -n)?(?: -?\d+)?\Z")


class Step(NamedTuple):
    folder: str
    command: str


def steps_of(call: Call, cwd: str | None) -> frozenset[Step]:
    """Split a command at each `&&`: all of its parts passed if it did. A `cd` sets the folder of those after it."""
    command = (call.block.command or "").strip()
    fields = call.block.input if isinstance(call.block.input, dict) else {}
    folder = str(fields.get("workdir") or cwd or "")
    steps = set()
    for part in [command] if _HIDES_FAILURE.search(command) else command.split("&&"):
        words = [word for word in part.split() if word != "2>&1"]
        if len(words) == 2 and words[0] == "cd":
            folder = words[1] if words[1].startswith("/") else f"{folder}/{words[1]}"
        else:
            steps.add(Step(folder, " ".join(words)))
    return frozenset(steps or [Step(folder, "cd")])


def has_run(call: Call) -> bool:
    """Tell whether this is a command that was started and gave a result."""
    if not call.block.command or call.block.refused or not call.result_message_id:
        return False
    return not (call.block.is_error and call.output.startswith(_NEVER_RAN))


class Reruns(NamedTuple):
    passed_later: set[str | None]  # The ids of failed calls.
    still_failing: list[Call]  # The last run of each such command, the latest first.


def reruns(calls: Sequence[Call], cwd: str | None) -> Reruns:
    """Sort the failed commands by what came after them. A command passed if all of its parts did."""
    found = Reruns(set(), [])
    passed: set[Step] = set()
    run_later: set[frozenset[Step]] = set()
    clean: set[Step] = set()
    for call in reversed(calls):
        if not has_run(call):
            continue
        steps = steps_of(call, cwd)
        if call.block.is_error is False:
            passed |= steps
            clean |= _clean_behind_pipe(steps, call.output)
        elif call.block.is_error and steps <= passed:
            found.passed_later.add(call.block.call_id)
        elif call.block.is_error and steps not in run_later and not _untrimmed(steps) <= clean:
            found.still_failing.append(call)
        run_later.add(steps)
    return found


def _untrimmed(steps: frozenset[Step]) -> set[Step]:
    return {Step(step.folder, _TRIMMED.sub("", step.command)) for step in steps}


def _clean_behind_pipe(steps: frozenset[Step], output: str) -> set[Step]:
    """Return the steps that showed no fault. `make | tail` exits 0 whatever make did, so only its output can tell."""
    untrimmed = _untrimmed(steps)
    if untrimmed != steps and any(map(names_fault, error_text(output).splitlines())):
        return untrimmed & steps
    return untrimmed
