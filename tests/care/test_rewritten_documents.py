"""A tool that writes a whole document at each turn must not make the archive grow by the whole."""

import json
import random

import pytest
import zstandard

from threadkeep.archive.acquire.chunker import cut
from threadkeep.archive.parse.framing import shape_of


def pieces_of(data):
    blocks = (data[at : at + 100_000] for at in range(0, len(data), 100_000))
    pieces = list(cut(blocks, shape_of(data)))
    assert b"".join(pieces) == data
    return pieces


def as_object(messages):
    return {"updated": "9" * len(messages), "messages": messages, "total": len(messages)}


def as_array(messages):
    return [{"total": "9" * len(messages)}, *messages]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("document", [as_object, as_array])
@pytest.mark.parametrize("lengths", [[1000] * 200, [60] * 2000, [100_000, *[1000] * 50, 100_000]], ids=len)
def test_one_more_message_stores_under_40_kb(indent, document, lengths):
    chance = random.Random(1)
    messages = [{"id": number, "text": chance.randbytes(length).hex()} for number, length in enumerate(lengths)]
    stored = set(pieces_of(json.dumps(document(messages), indent=indent).encode()))
    for _ in range(6):
        messages.append({"id": len(messages), "text": chance.randbytes(1000).hex()})
        new = set(pieces_of(json.dumps(document(messages), indent=indent).encode())) - stored
        assert sum(len(zstandard.compress(piece, 1)) for piece in new) < 40_000
        stored |= new


def test_a_log_is_cut_into_large_pieces():
    line = json.dumps({"parts": [{"text": str(number)} for number in range(5000)]}).encode() + b"\n"
    assert len(pieces_of(line * 20)) == 1
