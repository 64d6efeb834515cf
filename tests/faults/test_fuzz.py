"""Every parser faces its own fixtures, mangled. Bad input may cost records, but never the run or a reader."""

import json
import os
import random
from pathlib import Path

import pytest
from builders import put
from faults.scenes import contents, fresh, history, problems
from helpers import CORE_VIEWS, rows

from threadkeep import data as demo

MUTANTS = int(os.environ.get("THREADKEEP_TEST_MUTANTS", "120"))
FOLDERS = [
    folder
    for parent in (Path(__file__).parents[1] / "fixtures", Path(demo.__file__).parent / "history")
    for folder in sorted(parent.glob("*"))
    if folder.is_dir()
]
ODD_VALUES = [
    None, True, 0, -1, 1.5, 2**63 - 1, -(2**63), 2**70, 1e300, float("nan"), "", " ", "\0", "a\0b", "\ud800",
    "x" * 3000, "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "//host/share",
    [], [None], [[]], ["a", 1], [{}], {}, {"type": None}, {"text": 5},
]  # fmt: skip


def slots(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from slots(value[key])


def with_odd_values(data, chance):
    try:
        records = [json.loads(data)]
    except ValueError:
        records = [json.loads(line) for line in data.splitlines() if line.strip()]
    places = list(slots(records))
    for holder, key in chance.choices(places, k=1 + len(places) // 40):
        other, other_key = chance.choice(places)
        twin = other[other_key] if isinstance(other[other_key], str) else None  # An id in the wrong place.
        holder[key] = chance.choice([*ODD_VALUES, twin, twin, twin])
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def with_odd_bytes(data, chance):
    for _ in range(chance.randint(1, 4)):
        at, span = chance.randrange(len(data) + 1), chance.choice((0, 1, 40, 400))
        patch = chance.choice((b"", b"\n", b'"', b"{", b"]", b"\\", chance.randbytes(3), data[at // 2 : at]))
        data = data[:at] + patch + data[at + span :]
    return data


def mangled(data, chance):
    try:
        return chance.choice((with_odd_values, with_odd_values, with_odd_bytes))(data, chance)
    except (ValueError, IndexError):  # It is not JSON.
        return with_odd_bytes(data, chance)


def check_mutants(files, home, tmp_path, seed):
    chance, names = random.Random(seed), sorted(files)
    for number in range(MUTANTS):
        name = names[number % len(names)]
        put(home / str(number) / name, mangled(files[name], chance))
    archive, in_small_chunks = fresh(tmp_path), fresh(tmp_path, "chunk_bytes = 4000")
    archive.sync(home)
    in_small_chunks.sync(home)
    assert (contents(archive), problems(archive)) == (contents(in_small_chunks), problems(in_small_chunks))
    assert archive.sessions(limit=10_000) or problems(archive)
    archive.search("the OR a OR x*", limit=1000)
    with archive:
        rows(archive, " UNION ALL ".join(f"SELECT max(t::VARCHAR) FROM {v} AS t" for v in (*CORE_VIEWS, "problems")))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_mangled_fixtures_stop_nothing(folder, home, tmp_path):
    paths = [path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("expected")]
    check_mutants({path.relative_to(folder): path.read_bytes() for path in paths}, home, tmp_path, folder.name)


def test_mangled_forks_and_exports_stop_nothing(home, tmp_path):
    check_mutants({path.relative_to(home): data for path, data in history(home).items()}, home, tmp_path, "history")
