"""Where in an answer its citations stood.

An answer's text holds no markers, so that it reads and searches as prose. A block of its own lists their places.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...schemas import records as r

LABEL = "citation markers"
# Letters join the numbers into one word, which a search for a number does not find.
_LINE = re.compile(r"^block(?P<block>\d{1,9})at(?P<offset>\d{1,9}) (?P<url>\S+)$", re.MULTILINE)


class Marker(NamedTuple):
    block: int  # The place of a Text block in its message.
    offset: int  # How many of its characters come before the marker.
    url: str


def as_blocks(markers: Iterable[Marker]) -> list[r.Block]:
    """Return the block that lists these markers, or nothing if there are none."""
    lines = dict.fromkeys(f"block{marker.block}at{marker.offset} {marker.url}" for marker in markers)
    return [r.Context("\n".join(lines), LABEL)] if lines else []


def listed_in(text: str) -> list[Marker]:
    """Read back the markers that `as_blocks` wrote."""
    return [Marker(int(line["block"]), int(line["offset"]), line["url"]) for line in _LINE.finditer(text)]
