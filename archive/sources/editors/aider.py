"""Aider's history: Markdown with no ids, in which each run of Aider is a session."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Literal

from ....schemas import records as r
from ...times import from_iso
from ..common import fingerprint, prose
from ..contract import Head, NoState, Record, Source
from ..places import editors
from ..shapes import turns

VERSION = 2

Speaker = Literal["person", "aider", "model"]

_HEADING = "# aider chat started at "
_STARTS = rb"# aider chat started at \d{4}-\d\d-\d\d \d\d:\d\d:\d\d\r?\n"
_MODEL = r"(?:Main model|Model): (\S+) with |Models: (\S+) with "
_EDIT = r"(?:Applied edit to|## SearchReplaceNoExactMatch: .* lines in) (.+)"
_REPLACEMENT = r"(?ms)^<{5,9} SEARCH *\n.*?^>{5,9} REPLACE *$"
_THINKING = r"(?s)<(thinking-content-\w+)>(.*?)</\1>"


def detect(head: Head) -> bool:
    return head.opens(_HEADING.encode())


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    # A last line with no end is still being written.
    heading, *lines, _unfinished = record.data.decode().replace("\r\n", "\n").split("\n")
    first_line = next((line.strip() for line in lines if line.strip()), None)
    if first_line is None:
        return
    started = heading.removeprefix(_HEADING).replace(" ", "T")
    run = _Run(f"{started}-{fingerprint(first_line)[:8]}", _from_local(started))
    for speaker, group in groupby(_by_speaker(lines), key=lambda spoken: spoken[0]):
        yield from run.read(speaker, [line for _, line in group])
    cwd = str(record.path.parent) if record.path.name == editors.AIDER_FILE else None
    yield r.Session(run.session, cwd=cwd, started_at=run.started_at, exists=True, tool_version=run.tool_version)


def _from_local(written: str) -> int | None:
    """Read a time that has no zone. Aider wrote it by the clock of the machine, which is as a rule this one."""
    try:
        return from_iso(datetime.fromisoformat(written).astimezone().isoformat())
    except (ValueError, OverflowError, OSError):
        return None


def _by_speaker(lines: list[str]) -> Iterator[tuple[Speaker, str]]:
    """Yield each line with who wrote it, less its mark.

    The model writes headings and quotations too. Only Aider ends its lines with two spaces.
    """
    has_spaces = any(line.endswith("  ") for line in lines[:3])  # An editor may have trimmed them all.
    speaker: Speaker = "model"
    for line in lines:
        is_marked = line.endswith("  ") or not has_spaces
        if line.startswith("#### ") and is_marked:
            speaker = "person"
            line = line.removeprefix("#### ").removesuffix("  ")
        elif re.match(r">(?: |$)", line) and (is_marked or speaker != "model" or line.startswith("> Tokens: ")):
            speaker = "aider"
            line = line[2:].rstrip()
        elif speaker != "aider" or not line:  # A reply starts after a blank line.
            speaker = "model"
        else:
            line = line.rstrip()
        yield speaker, line


class _Run:
    """One run of Aider, as far as it has been read."""

    def __init__(self, session: str, started_at: int | None) -> None:
        self.session = session
        self.started_at = started_at
        self.tool_version: str | None = None
        self._model: str | None = None
        self._prompt = ""  # The last one, until the model answers.
        self._prompt_count = 0
        self._turn = session
        self._step = 0  # Within the turn.
        self._reply: r.Message | None = None
        self._reply_text = ""

    def read(self, speaker: Speaker, lines: list[str]) -> Iterator[r.Item]:
        text = "\n".join(lines).strip()
        if not text:
            return
        if speaker == "person":
            yield from self._prompt_items(text)
        elif speaker == "model":
            yield self._model_reply(text)
        else:
            yield from self._output_items(lines)

    def _message(self, role: str, blocks: list[r.Block]) -> r.Message:
        self._step += 1
        message = r.Message(self.session, f"{self._turn}/{self._step}", role, turns.author_of(role), blocks)
        message.model = self._model if role == "assistant" else None
        message.glued = message.author in ("tool", "injected")
        return message

    def _prompt_items(self, text: str) -> Iterator[r.Item]:
        # Aider logs "/ask why?" and then "why?" again.
        command, _, question = self._prompt.partition(" ")
        is_echo = command.startswith("/") and question.strip() == text
        if text == "<blank>" or is_echo:
            return
        self._prompt = text
        self._prompt_count += 1
        first_line, _, _ = text.partition("\n")
        self._turn = r.scoped(self.session, fingerprint(self._prompt_count, first_line.strip()))
        self._step = 0
        yield self._message("user", prose(text))

    def _model_reply(self, text: str) -> r.Message:
        thinking = re.match(_THINKING, text)
        blocks: list[r.Block] = [r.Thinking(thinking[2].strip())] if thinking else []
        self._reply_text = text[thinking.end() :].strip() if thinking else text
        self._reply = self._message("assistant", blocks + prose(self._reply_text))
        self._prompt = ""
        return self._reply

    def _output_items(self, lines: list[str]) -> Iterator[r.Item]:
        if self._turn == self.session and not self._step and re.search(r"aider|__main__", lines[0]):
            lines = lines[1:]  # The command line, which may have an API key.
        text = "\n".join(lines).strip()
        message = self._message("aider", prose(text))
        if text:
            yield message
        yield from self._usage(text)
        for line in lines:
            model = re.match(_MODEL, line)
            edit = re.fullmatch(_EDIT, line)
            if model:
                self._model = model[1] or model[2]
            elif line.startswith("Aider v"):
                self.tool_version = line.removeprefix("Aider v")
            elif edit:
                yield from self._edit(edit[1], line, is_error=not line.startswith("Applied"))
            elif line.startswith("Running "):
                command = line.removeprefix("Running ")
                call = r.ToolCall(f"{self._turn}/{self._step}/call", "run", {"command": command}, command)
                yield self._message("assistant", [call])

    def _edit(self, path: str, outcome: str, is_error: bool) -> Iterator[r.Item]:
        """Make a call of an edit. The model writes edits into its reply, and Aider says what came of them."""
        key = f"{self._turn}/{self._step}/call"
        arguments = {"path": path} | _change_to(path, self._reply_text)
        yield self._message("assistant", [r.ToolCall(key, "edit", arguments, path=path)])
        yield self._message("tool", [r.ToolResult(key, outcome, is_error)])

    def _usage(self, output: str) -> list[r.Usage]:
        """Read the report that follows a reply. Its counts are rounded: "2.5k sent"."""
        report = re.search(r"(?m)^Tokens: (.*) received\.(?:\s+Cost: \$(\d+\.\d+) message)?", output)
        if report is None or self._reply is None:
            return []
        counts = {}
        for number, is_thousands, name in re.findall(r"(\d[\d,]*(?:\.\d+)?)(k?) ([a-z ]+)", f"{report[1]} received"):
            counts[name] = round(float(number.replace(",", "")) * (1000 if is_thousands else 1))
        cost = float(report[2] or 0) or None
        reply = self._reply
        self._reply = None
        return turns.usage(
            reply,
            input=counts.get("sent"),
            output=counts.get("received"),
            cache_read=counts.get("cache hit"),
            cache_write=counts.get("cache write"),
            input_includes_cache=True,
            at=self.started_at,
            reported_cost=cost,
            cost_source="aider:estimated" if cost else None,
        )


def _change_to(path: str, reply: str) -> dict[str, str]:
    """Find what a reply does to a file: its replacements, or else the whole new text."""
    names = {path, path.replace("\\", "/")}
    replacements = []
    is_this_file = False
    at = 0
    for found in re.finditer(_REPLACEMENT, reply):
        before = [line.strip("#*`: ") for line in reply[at : found.start()].split("\n") if not line.startswith("```")]
        name = next(filter(None, reversed(before)), None)
        if name:  # With no name, it is the file of the replacement before.
            is_this_file = name in names
        if is_this_file:
            replacements.append(found[0])
        at = found.end()
    if at:
        return {"diff": "\n".join(replacements)}
    whole = re.search(rf"(?ms)^(?:{'|'.join(map(re.escape, sorted(names)))})\n(```+)[^\n]*\n(.*?)^\1$", reply)
    return {"content": whole[2]} if whole else {}


SOURCE = Source("aider", "aider", VERSION, detect, parse, layout="marked", folders=editors.aider, starts=_STARTS)
