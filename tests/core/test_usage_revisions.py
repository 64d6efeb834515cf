"""Copies of one request merge to the same row in any order."""

from itertools import permutations

import apsw

from threadkeep.archive.store.commit import SQL
from threadkeep.archive.store.statements import ddl
from threadkeep.schemas.arrow import PACKAGE

BLANK = dict.fromkeys(PACKAGE["usage"].names) | {"id": 1, "anchor": 2, "session": 3}


def test_a_higher_revision_replaces_the_counts_and_equal_ones_merge():
    copies = [
        {"revision": 0, "input": 900, "output": 900, "reasoning": 90, "reported_cost": 9.0},
        {"revision": 5, "input": 10, "output": 1},
        {"revision": 5, "input": 7, "output": 4},
    ]
    for order in permutations(copies):
        db = apsw.Connection(":memory:")
        db.execute(ddl("index"))
        db.executemany(SQL["usage"], [tuple((BLANK | copy).values()) for copy in order])
        found = db.execute("SELECT input, output, reasoning, reported_cost FROM usage").fetchall()
        assert found == [(10, 4, None, None)]
