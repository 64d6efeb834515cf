"""The digest as one HTML file that runs no script and fetches nothing."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined

from ...schemas.digest import Digest
from .common import counted, dollars, inert, short_id


def page(digest: Digest) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, finalize=inert, trim_blocks=True)
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    dearest_day = max(day.cost_usd or 0 for day in digest.days) or 1
    return template.render(digest=digest, dearest_day=dearest_day, dollars=dollars, counted=counted, short_id=short_id)
