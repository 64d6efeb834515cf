"""The digest as one HTML file that runs no script and fetches nothing."""

from pathlib import Path

from ...schemas.digest import Digest
from .common import counted, dollars, inert
from .wording import short_id


def steering(found: Digest) -> str:
    """Say how often the person stepped in. Most corrections are missed, so that count is only a lower bound."""
    interrupted = f"You interrupted {counted(found.interruptions, 'turn')}"
    if not found.corrections:
        return f"{interrupted}."
    return f"{interrupted}, and corrected the agent in at least {counted(found.corrections, 'prompt')}."


def page(digest: Digest) -> str:
    from jinja2 import Environment, StrictUndefined  # The digest on a terminal does without it.

    environment = Environment(autoescape=True, undefined=StrictUndefined, finalize=_inert, trim_blocks=True)
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    dearest_day = max(day.cost_usd or 0 for day in digest.days) or 1
    return template.render(
        digest=digest,
        dearest_day=dearest_day,
        steering=steering(digest),
        dollars=dollars,
        counted=counted,
        short_id=short_id,
    )


def _inert(value: object) -> object:
    """Replace control characters. What a macro of the template gives is HTML already, and must stay marked so."""
    return value if hasattr(value, "__html__") else inert(value)
