"""Templates, and how they word numbers and times."""

from collections.abc import Callable
from contextvars import ContextVar
from datetime import date, datetime, tzinfo
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ...archive.sources.codex.content import without_header
from ...archive.texts import counted, inert
from ...archive.transcripts import markup
from ...archive.transcripts.calls import error_text
from ...schemas.results import Hit, TranscriptBlock

_MINUTE = 60
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_ORIGINS = {
    "aistudio": "AI Studio",
    "chatgpt": "ChatGPT",
    "claude-ai": "Claude.ai",
    "copilot-cli": "Copilot CLI",
    "deepseek-harness": "DeepSeek Harness",
    "gemini-cli": "Gemini CLI",
    "kimi-cli": "Kimi CLI",
    "openclaw": "OpenClaw",
    "opencode": "OpenCode",
    "vscode-copilot": "Copilot Chat",
}


def origin_name(origin: str) -> str:
    return _ORIGINS.get(origin) or origin.replace("-", " ").title()


def money(usd: float | None, is_least: bool = False) -> str:
    """Write a cost. One that is only a lower bound is never said to be under a cent."""
    if usd is None:
        return "unpriced"
    if 0 < usd < 0.005 and not is_least:
        return "<$0.01"
    return f"${usd:,.2f}" if usd < 1000 else f"${usd:,.0f}"


def compact(number: float | None) -> str:
    """Write a number in three digits and a letter, such as 12.3k."""
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number and number >= size * 0.9995:
            return f"{number / size:.3g}{letter}"
    return f"{number or 0:.0f}"


def duration(seconds: float) -> str:
    """Write a length of time in the unit that suits it."""
    if seconds >= 2 * _DAY:
        return f"{seconds / _DAY:.0f} d"
    if seconds >= 1.5 * _HOUR:
        return f"{seconds / _HOUR:.1f} h"
    if seconds >= 1.5 * _MINUTE:
        return f"{seconds / _MINUTE:.0f} min"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


# The archive's time zone, set for each request. None is this machine's.
ZONE: ContextVar[tzinfo | None] = ContextVar("zone", default=None)


def day(moment: date | None) -> str:
    if isinstance(moment, datetime):
        moment = moment.astimezone(ZONE.get())
    return f"{moment.day} {moment:%b %Y}" if moment else "Undated"


def month(moment: datetime | None) -> str:
    return f"{moment.astimezone(ZONE.get()):%B %Y}" if moment else "Undated"


def day_of_month(moment: datetime | None) -> str:
    without_year, _, _ = day(moment).rpartition(" ")
    return without_year


def clock(moment: datetime | None) -> str:
    return f"{moment.astimezone(ZONE.get()):%H:%M}" if moment else ""


def marked(hit: Hit) -> Markup:
    """Return a hit's snippet as HTML, with its matches marked."""
    html = Markup()
    position = 0
    for start, end in hit.highlights:
        html += escape(hit.snippet[position:start])
        html += Markup("<mark>{}</mark>").format(hit.snippet[start:end])
        position = end
    html += escape(hit.snippet[position:])
    return Markup(inert(html))


def output_text(block: TranscriptBlock) -> str:
    """Return a block's text without what the harness put around a tool's output, unless that is all of it."""
    text = block.text or ""
    return (error_text(text) if block.is_error else without_header(text)) or text


def with_code(sentence: str) -> Markup:
    """Return one of our own sentences as HTML, with what it has in backticks as code."""
    pieces = inert(sentence).split("`")
    return Markup().join(Markup("<code>{}</code>").format(piece) if n % 2 else piece for n, piece in enumerate(pieces))


def address(path: str, **query: Any) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}"


def _trusted(function: Callable[..., str]) -> Callable[..., Markup]:
    """Mark a function's result as safe HTML, which the templates must not escape again."""
    return lambda *arguments: Markup(function(*arguments))


def _shown(value: Any) -> Any:
    """Prepare each value that a template prints: None is blank, and text has no control characters."""
    if value is None:
        return ""
    if type(value) is str:  # Markup is a subclass, and must stay what it is.
        return inert(value)
    return value


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=_shown,
)
_TEXT_FILTERS = (
    origin_name,
    money,
    compact,
    counted,
    duration,
    day,
    month,
    day_of_month,
    clock,
    marked,
    with_code,
    output_text,
)
_HTML_FILTERS = (markup.markdown, markup.code, markup.tool_input)
_templates.filters |= {function.__name__: function for function in _TEXT_FILTERS}
_templates.filters |= {function.__name__: _trusted(function) for function in _HTML_FILTERS}
_templates.globals["address"] = address


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status)
