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
    """Each element of a JSON array that goes takes a comma with it."""
    first = True
    for number, element in enumerate(elements):
        start, end = element[:2]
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
    """In one record of many sessions: the outermost array elements that hold one of the names, and can go."""
    try:
        value = msgspec.json.decode(data, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
    except ValueError:
        return
    children, elements, at = [*map(bytes, value if isinstance(value, list) else value.values())], [], 1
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
    """The codec with its byte order, and the length of the mark that gave it."""
    for order in ("le", "be"):
        if encoding.count("-") == 1 and first.startswith(mark := "\ufeff".encode(f"{encoding}-{order}")):
            return f"{encoding}-{order}", len(mark)
    return encoding, 0


def as_stored(spans: list[Span], text: Iterable[bytes], encoding: str, mark: int) -> list[Span]:
    """A UTF-16 file is parsed as UTF-8, so its offsets have to be counted again."""
    wanted, stored = sorted({offset for span in spans for offset in span}, reverse=True), dict[int, int]()
    decoder, seen, at = codecs.getincrementaldecoder("utf-8")(), 0, mark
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
    """`data` starts at `offset` in its file. `spans` are in order."""
    result = bytearray(data)
    for start, end in spans[max(bisect_right(spans, (offset, offset)) - 1, 0) :]:
        if start >= offset + len(data):
            break
        low, high = max(start, offset), min(end, offset + len(data))
        if low < high:
            skip = low % len(space)
            result[low - offset : high - offset] = (space * ((high - low) // len(space) + 2))[skip : skip + high - low]
    return bytes(result)


def merged(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        else:
            result.append((start, end))
    return result
