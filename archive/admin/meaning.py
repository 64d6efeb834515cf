"""Turning search by meaning on and off."""

import json
import re
import tomllib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..config import load_settings
from ..embeddings import embedder
from ..errors import UsageError
from .user_files import rewrite

_SETTING = "embedding_model"
_SETTING_LINE = re.compile(rf"""^[ \t]*["']?{_SETTING}["']?[ \t]*=.*\n?""", re.M)


def turn_on(root: Path, model: str | None = None) -> None:
    """Get the model, and name it in settings.toml. If it cannot be loaded, the settings stay as they were."""
    settings = load_settings(root)
    name = model or settings.embedding_model or embedder.DEFAULT_MODEL
    choice = embedder.chosen(root, replace(settings, embedding_model=name))
    from ..embeddings import models  # It needs the extra, which `chosen` has checked for.

    models.load(choice.key, choice.weights)
    _set_model(root, name)


def turn_off(root: Path) -> None:
    """Take the model out of settings.toml. The vectors stay, so that turning it on again is quick."""
    _set_model(root, None)


def _set_model(root: Path, name: str | None) -> None:
    """Change that one line, so that the file's comments and layout stay."""
    if load_settings(root).embedding_model == name:
        return
    path = root / "settings.toml"
    before = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    after = _SETTING_LINE.sub("", before)
    expected = tomllib.loads(before)
    expected.pop(_SETTING, None)
    if name:
        newline = "\r\n" if "\r\n" in before else "\n"
        # At the end of the file, it would belong to the last table.
        after = f"{_SETTING} = {json.dumps(name, ensure_ascii=False)}{newline}{after}"
        expected[_SETTING] = name
    with suppress(tomllib.TOMLDecodeError):
        if tomllib.loads(after) == expected:
            rewrite(path, after)
            return
    raise UsageError(f"{_SETTING} cannot be changed safely in {path}. Edit it there by hand.")
