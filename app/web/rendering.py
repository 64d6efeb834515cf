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

from ...archive.texts import inert
from ...archive.transcripts import markup
from ...schemas.results import Hit

_ORIGINS = {
    "aistudio": "AI Studio",
    "chatgpt": "ChatGPT",
    "claude-ai": "Claude.ai",
    "copilot-cli": "Copilot CLI",
    "gemini-cli": "Gemini CLI",
    "opencode": "OpenCode",
}


def origin_name(origin: str) -> str:
    return _ORIGINS.get(origin) or origin.replace("-", " ").title()


def money(usd: float | None) -> str:
    if usd is None:
        return "unpriced"
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}" if usd < 1000 else f"${usd:,.0f}"


def compact(number: float | None) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number and number >= size * 0.9995:
            return f"{number / size:.3g}{letter}"
    return f"{number or 0:.0f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    for size, unit in ((172_800, "d"), (5400, "h"), (90, "min")):
        if seconds >= size:
            return f"{seconds / {'d': 86_400, 'h': 3600, 'min': 60}[unit]:.{unit == 'h':d}f} {unit}"
    return f"{seconds:.{seconds < 10:d}f} s"


# The archive's time zone, set for each request. None is this machine's.
ZONE: ContextVar[tzinfo | None] = ContextVar("zone", default=None)


def day(moment: date | None) -> str:
    if isinstance(moment, datetime):
        moment = moment.astimezone(ZONE.get())
    return f"{moment.day} {moment:%b %Y}" if moment else "Undated"


def month(moment: datetime | None) -> str:
    return f"{moment.astimezone(ZONE.get()):%B %Y}" if moment else "Undated"


def day_of_month(moment: datetime | None) -> str:
    return day(moment).rpartition(" ")[0]


def clock(moment: datetime | None) -> str:
    return f"{moment.astimezone(ZONE.get()):%H:%M}" if moment else ""


def marked(hit: Hit) -> Markup:
    html, done = Markup(), 0
    for start, end in hit.highlights:
        html += escape(hit.snippet[done:start]) + Markup("<mark>{}</mark>").format(hit.snippet[start:end])
        done = end
    return Markup(inert(html + escape(hit.snippet[done:])))


def address(path: str, **query: Any) -> str:
    return f"{path}?{urlencode({name: value for name, value in query.items() if value is not None})}"


def _trusted(function: Callable[..., str]) -> Callable[..., Markup]:
    return lambda *arguments: Markup(function(*arguments))


def _shown(value: Any) -> Any:
    return "" if value is None else inert(value) if type(value) is str else value


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=_shown,
)
_WORDING = (origin_name, money, compact, counted, duration, day, month, day_of_month, clock, marked)
_templates.filters |= {f.__name__: f for f in _WORDING}
_templates.filters |= {f.__name__: _trusted(f) for f in (markup.markdown, markup.code, markup.tool_input)}
_templates.globals["address"] = address


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status)
