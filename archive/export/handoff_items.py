"""What a handoff could say of a session. Every item is quoted from a message; nothing is generated."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from ..sources.codex.content import without_header
from ..transcripts.calls import error_text, failure_label, gist
from ..transcripts.turns import QUESTION_TOOLS, Call, Turn
from .handoff_failures import unfinished

_SHORTEST_GOAL = 12  # Bytes. "hi" and "continue" do not say what a session is for.
_LONGEST_REPLY = 24  # Bytes. "yes please" and "2" mean something only beside their question.
_REPLY = re.compile(r"(?i)(?:y|yes|yeah|yep|no|nope|ok|okay|sure|both|go|do it|option|\d+)\b|[a-e]\Z")
# It only makes sure that the agent can do what the next prompt asks.
_PRELIMINARY = re.compile(r"(?i)(?:do you have access|can you (?:see|access|hear)|are you (?:there|able))\b.{0,40}\Z")
_RESENT = 0.85  # How alike a prompt and the next must be for the next to replace it.
_LONGEST_COMPARED = 500  # Characters.
_TOOL_COMMAND = re.compile(r"/[\w:.-]+(?:\s|\Z)|!")
_CORRECTION = re.compile(
    r"(?i)^(?:no|nope|wait|stop|actually)\b|\b(?:don['’]?t|do not|never|always|must|instead|wrong|revert|undo)\b"
)
_DECISION = re.compile(
    r"(?i)\b(?:decided|decision:|(?:I|we) (?:chose|opted|went with)|(?:I|we)(?:['’]ll| will) go with"
    r"|going with|settled on|root cause(?: is| was|\W*:)|the (?:fix|solution) (?:is|was))"
)
_CODE_BLOCK = re.compile(r"^ *```.*?(?:^ *```|\Z)", re.S | re.M)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|\n")
_QUESTION_AND_ANSWER = re.compile(r'(?:: |, )"(.{1,2000}?)"="(.{0,2000}?)"(?=, "|\. You can| user notes|\s*\Z)', re.S)
_REQUEST = re.compile(r"(?i)\b(?:(?:can|could) (?:you|we)|please|let['’]?s)\b")
_COMMITS = re.compile(r"\bgit\b[^\n;&|]{0,300}\b(?:commit|cherry-pick|revert)\b")
_QUIET_COMMIT = re.compile(r"(?:^|&& |; )(git commit\b(?![^\n]*--(?:dry-run|help)).*)", re.S)
_COMMIT_LINE = re.compile(r"^\[(?:detached HEAD|[^\s\]]+)(?: \(root-commit\))? [0-9a-f]{7,40}\] .*", re.M)
_PULL_REQUEST_LINE = re.compile(r"^https?://\S+/pull/\d+", re.M)
_LISTS_OF_STEPS = {"TodoWrite": ("todos", "content"), "update_plan": ("plan", "step")}


class Item(NamedTuple):
    """`label` is ours, and `text` and `detail` are quoted. Of a section's items, the highest `rank` is kept first."""

    message_id: str
    label: str
    text: str
    detail: str = ""
    rank: int = 0


def _is_request(turn: Turn) -> bool:
    """Tell a prompt for the agent from a command such as /exit, which only the tool itself acts on."""
    if not turn.prompt:
        return False
    return turn.has_reply or not _TOOL_COMMAND.match(turn.prompt)


def prompt_item(turn: Turn) -> Item:
    labels = {"plan": "Approved plan", "task": "Task from another agent", "document": "Document"}
    return Item(turn.message_id, labels.get(turn.kind, "The person"), turn.prompt or "")


def goal_turn(turns: Sequence[Turn]) -> Turn | None:
    """Find the turn that says what the session is for. A subagent's own task outranks what it inherits."""
    requests = [turn for turn in turns if _is_request(turn)]
    tasks = [turn for turn in requests if turn.kind == "task"]
    telling = [turn for turn in requests if _is_telling(turn.prompt or "")]
    return next(iter(tasks or telling or requests), None)


