"""Where an error was met before, and what was done until the same command passed."""

from collections.abc import Callable, Iterator
from pathlib import PureWindowsPath
from typing import Literal, NamedTuple

from ...schemas import records as r
from ...schemas.memory import Fix, FixStep
from ..errors import UsageError
from ..ids import identity, public
from ..store.generations import Connection, scalar
from ..store.pages import Bodies
from ..store.statements import statements
from ..times import to_datetime
from ..transcripts.filters import Filters, check_window, where
from ..transcripts.sessions import session_info
from . import commands
from .error_lines import ErrorLine, all_words, error_lines, looks_like_error, reports_failure

SQL = statements(__file__)
_MOST_SESSIONS = 100  # Of those that met a common error, only the latest are compared.
_MOST_CALLS_TO_PASS = 150  # A command that passes later than this owes it to other work.
_MOST_STEPS = 8
_MOST_UNPROVEN_STEPS = 3
_MOST_CALLS_TO_REACT = 6  # Later, an edit is taken for a remedy only if the error names its file.
# These tools give the output of a command that was started earlier.
_OUTPUT_TOOLS = ("BashOutput", "TaskOutput", "write_stdin")
_LINE_WIDTH = 300
_DIFF_WIDTH = 600
Mask = Callable[[str], str]
Outcome = Literal["fixed", "passed", "unknown"]
_BEST_FIRST: tuple[Outcome, ...] = ("fixed", "passed", "unknown")


class _Call(NamedTuple):
    id: int
    message: int
    at: int | None
    name: str | None
    command: str | None
    path: str | None
    result_message: int
    is_error: int | None
    refused: int | None
    is_edit: int

    def is_step(self) -> bool:
        if self.is_error:
            return False
        return bool(self.is_edit or (self.command and not commands.only_looks(self.command)))

    def repeats(self, earlier: "_Call") -> bool:
        if self.command and earlier.command:
            return commands.main_parts(self.command) >= commands.main_parts(earlier.command)
        return self.path is not None and (self.name, self.path) == (earlier.name, earlier.path)


class _Meeting(NamedTuple):
    """An error in one session, and what followed it."""

    session: int
    message: int
    at: int | None
    line: str
    failed: _Call | None  # None if the user pasted the error.
    steps: list[_Call]
    passed: _Call | None

    @property
    def outcome(self) -> Outcome:
        if not self.passed:
            return "unknown"
        return "fixed" if self.steps else "passed"


def find_fixes(db: Connection, error: str, limit: int, filters: Filters, mask: Mask = str) -> list[Fix]:
    """List one meeting with the error for each session: the fixed ones first, then the most alike, then the latest."""
    check_window(limit, 0)
    if not error.strip():
        raise UsageError("Give the error's text.")
    wanted = error_lines(error)
    typed = {word for line in error.splitlines() for word in all_words(line)}

    def rank(meeting: _Meeting) -> tuple[int, int, int]:
        shared = typed.intersection(all_words(meeting.line))
        return _BEST_FIRST.index(meeting.outcome), -len(shared), -(meeting.at or 0)

    bodies = Bodies(db)
    best = []
    for session, messages in _candidates(db, wanted, filters).items():
        meetings = list(_Session(db, bodies, session, wanted).meetings(messages))
        if meetings:
            best.append(min(meetings, key=rank))
        if len(best) >= max(limit, _MOST_SESSIONS):
            break
    return [_described(db, meeting, mask) for meeting in sorted(best, key=rank)[:limit]]


def _candidates(db: Connection, wanted: list[ErrorLine], filters: Filters) -> dict[int, dict[int, str]]:
    """Map each session, the latest first, to its messages that hold the error's words, and those to their authors."""
    conditions = where(db, "message", filters)
    sessions: dict[int, dict[int, str]] = {}
    if wanted:
        match = " OR ".join(f"({line.index_query()})" for line in wanted)
        query = SQL["candidates"].format(conditions=conditions.sql)
        for session, message, author in db.execute(query, {"match": match, **conditions.values}):
            sessions.setdefault(session, {})[message] = author
    return sessions


