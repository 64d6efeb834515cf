"""Laying out a handoff as Markdown, within a number of bytes."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property

from ..texts import inert
from ..transcripts.calls import key_lines, shortened
from .as_markdown import fenced
from .handoff_items import Item
from .writer import json_line

# Markdown would make a tag, a link or an image of these.
_ACTIVE = re.compile(r"<[A-Za-z/!?]|\][(:\[]")
_INVISIBLE = re.compile("[\U000e0000-\U000e007f]")
_CUT_WORD = re.compile(r"\A\S{0,30}\s")
_GAP = "\n[…]\n"
_LEAST_WIDTH = 40


def size(text: str) -> int:
    """Count bytes as they are in a JSON string, so that the budget also holds for --json and MCP."""
    return len(json_line(text).encode("utf-8", "replace")) - len('""')


def inline(text: str) -> str:
    """Make one line safe to put in Markdown, without changing its words."""
    if not _ACTIVE.search(text):
        return text
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}"


def harmless(text: str) -> str:
    return _INVISIBLE.sub("\ufffd", inert(text))


class Entry:
    """An item as a line of a list. It is left out while its `width`, in characters, is 0."""

    def __init__(self, item: Item, hide: Callable[[str], str]) -> None:
        self.item = item
        self.width = 0
        self._hide = hide

    @cached_property
    def text(self) -> str:
        """The item's text, masked while it is still whole."""
        return self._hide(harmless(self.item.text)).strip()

    @cached_property
    def _detail(self) -> str:
        return " | ".join(key_lines(self._hide(harmless(self.item.detail)), 3))

    @property
    def whole_width(self) -> int:
        return max(len(self.text), len(self._detail), 1)

    def render(self, width: int) -> str:
        label = f"({self.item.label}) " if self.item.label else ""
        line = f"- [{self.item.message_id}] {label}{inline(shortened(self.text, width))}\n"
        if self._detail:
            line += f"  ↳ {inline(shortened(self._detail, width))}\n"
        return line


class Quote(Entry):
    """An item as a fenced block. One that is too long keeps its start and its end."""

    def render(self, width: int) -> str:
        text = self.text
        if len(text) > width + len(_GAP):
            ending = width // 4 if width > 4 * _LEAST_WIDTH else 0
            end = _CUT_WORD.sub("", text[len(text) - ending :])
            text = (text[: width - ending] + _GAP + end).rstrip()
        return f"{self.item.label} [{self.item.message_id}]:\n{fenced(text)}\n"


class Section:
    def __init__(self, title: str, entries: Iterable[Entry]) -> None:
        self.title = title
        self.heading = f"\n## {title}\n"
        self.entries = list(entries)
        self.shown = 0

    def by_rank(self) -> list[Entry]:
        """Return the entries that matter most first, and among equals the latest."""
        return sorted(self.entries, key=lambda entry: entry.item.rank)[::-1]

    def render(self) -> str:
        lines = [entry.render(entry.width) for entry in self.entries if entry.width]
        return self.heading + "".join(lines) if lines else ""


class Budget:
    """The bytes that are left, and the ways to spend them."""

    def __init__(self, room: int) -> None:
        self.room = room

    def take(self, text: str) -> str:
        """Pay for the text and return it, or return nothing if it does not fit."""
        if size(text) > self.room:
            return ""
        self.room -= size(text)
        return text

    def least_cost(self, section: Section, entry: Entry) -> int:
        return _cost(section, entry, min(_LEAST_WIDTH, entry.whole_width))

    def show(self, section: Section, entry: Entry, width: int) -> bool:
        """Show the entry at this width, if that fits."""
        cost = _cost(section, entry, width)
        if cost > self.room:
            return False
        self.room -= cost
        if not entry.width:
            section.shown += 1
        entry.width = width
        return True

    def widen(self, section: Section, entry: Entry, most: int) -> None:
        """Show as much of the entry as fits, up to `most` characters."""
        least = max(entry.width, min(_LEAST_WIDTH, entry.whole_width))
        widths = range(least, max(least, min(most, entry.whole_width)) + 1)
        if self.show(section, entry, widths[-1]):
            return
        fitting = bisect_right(widths, self.room, key=lambda width: _cost(section, entry, width))
        if fitting:
            self.show(section, entry, widths[fitting - 1])


def _cost(section: Section, entry: Entry, width: int) -> int:
    """Return how many more bytes the handoff takes with the entry at this width."""
    cost = size(entry.render(width))
    if entry.width:
        return cost - size(entry.render(entry.width))
    return cost if section.shown else cost + size(section.heading)
