"""Which injected messages a reader needs: a task, a compaction or an interruption. The rest is harness text."""

import re
from typing import Literal

from ...schemas.results import SessionInfo, TranscriptMessage
from ..texts import is_approved_plan

Purpose = Literal["plan", "task", "document", "compaction", "interruption", "notice", "harness"]
TASKS: tuple[Purpose, ...] = ("plan", "task", "document")

_CODEX_PLAN = "A previous agent produced the plan below"
_PLAN_FOOTER = "\n\nIf you need specific details from before exiting plan mode"
_COMPACTIONS = ("This session is being continued from a previous", "Another language model started to solve")
_INTERRUPTIONS = ("[Request interrupted by user", "<turn_aborted>")
_SETUP = re.compile(r"# AGENTS\.md instructions|<(?:environment_context|system-reminder|[\w ]*instructions)>")
_EMPTY_REPLY = "No response requested."


class Classifier:
    """Says what each injected message is for. Give it a session's messages in order, from `offset` on."""

    def __init__(self, session: SessionInfo, offset: int = 0) -> None:
        self._awaits_task = session.relation == "subagent" and offset == 0

    def purpose(self, message: TranscriptMessage) -> Purpose | None:
        """Return None for a message that is not injected."""
        if message.role == "document":
            return "document"
        if message.author != "injected":
            if not message.inherited:
                self._awaits_task = False
            return None
        text = message.text.lstrip()
        if is_approved_plan(text):
            return "plan"
        if text.startswith(_COMPACTIONS):
            return "compaction"
        if text.startswith(_INTERRUPTIONS):
            return "interruption"
        if self._awaits_task and _could_be_task(message):
            self._awaits_task = False
            return "task"
        if message.role == "assistant" and text and text != _EMPTY_REPLY:
            return "notice"  # The harness answered in the model's place, as it does when a request fails.
        return "harness"


def _could_be_task(message: TranscriptMessage) -> bool:
    text = message.text.lstrip()
    if not text or message.inherited or message.role in ("developer", "system"):
        return False
    return not _SETUP.match(text)


def plan_in(prompt: str) -> str | None:
    """Return an approved plan without the harness's words around it, or None if the prompt is no plan."""
    prompt = prompt.lstrip()
    if is_approved_plan(prompt):
        return prompt.partition("\n")[2].partition(_PLAN_FOOTER)[0].strip()
    if prompt.startswith(_CODEX_PLAN):
        return prompt.partition("\n")[2].strip()
    return None
