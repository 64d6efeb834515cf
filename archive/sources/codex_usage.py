"""The billed requests of a Codex rollout."""

from collections.abc import Iterator

import msgspec

from ...schemas import records as r
from .codex_lines import Counts, Info, increase
from .codex_state import Reader
from .common import fingerprint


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
    total = info and (info.total_token_usage or info.last_token_usage)
    if info is None or total is None or total == state.total:
        return
    counts = info.last_token_usage or increase(total, state.total or Counts())
    recorded = state.recorded
    state.total = total
    state.recorded = None
    if recorded is not None and recorded.input_tokens == counts.input_tokens:
        return
    # A fork that replays nothing still opens with its parent's last count.
    if state.is_fork and not state.has_answer:
        return
    lanes = f"{total.input_tokens}/{total.cached_input_tokens}/{total.output_tokens}"
    yield from _request(reader, f"{state.turn.prefix or state.scope}/{lanes}", counts)


def _request(reader: Reader, key: str, counts: Counts) -> Iterator[r.Item]:
    state = reader.state
    prompt = counts.input_tokens or 0
    cached = counts.cached_input_tokens or 0
    if reader.is_inherited or not (prompt or counts.output_tokens):
        return
    at = reader.at
    yield r.Link(state.thread, key, state.append(key), at)
    yield r.Usage(
        state.thread,
        key,
        anchor=key,
        model=state.model,
        at=at,
        input=max(prompt - cached, 0),
        cache_read=cached,
        output=counts.output_tokens or 0,
        reasoning=counts.reasoning_output_tokens,
    )
