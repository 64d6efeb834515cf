"""Sums over a session's messages. Those of an append can be added to those that came before."""

from collections.abc import Iterable
from itertools import starmap
from operator import mul

from msgspec import Struct

from ..store.generations import Connection
from ..store.statements import statements

SQL = statements(__file__)
_DIGEST_BYTES = 16


class Totals(Struct, array_like=True):
    entries: int = 0
    messages: int = 0  # Those that the session owns.
    prompts: int = 0
    first_at: int | None = None
    last_at: int | None = None
    checksum: int = 0  # Of the entries' order and the messages' times.
    own_digest: bytes = bytes(_DIGEST_BYTES)
    held_digest: bytes = bytes(_DIGEST_BYTES)  # With inherited messages.

    def __add__(self, more: "Totals") -> "Totals":
        times = [at for at in (self.first_at, self.last_at, more.first_at, more.last_at) if at is not None]
        return Totals(
            entries=self.entries + more.entries,
            messages=self.messages + more.messages,
            prompts=self.prompts + more.prompts,
            first_at=min(times, default=None),
            last_at=max(times, default=None),
            checksum=self.checksum + more.checksum,
            own_digest=_sum(map(int.from_bytes, (self.own_digest, more.own_digest))),
            held_digest=_sum(map(int.from_bytes, (self.held_digest, more.held_digest))),
        )


def of_session(db: Connection, session: int, shares_messages: bool) -> Totals:
    totals = _over(db, session, SQL["all_entries"], SQL["all_copies"])
    if shares_messages:
        totals.held_digest = _sum(starmap(mul, db.execute(SQL["held_messages"], {"session": session})))
    return totals


def of_append(db: Connection, session: int) -> Totals:
    """Sum up what was appended since the session's resume point. The session owns all of that."""
    return _over(db, session, SQL["appended_entries"], SQL["appended_copies"])


def _over(db: Connection, session: int, entries: str, copies: str) -> Totals:
    key = {"session": session}
    [(entry_count, order_checksum)] = db.execute(SQL["layout"].format(entries=entries), key).fetchall()
    [span] = db.execute(SQL["span"].format(copies=copies), key).fetchall()
    messages, prompts, first_at, last_at, time_checksum = span
    # A message's id and hash both come from SHA-256, and a sum of their products needs no order.
    digest = _sum(starmap(mul, db.execute(SQL["messages"].format(copies=copies), key)))
    return Totals(entry_count, messages, prompts, first_at, last_at, order_checksum + time_checksum, digest, digest)


def _sum(numbers: Iterable[int]) -> bytes:
    return (sum(numbers) % (1 << 8 * _DIGEST_BYTES)).to_bytes(_DIGEST_BYTES)
