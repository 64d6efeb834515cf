"""Editing a JSON or TOML file of settings so that all else in it stays."""

import codecs
import json
import re
import tomllib
from collections.abc import Callable, MutableMapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from ..errors import UsageError
from .user_files import rewrite

Edit = Callable[[MutableMapping[str, Any]], None]
_TRIES = 3


def edited_text(path: Path, edit: Edit) -> str | None:
    """Return the file's text after the edit, or None if that changes nothing. Raises if it cannot be done safely."""
    return _edited(path, _content(path), edit)


def edit_file(path: Path, edit: Edit) -> bool:
    """Make the edit. Returns False if it changes nothing."""
    for _ in range(_TRIES):
        before = _content(path)
        text = _edited(path, before, edit)
        if text is None:
            return False
        if _content(path) == before:  # A running agent writes its settings too.
            rewrite(path, text)
            return True
    raise UsageError(f"Another program keeps writing {path}, so nothing was changed.")


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _edited(path: Path, data: bytes, edit: Edit) -> str | None:
    try:
        text = data.decode("utf-8-sig")
        written = _edited_toml(text, edit) if path.suffix == ".toml" else _edited_json(text, edit)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"{path} is not a settings file that can be read, so nothing was changed: {error}") from None
    if written is None:
        return None
    if "\r\n" in text:
        written = re.sub(r"\r?\n", "\r\n", written)
    return "\ufeff" + written if data.startswith(codecs.BOM_UTF8) else written


def _edited_json(text: str, edit: Edit) -> str | None:
    before = json.loads(text.strip() or "{}", object_pairs_hook=_without_repeats)
    after = deepcopy(before)
    edit(after)
    if after == before:
        return None
    indented = re.search(r"^[ \t]+", text, re.M)
    indent = indented.group() if indented else 2
    return json.dumps(after, indent=indent, ensure_ascii=False, allow_nan=False) + "\n"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is repeated, and writing the file would drop one of its values")
    return fields


def _edited_toml(text: str, edit: Edit) -> str | None:
    """Keep the comments and the layout. A second parser checks that the result means what it should."""
    before = tomllib.loads(text)
    expected = deepcopy(before)
    edit(expected)
    if expected == before:
        return None
    import tomlkit  # Only a change needs it.

    document = tomlkit.parse(text)
    edit(document)
    written = tomlkit.dumps(document)
    if tomllib.loads(written) != expected:
        raise ValueError("its layout would give the edit another meaning")
    return written
