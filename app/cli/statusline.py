"""The statusline command."""

import json
import sys
from typing import Any

import click

from ...archive.analytics.status_line import Cost, Status, Window, status
from ...archive.config import locate
from ...archive.store import durable_db
from ...archive.times import now
from .common import command, dollars
from .wording import dotted

_MINUTES_A_DAY = 1440


@command()
@click.option("--origin", default="claude-code", show_default=True, help="The tool whose plan's window to show.")
def statusline(origin: str) -> None:
    """Print one line for an agent's status bar: this session, today and the current window.

    It reads the JSON that Claude Code gives a status line, if standard input has any.
    """
    # This skips the upgrade that other commands start with, for which a status bar cannot wait.
    root = locate(click.get_current_context().meta.get("threadkeep.archive"))
    durable_db.is_outdated(root)  # It refuses a newer archive.
    moment = now()
    click.echo(line(status(root, _told(), origin.lower(), moment), moment))


def _told() -> dict[str, Any]:
    if sys.stdin is None or sys.stdin.isatty():
        return {}
    try:
        told = json.loads(sys.stdin.buffer.read())
    except (ValueError, RecursionError):  # An error would leave the bar blank.
        return {}
    return told if isinstance(told, dict) else {}


def line(found: Status, moment: int) -> str:
    parts = [
        found.session and f"session {_dollars(found.session)}",
        found.today and f"today {_dollars(found.today)}",
        *(_window(window, moment) for window in found.windows),
    ]
    return dotted(parts) or "no archive yet"


def _dollars(cost: Cost) -> str:
    return dollars(cost.usd, is_partial=cost.is_partial)


def _window(window: Window, moment: int) -> str:
    days = window.minutes / _MINUTES_A_DAY
    words = [f"{days:.0f}d" if days >= 1 else f"{window.minutes / 60:.0f}h"]
    if window.used_percent is not None:
        words.append(f"{window.used_percent:.0f}%")
    if window.cost:
        words.append(_dollars(window.cost))
    if window.ends_at and days < 1:
        hours, minutes = divmod((window.ends_at - moment) // 60_000_000, 60)
        words.append(f"({hours}h{minutes:02}m left)")
    return " ".join(words)