def _is_telling(prompt: str) -> bool:
    if _PRELIMINARY.match(prompt):
        return False
    return len(prompt.encode("utf-8", "replace")) >= _SHORTEST_GOAL or prompt.startswith("/")


def last_turns(turns: Sequence[Turn]) -> list[Turn]:
    """Return the last turn that was answered, the last request and the last prompt. Mostly they are one turn."""
    answered = [turn for turn in turns if turn.has_reply]
    requests = [turn for turn in turns if _is_request(turn)]
    prompts = [turn for turn in turns if turn.prompt]
    by_number = {turn.number: turn for turn in (*answered[-1:], *requests[-1:], *prompts[-1:])}
    return [by_number[number] for number in sorted(by_number)]


def _turn_before(turn: Turn, turns: Sequence[Turn]) -> Turn | None:
    """Return the turn before this one, passing over commands such as /model."""
    earlier = (turns[place] for place in reversed(range(turn.number - 1)))
    return next((other for other in earlier if other.has_reply or _is_request(other)), None)


def _was_resent(turn: Turn, turns: Sequence[Turn]) -> bool:
    """Whether the person stopped this prompt before it was answered, and sent it again in much the same words."""
    if turn.answers or turn.number == len(turns):
        return False
    first, second = ((each.prompt or "")[:_LONGEST_COMPARED] for each in (turn, turns[turn.number]))
    return SequenceMatcher(None, first, second).ratio() >= _RESENT and not any(call.files for call in turn.calls)


def _question_before(turn: Turn, turns: Sequence[Turn]) -> str | None:
    """Return what the agent had asked, if this turn's prompt is only a short reply to it."""
    reply = turn.prompt or ""
    is_short = len(reply.encode("utf-8", "replace")) <= _LONGEST_REPLY
    if not is_short or not _REPLY.match(reply):
        return None
    before = _turn_before(turn, turns)
    answers = before.answers if before else []
    lines = answers[-1].text.strip().splitlines() if answers else []
    ending = lines[-8:]
    asked = [place for place, line in enumerate(ending) if "?" in line]
    if not asked:  # A bare "yes" may take up an offer that was not put as a question.
        return lines[-1] if lines and not _is_telling(reply) else None
    if reply.isalnum():  # It may name one of several options.
        option = re.compile(rf"(?i)\W*(?:option )?{reply}[.):]")
        chosen = [line for line in lines if option.match(line)]
        if chosen:
            return f"{ending[asked[-1]]} {chosen[-1]}"
    return " ".join(ending[asked[-1] :])


def instructions(turns: Sequence[Turn], quoted: set[str]) -> Iterator[Item]:
    """Yield the person's prompts, but for those that are `quoted` elsewhere. Corrections rank first."""
    for turn in turns:
        if turn.kind != "prompt" or not turn.prompt or turn.message_id in quoted:
            continue
        if not _is_request(turn) or _question_before(turn, turns) or _was_resent(turn, turns):
            continue
        before = _turn_before(turn, turns)
        stopped = before and (before.interrupted or any(call.block.refused for call in before.calls[-1:]))
        label = "after stopping the agent" if stopped else ""
        yield Item(turn.message_id, label, turn.prompt, rank=_rank_of(turn.prompt, bool(stopped)))


def _rank_of(prompt: str, stopped_agent: bool) -> int:
    """Rank corrections over requests, those over questions, and those over a word or two."""
    if not _is_telling(prompt):
        return 0
    if stopped_agent:
        return 3
    if prompt.endswith("?") and not _REQUEST.search(prompt):
        return 1
    return 3 if _CORRECTION.search(prompt) else 2


