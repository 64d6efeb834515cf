"""Sessions as one HTML file that runs no script and fetches nothing."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from html import escape
from itertools import chain
from pathlib import Path

from ...schemas.results import AttachmentFile, TranscriptBlock
from ..errors import ThreadkeepError
from ..texts import inert
from ..transcripts import markup
from ..transcripts.calls import gist
from .selection import Selection, label, left_out_sentence, outcome, session_details, with_headings

Fetch = Callable[[str], AttachmentFile]
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def document(selections: Iterable[Selection], fetch: Fetch) -> Iterator[str]:
    rest = iter(selections)
    first = next(rest)
    style = Path(__file__).with_suffix(".css").read_text("utf-8") + markup.highlight_css()
    yield (
        f'<!doctype html>\n<html><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta name="referrer" content="no-referrer">\n'
        f"<title>{_text(first.session.title or '(untitled)')}</title>\n<style>\n{style}</style></head><body>\n"
    )
    for session, messages, left_out in chain([first], rest):
        yield f'<article id="s{session.session_id}"><header><h1>{_text(session.title or "(untitled)")}</h1>'
        yield f"<p>{_text(session_details(session))}</p>"
        if left_out:
            yield f"<p>{left_out_sentence(left_out)}</p>"
        yield "</header>\n"
        for heading, message in with_headings(messages):
            if heading:
                yield f'<h2 class="speaker">{heading.speaker} <small>{_text(heading.details)}</small></h2>\n'
            blocks = "".join(_block(block, message.author, fetch) for block in message.blocks)
            yield f'<div class="message {_text(message.author)}" id="m{message.message_id}">{blocks}</div>\n'
        yield "</article>\n"
    yield "</body></html>\n"


def _text(text: str) -> str:
    return escape(inert(text))


def _block(block: TranscriptBlock, author: str, fetch: Fetch) -> str:
    text = block.text or ""
    if block.kind == "text":
        return markup.markdown(text) if author in ("human", "assistant") else markup.plain(text)
    if block.kind == "tool_call":
        style = "failed" if block.is_error else "aside"
        ending = f'<span class="{style}">{outcome(block)}</span>'
        summary = f"<b>{_text(block.name or 'Tool')}</b> {ending} {_text(gist(block)[:200])}"
        return _folded("call", summary, markup.tool_input(block.input, block.path, block.name))
    if block.attachment_id and block.media_type in _PICTURES:
        with suppress(ThreadkeepError):  # A picture that is damaged or gone is named, like any other attachment.
            data = b64encode(fetch(block.attachment_id).data).decode()
            return f'<img alt="{_text(label(block))}" src="data:{block.media_type};base64,{data}">'
    if not text:
        remark = ": none" if block.kind == "tool_result" else ""
        return f'<p class="aside">{_text(label(block))}{remark}</p>'
    body = markup.markdown(text) if block.kind == "thinking" else markup.plain(text)
    return _folded(_text(block.kind), f"<i>{_text(label(block))}</i> {_text(text[:200])}", body)


def _folded(kind: str, summary: str, body: str) -> str:
    return f'<details class="{kind}"><summary>{summary}</summary>{body}</details>'
