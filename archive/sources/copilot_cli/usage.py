"""Copilot CLI's token counts, which come from two places and must be counted once.

A session's journal has each reply's output tokens, and totals for each model when a run shuts down. The session
store has every request in full. They share no id, so both number a session's requests in the same way, and the
store's row replaces the journal's. A run's totals go on the row of its first request, and are replaced with it.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field
from msgspec.structs import astuple

from ....schemas import records as r
from ..common import as_count, as_dict, as_name

PROVIDER = "github-copilot"
STORE_REVISION = 1
_DAY = 86_400_000_000
_MOST_OPEN_REQUESTS = 8192


class Counts(Struct, array_like=True, frozen=True):
    prompt: int = 0  # It includes both kinds of cached input.
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, other: "Counts") -> "Counts":
        return Counts(*(ours - theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    def usage(self, session: str, key: str, model: str | None, at: int | None, is_total: bool = False) -> r.Usage:
        return r.Usage(
            session,
            key,
            anchor=None if is_total else key,
            model=model,
            at=at,
            input=max(self.prompt - self.cache_read - self.cache_write, 0),
            cache_read=self.cache_read,
            cache_write=self.cache_write,
            output=self.output,
            reasoning=self.reasoning,
            provider=PROVIDER,
        )


def counts_in(used: dict[str, Any]) -> Counts:
    names = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens", "reasoningTokens")
    return Counts(*(as_count(used.get(name)) for name in names))


def _billed_counts(metrics: dict[str, Any]) -> Counts:
    """Returns a model's `tokenDetails`. Unlike its `usage`, they include compactions."""
    details = as_dict(metrics.get("tokenDetails"))
    tokens = {kind: as_count(as_dict(detail).get("tokenCount")) for kind, detail in details.items()}
    read = tokens.get("cache_read", 0)
    written = tokens.get("cache_write", 0)
    return Counts(tokens.get("input", 0) + read + written, read, written, tokens.get("output", 0))


def _first_key(session: str, model: str | None) -> str:
    return r.scoped(session, f"0/{model}")


class Numbering(Struct):
    """Numbers a session's requests by model and day, as the store may begin later than the journal does."""

    started_at: int | None = None
    begins_late: bool | None = None  # Whether the first request seen came on a later day than the start.
    first_days: dict[str, int] = field(default_factory=dict)  # By model.
    counts: dict[str, int] = field(default_factory=dict)  # By day and model.

    def next_key(self, session: str, model: str | None, at: int | None) -> str:
        day = (at or 0) // _DAY
        if self.begins_late is None:
            self.begins_late = self.started_at is not None and day > self.started_at // _DAY
        series = f"{day}/{model}"
        number = self.counts.get(series, 0) + 1
        self.counts[series] = number
        first_day = self.first_days.setdefault(model or "", day)
        # A later part of a rotated journal can name this request without knowing its day.
        if number == 1 and day == first_day and not self.begins_late:
            return _first_key(session, model)
        return r.scoped(session, f"{series}/{number}")


class Request(Struct, array_like=True):
    key: str
    at: int | None
    output: int


class Run(Struct):
    """One model's replies since the session was started or resumed."""

    requests: list[Request] = field(default_factory=list)
    output: int = 0


class Ledger(Struct):
    """Turns the counts in one journal file into usage rows."""

    numbering: Numbering = field(default_factory=Numbering)
    # A journal that may be rotated gives one row for each model. Its totals count on from file to file, so a later
    # file could not tell how much of them the earlier files have already given.
    may_rotate: bool = False
    runs: dict[str, Run] = field(default_factory=dict)  # This and the rest are by model.
    last_totals: dict[str, Counts] = field(default_factory=dict)
    sums: dict[str, Counts] = field(default_factory=dict)  # Of finished runs and single requests, if `may_rotate`.
    sum_keys: dict[str, str] = field(default_factory=dict)

    def reply(self, session: str, model: str | None, at: int | None, output: int, continues: bool) -> Iterator[r.Usage]:
        """Yields a reply's output tokens, which are all that is known until its run shuts down.

        `continues` says that the event is a further piece of the last request.
        """
        run = self.runs.setdefault(model or "", Run())
        if not (continues and run.requests):
            if len(run.requests) == _MOST_OPEN_REQUESTS:
                del run.requests[1 : _MOST_OPEN_REQUESTS // 2]  # These stay marked as lower bounds.
            run.requests.append(Request(self.numbering.next_key(session, model, at), at, 0))
        request = run.requests[-1]
        run.output += max(output - request.output, 0)
        request.output = max(output, request.output)
        if self.may_rotate:
            usage = self._sum(session, request.key, model, at, Counts(output=run.output))
            del run.requests[:-1]
        else:
            usage = Counts(output=output).usage(session, request.key, model, at, is_total=len(run.requests) == 1)
        usage.final = False
        usage.reasoning = usage.reasoning or None
        if output:
            yield usage

    def request(self, session: str, used: dict[str, Any], model: str | None, at: int | None) -> Iterator[r.Usage]:
        """Yields a request that the journal gives in full and leaves out of a run's totals: a compaction."""
        counts = counts_in(used)
        if not counts.prompt and not counts.output:
            return
        model = as_name(used.get("model")) or model
        key = self.numbering.next_key(session, model, at)
        if self.may_rotate:
            self._add(model, counts)
            run = self.runs.get(model or "", Run())
            usage = self._sum(session, key, model, at, Counts(output=run.output))
            usage.final = False
            yield usage
        else:
            yield counts.usage(session, key, model, at)

    def shutdown(self, session: str, metrics_by_model: dict[str, Any], at: int | None) -> Iterator[r.Usage]:
        """Yields the totals of the run that ends here."""
        for model, metrics in metrics_by_model.items():
            totals = counts_in(metrics["usage"])
            run = self.runs.pop(model, Run())
            spent = self._spent(model, totals, run)
            if not spent.prompt and not spent.output:
                continue
            key = run.requests[0].key if run.requests else self.numbering.next_key(session, model, at)
            if self.may_rotate:
                self._add(model, spent)
                yield self._sum(session, key, model, at, Counts())
                # This also has the compactions of earlier files.
                yield _billed_counts(metrics).usage(session, self.sum_keys[model], model, at, is_total=True)
                continue
            for request in run.requests[1:]:
                if request.output:
                    usage = Counts(output=request.output).usage(session, request.key, model, request.at)
                    usage.reasoning = None
                    yield usage
            first = run.requests[0] if run.requests else Request(key, at, 0)
            rest = spent - Counts(output=min(run.output - first.output, spent.output))
            yield rest.usage(session, key, model, first.at, is_total=True)
        self.end_run()

    def end_run(self) -> None:
        if self.may_rotate:
            for model, run in self.runs.items():
                self._add(model, Counts(output=run.output))
        self.runs = {}

    def _spent(self, model: str, totals: Counts, run: Run) -> Counts:
        """Returns a run's own counts. Some releases count on after a resume, and some start again."""
        rise = totals - self.last_totals.get(model, Counts())
        self.last_totals[model] = totals
        counted_on = min(astuple(rise)) >= 0 and rise.output >= run.output
        return rise if counted_on else totals

    def _add(self, model: str | None, counts: Counts) -> None:
        self.sums[model or ""] = self.sums.get(model or "", Counts()) + counts

    def _sum(self, session: str, key: str, model: str | None, at: int | None, unfinished: Counts) -> r.Usage:
        key = self.sum_keys.setdefault(model or "", key)
        counts = self.sums.get(model or "", Counts()) + unfinished
        return counts.usage(session, key, model, at, is_total=True)
