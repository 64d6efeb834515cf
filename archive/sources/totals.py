"""A tool's running totals for a session, which include the requests that it also records one by one."""

import msgspec

from ...schemas import records as r

KIND = "usage_totals"


def running_totals(totals: list[r.Usage]) -> list[r.Fact]:
    """Note one session's totals, the main one first. Lineage bills what they hold beyond the session's requests."""
    used = [total for total in totals if _tokens(total)]
    if not used:
        return []
    session = used[0].session
    # Totals only grow, so an older copy of the database loses. Of two equal ones, that which names more models wins.
    revision = sum(map(_tokens, used)) * 64 + sum(total.model is not None for total in used)
    return [r.Fact(KIND, session, msgspec.to_builtins(used), session, revision=revision)]


def _tokens(usage: r.Usage) -> int:
    return usage.input + usage.cache_read + usage.cache_write + usage.output
