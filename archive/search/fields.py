"""The kinds of text that are indexed apart."""

from typing import Literal

Field = Literal["prose", "thinking", "tool"]
FIELDS: tuple[Field, ...] = ("prose", "thinking", "tool")
