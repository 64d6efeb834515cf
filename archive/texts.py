"""The text inside nested values."""

from typing import Any


def strings_in(value: Any) -> list[str]:
    """The non-empty strings among the values, at any depth, in order."""
    found, todo = [], [value]
    while todo:
        value = todo.pop()
        if type(value) is str:
            if value:
                found.append(value)
        elif isinstance(value, dict):
            todo += reversed(value.values())
        elif isinstance(value, list):
            todo += reversed(value)
    return found
