"""The tools that the mcp_writes setting adds. They change only what the user adds, never a transcript."""

from typing import Any

from mcp.server.mcpserver import Context

from ...archive.export.writer import json_line
from ..api import Archive
from .answers import Answers
from .read_tools import client_name


class WriteTools:
    """Each public method is a tool."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    def _answer(self, result: Any) -> str:
        return json_line(Answers(self._archive.masker()).one(result))

    def add_note(
        self,
        session: str,
        text: str,
        context: Context[Any, Any],
        message: str | None = None,
    ) -> str:
        """Add a note to a session, or to one of its messages. Search will find it."""
        author = f"mcp:{client_name(context)}"
        return self._answer(self._archive.note(session, text, message=message, written_by=author))

    def tag_session(
        self,
        session: str,
        add: tuple[str, ...] = (),
        remove: tuple[str, ...] = (),
    ) -> str:
        """Add tags to a session, or take them away."""
        self._archive.tag(session, *add)
        return self._answer({"tags": self._archive.untag(session, *remove).tags})

    def correct_session(
        self,
        session: str,
        accept: tuple[str, ...] = (),
        reject: tuple[str, ...] = (),
        summary: str | None = None,
    ) -> str:
        """Accept or reject a session's suggested tags, or replace its summary."""
        corrected = self._archive.correct(session, accept=accept, reject=reject, summary=summary)
        return self._answer(corrected.model_copy(update={"notes": []}))
