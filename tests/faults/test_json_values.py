"""Where a JSON value ends, whatever msgspec's errors say."""

import json

import msgspec
import pytest

from threadkeep.archive import jsontext

# Long enough for its end to be guessed, and with objects inside that open as it does.
CHAT = {"title": "a", "parts": [{"title": "b}, {", "parts": ["words " * 100]}] * 40}


@pytest.fixture(params=["as they are", "all the same"], autouse=True)
def errors(request, monkeypatch):
    def skip_value(data):
        try:
            msgspec.json.decode(data, type=msgspec.Raw)
        except msgspec.DecodeError:
            raise msgspec.DecodeError("No.") from None

    if request.param == "all the same":
        monkeypatch.setattr(jsontext, "_skip_value", skip_value)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("after", ["", "]", ', {"title": "c", "parts": []}]', ', {"other": 1}]'])
def test_a_whole_value_ends_where_it_does(indent, after):
    value = json.dumps(CHAT, indent=indent)
    assert jsontext.value_end(f"[{value}{after}".encode(), 1) == 1 + len(value)


def test_a_value_that_is_cut_short_is_told_from_one_that_is_broken():
    value = json.dumps(CHAT).encode()
    assert {jsontext.value_end(value[:cut], 0) for cut in range(1, len(value), 397)} == {jsontext.TRUNCATED}
    assert jsontext.value_end(value[:-1] + b" and no closing brace at all", 0) == jsontext.MALFORMED