class _Session:
    """Follows an error through one session's calls."""

    def __init__(self, db: Connection, bodies: Bodies, session: int, wanted: list[ErrorLine]) -> None:
        self._db = db
        self._bodies = bodies
        self._session = session
        self._wanted = wanted
        self._origin = scalar(db, SQL["origin"], {"session": session})
        self._calls = [_Call(*row) for row in db.execute(SQL["calls"], {"session": session})]

    def meetings(self, candidates: dict[int, str]) -> Iterator[_Meeting]:
        for position, call in enumerate(self._calls):
            line = self._error_of(call) if call.result_message in candidates else None
            if line:
                yield self._after_failure(position, line)
        for message, author in candidates.items():
            if author == "human":
                yield from self._pasted(message)

    def _error_of(self, call: _Call) -> str | None:
        """Return the line in which a call met the error. A file that was read only quotes it."""
        if call.refused:
            return None
        if call.is_error:
            return self._line_in(self._output(call))
        if call.command:
            may_run = not commands.only_looks(call.command) or ".log" in call.command
        else:
            may_run = call.name in _OUTPUT_TOOLS
        line = self._line_in(self._output(call)) if may_run else None
        return line if line and looks_like_error(line) else None

    def _after_failure(self, position: int, line: str) -> _Meeting:
        failed = self._calls[position]
        steps: list[_Call] = []
        passed = None
        for call in self._calls[position + 1 : position + 1 + _MOST_CALLS_TO_PASS]:
            if not call.repeats(failed):
                if call.is_step():
                    steps.append(call)
            elif self._has_passed(call):
                passed = call
                break
        if not passed:
            steps = self._first_reactions(position, line, steps)
        elif passed.command and commands.main_parts(passed.command) != commands.main_parts(failed.command or ""):
            steps.append(passed)  # As in `npm install && npm test`, the fix may be a part of the run that passed.
        return _Meeting(self._session, failed.result_message, failed.at, line, failed, steps, passed)

    def _first_reactions(self, position: int, line: str, steps: list[_Call]) -> list[_Call]:
        """With no run that passed to vouch for the steps, keep those that can hardly be other work."""
        end = scalar(self._db, SQL["next_prompt_at"], {"session": self._session, "after": self._calls[position].at})
        soon = self._calls[position + 1 : position + 1 + _MOST_CALLS_TO_REACT]
        reactions = [call for call in soon if not (end and call.at and call.at >= end)]
        named = [call for call in steps if call.path and PureWindowsPath(call.path).name in line]
        return [call for call in steps if call in reactions or call in named][:_MOST_UNPROVEN_STEPS]

    def _has_passed(self, call: _Call) -> bool:
        if call.is_error is None or call.is_error:
            return False
        output = self._output(call)
        if call.command and commands.may_hide_failure(call.command) and reports_failure(output):
            return False
        return self._line_in(output) is None

    def _pasted(self, message: int) -> Iterator[_Meeting]:
        """Give the meeting in a prompt that quotes the error, with the edits of its turn."""
        for _, _, prose, at in self._db.execute(SQL["body"], {"id": message}).fetchall():
            line = self._line_in(prose or "")
            if not line or not looks_like_error(line):
                continue
            end = scalar(self._db, SQL["next_prompt_at"], {"session": self._session, "after": at})
            turn = [call for call in self._calls if at and call.at and at <= call.at and (not end or call.at < end)]
            edits = [call for call in turn if call.is_edit and call.is_step()]
            yield _Meeting(self._session, message, at, line, None, edits, None)

    def _line_in(self, text: str) -> str | None:
        return next(filter(None, (line.found_in(text) for line in self._wanted)), None)

    def _output(self, call: _Call) -> str:
        texts = []
        for block in self._blocks(call.result_message):
            if isinstance(block, r.ToolResult) and identity(self._origin, "call", block.key) == call.id:
                texts.append(block.text)
                if block.spill:
                    spilled = self._blocks(identity(self._origin, "spill", block.spill))
                    texts += [part.text for part in spilled if isinstance(part, r.Text)]
        return "\n".join(texts)

    def _blocks(self, message: int) -> Iterator[r.Block]:
        for page, slot, prose, _ in self._db.execute(SQL["body"], {"id": message}).fetchall():
            yield from self._bodies.blocks(page, slot, prose)


def _described(db: Connection, meeting: _Meeting, mask: Mask) -> Fix:
    info = session_info(db, meeting.session)
    steps = [step for call in meeting.steps for step in _steps_of(db, call, mask)]
    shown = _most_telling(steps, meeting.line)
    failed = meeting.failed
    return Fix(
        session_id=info.session_id,
        native_id=info.native_id,
        origin=info.origin,
        title=info.title and mask(info.title),
        project=info.project and mask(info.project),
        message_id=public(meeting.message),
        occurred_at=to_datetime(meeting.at),
        error=_cut(mask(meeting.line), _LINE_WIDTH),
        command=_cut(mask(failed.command or f"{failed.name} {failed.path or ''}"), _LINE_WIDTH) if failed else None,
        outcome=meeting.outcome,
        steps=shown,
        steps_left_out=len(steps) - len(shown),
        passed_message_id=public(meeting.passed.result_message) if meeting.passed else None,
    )


def _steps_of(db: Connection, call: _Call, mask: Mask) -> Iterator[FixStep]:
    message_id = public(call.message)
    if not call.is_edit:
        yield FixStep(kind="command", message_id=message_id, text=_cut(mask(call.command or ""), _LINE_WIDTH))
    for path, diff in db.execute(SQL["edits"], {"call": call.id}).fetchall():
        changed = [line for line in mask(diff or "").splitlines() if line.startswith(("+", "-"))]
        shown = "\n".join(line for line in changed if not line.startswith(("+++ ", "--- ")))
        yield FixStep(kind="edit", message_id=message_id, text=mask(path), diff=_cut(shown, _DIFF_WIDTH) or None)


def _most_telling(steps: list[FixStep], error: str) -> list[FixStep]:
    """Keep, in their order, the steps that fit: edits to a file that the error names, and then the earliest."""

    def is_elsewhere(position: int) -> bool:
        step = steps[position]
        return step.kind != "edit" or PureWindowsPath(step.text).name not in error  # It splits at either slash.

    kept = sorted(range(len(steps)), key=is_elsewhere)[:_MOST_STEPS]
    return [steps[position] for position in sorted(kept)]


def _cut(text: str, width: int) -> str:
    return text.strip() if len(text) <= width else text[:width] + "…"