def decisions(turns: Sequence[Turn], quoted: set[str]) -> Iterator[Item]:
    """Yield approved plans, the person's answers to questions, and the agent's sentences that state a choice."""
    for turn in turns:
        question = _question_before(turn, turns) if turn.prompt else None
        if turn.kind == "plan" and turn.message_id not in quoted:
            yield Item(turn.message_id, "approved plan", turn.prompt or "", rank=2)
        elif question:
            yield Item(turn.message_id, "the person replied", turn.prompt or "", question)
        for call in turn.calls:
            yield from _decided_in_dialog(call)
        for answer in turn.answers:
            sentences = _SENTENCE_END.split(_CODE_BLOCK.sub("", answer.text)) if _DECISION.search(answer.text) else []
            stated = [text for text in sentences if _DECISION.search(text) and _is_whole_statement(text)]
            if stated:
                yield Item(answer.message_id, "the agent", stated[0].lstrip("-# "), rank=1)


def _is_whole_statement(sentence: str) -> bool:
    return len(sentence.split()) > 5 and not sentence.rstrip("* ").endswith(("?", ":"))


def _decided_in_dialog(call: Call) -> Iterator[Item]:
    if call.block.is_error or not call.result_message_id:
        return
    fields = _fields(call)
    if call.block.name == "ExitPlanMode" and isinstance(fields.get("plan"), str):
        yield Item(call.message_id, "approved plan", fields["plan"], rank=2)
    elif call.block.name in QUESTION_TOOLS and call.output:
        for question, answer in _QUESTION_AND_ANSWER.findall(call.output) or [("", call.output)]:
            yield Item(call.result_message_id, "the person chose", answer, question, rank=2)


def _fields(call: Call) -> dict[str, Any]:
    return call.block.input if isinstance(call.block.input, dict) else {}


def files_changed(calls: Sequence[Call]) -> Iterator[Item]:
    """Yield each file with its last edit. The files that were edited most rank first."""
    edits: dict[str, list[Call]] = {}
    for call in calls:
        for path in call.files:
            edits.setdefault(path, []).append(call)
    for path, made in sorted(edits.items()):
        label = f"{len(made)} edits" if len(made) > 1 else ""
        yield Item(made[-1].message_id, label, path, rank=len(made))


def commits(calls: Sequence[Call]) -> Iterator[Item]:
    """Yield what git and gh said that they made. A later part of the same command may have failed."""
    for call in calls:
        command = call.block.command or ""
        output = without_header(call.output)
        made = _COMMIT_LINE.findall(output) if _COMMITS.search(command) else []
        for line in dict.fromkeys(made):
            yield Item(call.message_id, "", line)
        if call.block.is_error is not False:
            continue
        quiet = _QUIET_COMMIT.search(command)
        if quiet and not made:
            yield Item(call.message_id, "ran without printing a hash", quiet[1])
        if "gh pr create" in command:
            for address in _PULL_REQUEST_LINE.findall(output):
                yield Item(call.message_id, "pull request", address, rank=1)


def still_failing(turns: Sequence[Turn], cwd: str | None) -> Iterator[Item]:
    """Yield each failed command that is work left undone, with its error."""
    calls = [call for turn in turns for call in turn.calls]
    places = {call.block.call_id: place for place, call in enumerate(calls)}
    last_edit = max((place for place, call in enumerate(calls) if call.files), default=-1)
    for call in unfinished(calls, cwd):
        label = f"{failure_label(call.block.refused, call.block.exit_code)} in turn {call.turn} of {len(turns)}"
        if places[call.block.call_id] < last_edit:
            label += ", before later edits"
        yield Item(call.message_id, label, gist(call.block, cwd), error_text(call.output))


def open_steps(calls: Sequence[Call]) -> Iterator[Item]:
    """Yield what is not done on the last to-do list that the agent wrote."""
    lists = [call for call in calls if call.block.name in _LISTS_OF_STEPS and not call.block.is_error]
    for call in lists[-1:]:
        list_field, text_field = _LISTS_OF_STEPS[call.block.name or ""]
        steps = _fields(call).get(list_field)
        for place, step in enumerate(steps if isinstance(steps, list) else []):
            if isinstance(step, dict) and step.get("status") in ("pending", "in_progress"):
                label = "in progress" if step["status"] == "in_progress" else ""
                yield Item(call.message_id, label, str(step.get(text_field, "")), rank=-place)
