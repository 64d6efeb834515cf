"""Decoding a record whose values are not all of the right type."""

import json

import msgspec
import pytest

from threadkeep.archive.sources.common import without_misfits


class Part(msgspec.Struct):
    kind: str
    size: int = 0


class Line(msgspec.Struct, rename="camel"):
    line_type: str
    parts: list[Part | str] | None = None
    by_name: dict[str, Part] = {}
    rest: list[msgspec.Raw] = []
    count: int = 0


def decoded(**fields):
    line, problems = without_misfits(json.dumps({"lineType": "a", **fields}).encode(), Line)
    return line, [problem.detail for problem in problems]


def test_any_number_of_misfits_cost_only_themselves():
    line, details = decoded(parts=[{"kind": "x", "size": []}] * 100 + [7, {"size": 1}, "kept"], count="3")
    assert line == Line("a", [Part("x")] * 100 + ["kept"], count=3)
    assert details == ["The value at `$.parts[0].size` is of the wrong type."]


def test_a_null_is_absent_and_raw_values_are_kept():
    line, details = decoded(count=None, rest=[{"a": 1}])
    assert (line.count, [bytes(raw) for raw in line.rest], details) == (0, [b'{"a":1}'], [])


def test_a_problem_does_not_quote_the_keys_of_a_mapping():
    line, details = decoded(byName={"private.word": {"kind": "x", "size": {}}, "other": 7})
    assert line.by_name == {"private.word": Part("x")}
    assert details == ["The value at `$.byName[...].size` is of the wrong type."]


@pytest.mark.parametrize("data", [b"[]", b"{}", b'{"lineType": 7}'])
def test_a_record_without_its_required_fields_is_refused(data):
    with pytest.raises(msgspec.ValidationError):
        without_misfits(data, Line)
