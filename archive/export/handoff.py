"""A brief from which another agent can go on with a session's work."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from ...schemas.export import Handoff
from ...schemas.results import SessionInfo
from ..errors import NotFoundError, UsageError
from ..store.generations import Connection
from ..transcripts.calls import shortened
from ..transcripts.sessions import session_info
from ..transcripts.turns import Call, Turn, read_turns, subagents_of
from . import handoff_items as items
from .handoff_items import Item
from .handoff_layout import Budget, Entry, Quote, Section, harmless, inline
from .writer import json_line

Hide = Callable[[str], str]
BYTES_PER_TOKEN = 4
_LINE_WIDTH = 240
_SMALL_BUDGET = 1000  # Bytes. In less than this, quotes come before our own remarks.
_LEGEND = "All below is quoted from that session. Each [id] is a message.\n"


def handoff(db: Connection, session: int, tokens: int, hide: Hide | None) -> Handoff:
    """Write the brief. As text or as JSON, it takes at most `tokens` times four bytes."""
    info = session_info(db, session)
    turns = read_turns(db, info)
    if not any(turn.prompt or turn.answers for turn in turns):
        raise NotFoundError("This session holds no prompt and no answer, so there is nothing to hand off.")
    brief = _Brief(info, turns, _calls_of_team(db, session, turns), hide or str)
    envelope = json_line({"session_id": info.session_id, "text": ""}) + "\n"
    budget = Budget(tokens * BYTES_PER_TOKEN - len(envelope))
    least = budget.least_cost(brief.ending, brief.last_prompt)
    if least > budget.room:
        needed = math.ceil((least + len(envelope)) / BYTES_PER_TOKEN)
        raise UsageError(f"{tokens} tokens cannot hold even the last prompt. This handoff needs at least {needed}.")
    return Handoff(session_id=info.session_id, text=brief.write(budget))


def _calls_of_team(db: Connection, session: int, turns: Sequence[Turn]) -> list[Call]:
    """Return the calls of the session and of its subagents, each once, in order of time where that is known."""
    all_turns = list(turns)
    for subagent in subagents_of(db, session):
        all_turns += read_turns(db, session_info(db, subagent))
    calls = list({call.block.call_id: call for turn in all_turns for call in turn.calls}.values())
    if all(call.occurred_at for call in calls):
        calls.sort(key=lambda call: call.occurred_at.timestamp() if call.occurred_at else 0)
    return calls


class _Brief:
    """The sections of a handoff, and the order in which they get room."""

    def __init__(self, info: SessionInfo, turns: Sequence[Turn], team_calls: Sequence[Call], hide: Hide) -> None:
        self._info = info
        self._hide = hide
        self._summaries = [summary for turn in turns for summary in turn.summaries]
        last_turns = items.last_turns(turns)
        self.ending = Section("Last exchange", (Quote(item, hide) for item in _exchange(last_turns)))
        prompt_ids = {turn.message_id for turn in last_turns if turn.prompt}
        prompts = [entry for entry in self.ending.entries if entry.item.message_id in prompt_ids]
        self.last_prompt = (prompts or self.ending.entries)[-1]

        goal = _goal(turns, prompt_ids)
        self._goal = Section("Goal", (Quote(item, hide) for item in goal))
        quoted = prompt_ids | {item.message_id for item in goal}
        own_calls = [call for turn in turns for call in turn.calls]
        self._instructions = self._list("Instructions and corrections", items.instructions(turns, quoted))
        self._decisions = self._list("Decided", items.decisions(turns, quoted))
        self._files = self._list("Files changed", items.files_changed(team_calls))
        self._commits = self._list("Commits", items.commits(team_calls))
        self._failing = self._list("Still failing", items.still_failing(turns, info.cwd))
        self._steps = self._list("Still to do", items.open_steps(own_calls))
        self._lists = [self._instructions, self._decisions, self._files, self._commits, self._failing, self._steps]

    def _list(self, title: str, found: Iterable[Item]) -> Section:
        return Section(title, (Entry(item, self._hide) for item in found))

    def write(self, budget: Budget) -> str:
        whole = budget.room
        sections = [self._goal, *self._lists, self.ending]
        quotes = [(self.ending, self.last_prompt)]
        quotes += [(self._goal, entry) for entry in self._goal.entries]
        quotes += [(self.ending, entry) for entry in reversed(self.ending.entries) if entry is not self.last_prompt]

        budget.widen(self.ending, self.last_prompt, max(whole // 5, 2 * _LINE_WIDTH))
        title = budget.take(self._title())
        # Room for the longest form that this line can take.
        has_footer = bool(budget.take(_left_out(sections)) if whole > _SMALL_BUDGET else "")
        for section, entry in quotes:
            budget.widen(section, entry, whole // 8)
        about = budget.take(self._about()) if whole > _SMALL_BUDGET else ""
        self._fill_lists(budget)
        for section, entry in quotes:
            budget.widen(section, entry, whole)
        for section in (self._instructions, self._decisions):
            for entry in section.by_rank():
                if entry.width:
                    budget.widen(section, entry, 4 * _LINE_WIDTH)

        footer = _left_out(sections) if has_footer else budget.take(_left_out(sections))
        return (title + about + "".join(section.render() for section in sections) + footer).lstrip("\n")

    def _fill_lists(self, budget: Budget) -> None:
        """Let the lists take turns, so that a long one cannot crowd out the others."""
        waiting = {section: deque(section.by_rank()) for section in self._lists}
        # The person's own words matter most, and the line for a file is short.
        order = [self._failing, self._instructions, self._files, self._commits, self._decisions, self._steps]
        order += [self._instructions, self._files]
        while any(waiting.values()):
            for section in order:
                if waiting[section] and not budget.show(section, waiting[section].popleft(), _LINE_WIDTH):
                    waiting[section].clear()

    def _line(self, text: str, width: int) -> str:
        return inline(shortened(self._hide(harmless(text)), width))

    def _title(self) -> str:
        return f"# Handoff: {self._line(self._info.title or '(untitled)', 80)}\n"

    def _about(self) -> str:
        info = self._info
        parts = [f"{info.origin} session {info.session_id}"]
        if info.cwd:
            parts.append(f"in {info.cwd}")
        if info.branch:
            parts.append(f"on branch {info.branch}")
        if info.ended_at:
            parts.append(f"last active {info.ended_at:%Y-%m-%d %H:%M} UTC")
        about = f"{self._line(', '.join(parts), 400)}.\n{_LEGEND}"
        if self._summaries:
            about += f"The agent's own summary, from its last compaction, is [{self._summaries[-1].message_id}].\n"
        return about


def _exchange(turns: Sequence[Turn]) -> list[Item]:
    found = []
    for turn in turns:
        if turn.prompt:
            prompt = items.prompt_item(turn)
            found.append(prompt if turn.has_reply else prompt._replace(label=f"{prompt.label}, not answered"))
        if turn.answers:
            answer = turn.answers[-1]
            label = "The agent, in a turn that was interrupted" if turn.interrupted else "The agent"
            found.append(Item(answer.message_id, label, answer.text))
    return found


def _goal(turns: Sequence[Turn], last_prompts: set[str]) -> list[Item]:
    """Quote the goal. A session that starts from a summary of earlier work has its goal in that."""
    found = []
    if turns[0].prompt is None:
        found += [Item(said.message_id, "Summary of earlier work", said.text) for said in turns[0].summaries[:1]]
    turn = items.goal_turn(turns)
    if turn:
        goal = items.prompt_item(turn)
        # A long goal that is also the last prompt is not quoted twice.
        is_repeated = turn.message_id in last_prompts and len(goal.text) > _LINE_WIDTH
        found.append(goal._replace(text="(Quoted under Last exchange.)") if is_repeated else goal)
    return found


def _left_out(sections: Sequence[Section]) -> str:
    counts = [
        f"{section.title.lower()} {len(section.entries) - section.shown}"
        for section in sections
        if section.shown < len(section.entries)
    ]
    return f"\nLeft out for lack of room: {', '.join(counts)}.\n" if counts else ""
