"""Every parser faces its own fixtures, mangled. Bad input may cost records, but never the run or a reader."""

import json
import os
import random
import sqlite3
from contextlib import closing, suppress

from builders import put
from faults.scenes import contents, fixtures, fresh, history, problems
from helpers import rows

MUTANTS = int(os.environ.get("THREADKEEP_TEST_MUTANTS", "8"))  # Of each file.
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    2**63 - 1,
    -(2**63),
    2**70,
    1e300,
    float("nan"),
    "",
    " ",
    "\0",
    "a\0b",
    "\ud800",
    "x" * 3000,
    "0001-01-01T00:00:00+23:00",
    "9999-12-31T23:59:59-23:00",
    "//host/share",
    [],
    [None],
    [[]],
    ["a", 1],
    [{}],
    {},
    {"type": None},
    {"text": 5},
]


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


def database_with_odd_values(script, chance):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.executescript(script.decode())
        query = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        for table, column in chance.choices(db.execute(query).fetchall(), k=4):
            for row, old in db.execute(f'SELECT rowid, "{column}" FROM {table}').fetchall()[:: chance.randint(1, 4)]:
                new = chance.choice(
                    [*ODD_VALUES, b"\xff", *[mangled(str(old).encode(), chance).decode("latin-1")] * 15]
                )
                with suppress(sqlite3.Error, OverflowError, UnicodeError):  # Not every value fits every column.
                    db.execute(f'UPDATE {table} SET "{column}" = ? WHERE rowid = ?', (new, row))
        return db.serialize()


def test_mangled_fixtures_stop_nothing(home, tmp_path):
    files = {path.relative_to(home): data for path, data in (history(home) | fixtures(home)).items()}
    for number in range(MUTANTS):
        for name, data in files.items():
            chance, path = random.Random(f"{number} {name}"), home / str(number) / name
            if name.suffix == ".sql":
                put(path.with_suffix(""), database_with_odd_values(data, chance))
            else:
                put(path, mangled(data, chance))
    archive, in_small_chunks = fresh(tmp_path), fresh(tmp_path, "chunk_bytes = 1000")
    archive.sync(home)
    in_small_chunks.sync(home)
    whole, chunked = contents(archive), contents(in_small_chunks)
    for cache in ("models", "rates"):  # These may still price a name that a later copy of its request replaced.
        assert set(whole.pop(cache)) <= set(chunked.pop(cache))
    assert (whole, problems(archive)) == (chunked, problems(in_small_chunks))
    assert len(archive.sessions(limit=10_000)) > 20 and archive.search("the OR a OR x*", limit=1000)
    assert {"bad_json", "bad_record"} <= {kind for _, kind in problems(archive)}
    with archive:
        names = rows(archive, "SHOW TABLES")
        rows(archive, " UNION ALL ".join(f"SELECT max(row::VARCHAR) FROM {name} AS row" for (name,) in names))
