"""How `setup` asks its questions, and tells what it did."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import click

from ...archive.errors import ThreadkeepError
from ...schemas.setup import SetupStep
from .common import inert

Outcome = Literal["done", "unchanged", "planned", "skipped", "failed"]
_LABELS = {"done": "Done", "unchanged": "Already so", "planned": "Would do", "skipped": "Skipped", "failed": "Failed"}
_COLOURS = {"done": "green", "unchanged": "green", "planned": "cyan", "skipped": "yellow", "failed": "red"}


class Dialogue:
    """Questions go to standard error, so that standard output can hold one JSON value."""

    def __init__(self, *, yes: bool, dry_run: bool, as_json: bool) -> None:
        self.dry_run = dry_run
        self.asks = not (yes or dry_run)
        self.steps: list[SetupStep] = []
        self._as_json = as_json

    def say(self, text: str) -> None:
        if not self._as_json:
            click.echo(inert(text))

    def agrees(self, question: str, chosen: bool | None = None) -> bool:
        """Ask, unless an option has `chosen` already."""
        if chosen is not None:
            return chosen
        if not self.asks:
            return True
        return bool(_answer(lambda: click.confirm(inert(question), default=True, err=True)))

    def opts_in(self, question: str) -> bool:
        """Ask about something that neither `--yes` nor Enter accepts."""
        return self.asks and bool(_answer(lambda: click.confirm(inert(question), default=False, err=True)))

    def text(self, question: str, *, is_secret: bool = False) -> str | None:
        """Ask for a line. None if nobody can be asked."""
        if not self.asks:
            return None
        hidden = is_secret and sys.stdin.isatty()
        line = _answer(lambda: click.prompt(question, default="", show_default=False, hide_input=hidden, err=True))
        return None if line is None else str(line).strip()

    def report(self, name: str, outcome: Outcome, detail: str) -> None:
        self.steps.append(SetupStep(name=name, outcome=outcome, detail=detail))
        if outcome == "failed" or not self._as_json:
            label = click.style(f"{_LABELS[outcome]}:", fg=_COLOURS[outcome])
            click.echo(f"{label} {inert(detail)}", err=outcome == "failed")

    def carry_out(self, name: str, detail: str, change: Callable[[], object]) -> None:
        if not self.dry_run:
            change()
        self.report(name, "planned" if self.dry_run else "done", detail)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """A step that fails is reported, and the others still run."""
        try:
            yield
        except (ThreadkeepError, OSError) as error:
            self.report(name, "failed", str(error))


def _answer(ask: Callable[[], Any]) -> Any:
    """Return None once piped input has ended: no answer is never a yes."""
    try:
        return ask()
    except click.Abort as stop:
        if sys.stdin.isatty() or isinstance(stop.__context__, KeyboardInterrupt):
            raise
        click.echo(err=True)
        return None
