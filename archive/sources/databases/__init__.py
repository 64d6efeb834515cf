"""The agents that keep their history in SQLite."""

from . import cursor_editor, goose, kilo, kiro, openclaw, warp, zed

SOURCES = (cursor_editor.SOURCE, *goose.SOURCES, kilo.SOURCE, kiro.SOURCE, openclaw.SOURCE, warp.SOURCE, zed.SOURCE)
