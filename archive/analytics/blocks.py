"""The five-hour blocks that stand in for a plan's windows, where a tool gives no readings of them."""

from collections.abc import Iterable

HOUR = 3_600_000_000  # In microseconds, like every stored time.
BLOCK = 5 * HOUR


def block_starts(times: Iterable[int]) -> list[int]:
    """Return when each block began: at the full hour before the first request that no earlier block holds."""
    starts: list[int] = []
    for time in sorted(times):
        if not starts or time >= starts[-1] + BLOCK:
            starts.append(time - time % HOUR)
    return starts
