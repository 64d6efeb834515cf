"""The billed requests of a Codex rollout."""

from collections.abc import Iterator

import msgspec

from ....schemas import records as r
from ..common import as_name, fingerprint
from .lines import Counts, Info, increase
from .state import Reader

_STANDARD_TIERS = (None, "default", "auto", "standard")


def tier_of(service_tier: object) -> str | None:
    name = as_name(service_tier)
    tier = name and name.lower()
    return None if tier in _STANDARD_TIERS else tier


def read_usage_record(reader: Reader) -> Iterator[r.Item]:
    """Read a `token_usage_record`, which newer releases write before the request's `token_count`."""
    state = reader.state
    fields = reader.all_fields()
    counts = msgspec.convert(fields["usage"], Counts, strict=False)
    state.recorded = counts
    key = fields.get("response_id") or fingerprint(state.turn.prefix, counts)
    yield from _request(reader, key, counts)


def read_token_count(reader: Reader, info: Info | None) -> Iterator[r.Item]:
    """Read a `token_count`. It stands for a new request only if the thread's total has changed."""
    state = reader.state
    total = (info.total_token_usage or info.last_token_usage) if info else None
    if info is None or total is None or total == state.total:
        yield r.PassedOver("repeated_count")
        return
    counts = info.last_token_usage or increase(total, state.total or Counts())
    recorded = state.recorded
    state.total = total
    state.recorded = None
    if recorded is not None and recorded.input_tokens == counts.input_tokens:
        yield r.PassedOver("repeated_count")
    elif state.is_fork and not state.has_answer:
        # A fork that replays nothing still opens with its parent's last count.
        yield r.PassedOver("inherited_count")
    elif state.is_subagent and reader.is_replayed:
        # A subagent's replay leaves out the usage records, so its counts would get other keys.
        yield r.PassedOver("inherited_count")
    else:
        lanes = f"{total.input_tokens}/{total.cached_input_tokens}/{total.output_tokens}"
        yield from _request(reader, f"{state.turn.prefix or state.scope}/{lanes}", counts)


def _request(reader: Reader, key: str, counts: Counts) -> Iterator[r.Item]:
    state = reader.state
    prompt = counts.input_tokens or 0
    cached = counts.cached_input_tokens or 0
    written = counts.cache_write_input_tokens or 0
    if not (prompt or counts.output_tokens):
        yield r.PassedOver("estimate")
        return
    if reader.is_inherited or reader.is_unmatched_copy:
        yield r.PassedOver("inherited_count")
        return
    at = reader.at
    yield r.Link(state.thread, key, state.append(key), at)
    yield r.Usage(
        state.thread,
        key,
        anchor=key,
        model=state.model,
        at=at,
        input=max(prompt - cached - written, 0),  # Codex counts both cache lanes as input too.
        cache_read=cached,
        cache_write=written,
        output=counts.output_tokens or 0,
        reasoning=counts.reasoning_output_tokens,
        tier=state.tier,
        effort=state.effort,
        provider=state.provider,
    )
