"""What `show --outline` and `show --errors` print."""

from collections.abc import Iterator, Sequence

import click

from ...archive.transcripts.calls import failure_label, key_lines
from ...schemas.transcripts import FailedCall, SessionOutline, TurnOutline
from .common import counted, dim, inert, local_time
from .wording import dotted, one_line, short_id

_SPEAKERS = {"prompt": "You", "plan": "Plan", "task": "Task", "document": "Document"}
_MOST_NAMED = 4
_ERROR_LINES = 6


def outline_lines(session: SessionOutline) -> Iterator[str]:
    for turn in session.turns:
        about = [local_time(turn.occurred_at), short_id(turn.message_id), "inherited" if turn.inherited else None]
        yield f"\n{click.style(str(turn.number), bold=True)}  {dim(dotted(about))}"
        if turn.prompt is not None:
            speaker = click.style(f"{_SPEAKERS[turn.kind]}:", fg="green", bold=True)
            yield f"  {speaker} {inert(turn.prompt)}"
        work = _work(turn)
        if work:
            yield f"  {click.style('▸', fg='magenta')} {work}"
        if turn.answer:
            yield f"  {click.style('Assistant:', fg='blue', bold=True)} {inert(turn.answer)}"


def _work(turn: TurnOutline) -> str:
    parts = [_some([f"{one_line(name, 40)} {count}" for name, count in turn.tools.items()])]
    if turn.failed:
        parts.append(click.style(f"{turn.failed} failed", fg="red"))
    if turn.files:
        names = [one_line(path.replace("\\", "/").rpartition("/")[2], 60) for path in turn.files]
        parts.append(f"changed {_some(names)}")
    if turn.subagents:
        parts.append(click.style(f"→ {_some([short_id(child) for child in turn.subagents])}", fg="cyan"))
    if turn.compactions:
        parts.append("compacted")
    if turn.interrupted:
        parts.append("interrupted")
    return dotted(parts)


def _some(names: Sequence[str]) -> str:
    named = ", ".join(names[:_MOST_NAMED])
    return f"{named} and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else named


def error_lines(calls: Sequence[FailedCall], full: bool) -> Iterator[str]:
    for call in calls:
        about = [f"turn {call.turn}", local_time(call.occurred_at), short_id(call.message_id)]
        if call.passed_later:
            about.append("passed later")
        failure = click.style(f"✗ {failure_label(call.refused, call.exit_code)}", fg="red")
        yield f"\n{failure}  {dim(dotted(about))}"
        tool = click.style(f"▸ {one_line(call.tool_name or 'Tool', 60)}", fg="magenta")
        yield f"  {tool} {inert(call.summary) if full else one_line(call.summary, 200)}"
        if full:
            lines = inert(call.error).splitlines()
        else:
            lines = [one_line(line, 200) for line in key_lines(call.error, _ERROR_LINES)]
        for line in lines or [dim("(no output)")]:
            yield f"    {line}"
    if not calls:
        yield "\nNo call is known to have failed."
    elif not full:
        yield dim(f"\n{counted(len(calls), 'failed call')}. --full prints each error whole.")
