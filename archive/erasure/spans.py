"""Which bytes of a file to blank, so that what is left is still the same kind of file."""

import codecs
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

Span = tuple[int, int]  # From, and up to.
_DEEPEST = 4


class Element(NamedTuple):
    start: int
    end: int
    goes: bool
    exact: bool = True  # False for a stretch that could not be read, whose end is a guess.


def with_commas(elements: Sequence[Element]) -> Iterator[Span]:
    """Yield the span of each array element that goes, with one of the commas beside it."""
    first = True
    for number, element in enumerate(elements):
        start = element.start
        end = element.end
        if not element.goes:
            first = False
            continue
        if first and number + 1 < len(elements):
            end = elements[number + 1].start
        elif not first and elements[number - 1].exact:
            start = elements[number - 1].end
        yield start, end


def inside(
    data: bytes, names: set[bytes], can_go: Callable[[list[Span]], bool], offset: int = 0, depth: int = 0
) -> Iterator[Span]:
    """In one record of many sessions, find the outermost array elements that hold one of the names and can go."""
    try:
        value = msgspec.json.decode(data, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
    except ValueError:
        return
    children = [bytes(child) for child in (value if isinstance(value, list) else value.values())]
    elements = []
    at = 1
    for child in children:
        start = data.index(child, at)
        at = start + len(child)
        elements.append(Element(offset + start, offset + at, False))
    for number, child in enumerate(children):
        if any(name in child for name in names):
            before = [element._replace(goes=False) for element in elements[max(number - 1, 0) : number]]
            trial = [*before, elements[number]._replace(goes=True)]
            if isinstance(value, list) and can_go([*with_commas(trial + elements[number + 1 : number + 2])]):
                elements[number] = trial[-1]
            elif depth < _DEEPEST:
                yield from inside(child, names, can_go, elements[number].start, depth + 1)
    yield from with_commas(elements)


def all_but(kept: Iterable[Span], end: int) -> Iterator[Span]:
    at = 0
    for start, stop in [*sorted(kept), (end, end)]:
        if at < start:
            yield at, start
        at = max(at, stop)


def exact_encoding(first: bytes, encoding: str) -> tuple[str, int]:
    """Return the codec with its byte order, and the length of the mark that gave it."""
    if encoding.count("-") != 1:  # It names its byte order already.
        return encoding, 0
    for order in ("le", "be"):
        codec = f"{encoding}-{order}"
        mark = "\ufeff".encode(codec)
        if first.startswith(mark):
            return codec, len(mark)
    return encoding, 0


def as_stored(spans: list[Span], text: Iterable[bytes], encoding: str, mark: int) -> list[Span]:
    """Convert offsets in a UTF-16 file's text, which is parsed as UTF-8, to offsets in its bytes."""
    wanted = sorted({offset for span in spans for offset in span}, reverse=True)
    stored: dict[int, int] = {}
    decoder = codecs.getincrementaldecoder("utf-8")()
    seen = 0
    at = mark
    for block in text:
        done = 0
        while wanted and wanted[-1] <= seen + len(block):
            at += len(decoder.decode(block[done : wanted[-1] - seen]).encode(encoding))
            done = wanted[-1] - seen
            stored[wanted.pop()] = at
        at += len(decoder.decode(block[done:]).encode(encoding))
        seen += len(block)
    return [(stored.get(start, at), stored.get(end, at)) for start, end in spans]


def blanked(data: bytes, offset: int, spans: list[Span], space: bytes) -> bytes:
    """Fill the spans, which are in order, with `space`. `data` starts at `offset` in its file."""
    result = bytearray(data)
    for start, end in spans[max(bisect_right(spans, (offset, offset)) - 1, 0) :]:
        if start >= offset + len(data):
            break
        low = max(start, offset)
        high = min(end, offset + len(data))
        if low < high:
            skip = low % len(space)
            size = high - low
            spaces = space * (size // len(space) + 2)
            result[low - offset : high - offset] = spaces[skip : skip + size]
    return bytes(result)


def merged(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for start, end in sorted(spans):
        last_start, last_end = result[-1] if result else (0, -1)
        if start <= last_end:
            result[-1] = (last_start, max(end, last_end))
        else:
            result.append((start, end))
    return result
