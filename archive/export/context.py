"""A context pack: what the archive holds on a topic, in cited excerpts that fit a budget."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from ...schemas.annotations import Citation
from ...schemas.export import ContextPack, Excerpt, LeftOut
from ...schemas.results import Hit
from ..annotations.citations import citations_of
from ..errors import NotFoundError, UsageError
from ..search.normalizer import searchable
from ..search.query import parse_query
from ..search.snippets import snippet
from ..store.generations import Connection
from ..transcripts.reader import transcript
from .writer import json_line

LEAST_TOKENS, MOST_HITS, MOST_TOPIC = 500, 60, 300
BYTES_PER_TOKEN = 3  # English takes about four, so the estimate errs on the safe side.
_NAMED_LEFT_OUT = 3
_COMMON = frozenset(
    "a about an and are as at be by did do does for from how i in is it my not of on or our that the this to was we "  # noqa: SIM905
    "were what when where which why with you".split()
)


def any_word(topic: str) -> str:
    """A query for any of the topic's words: a question is seldom answered in all its own."""
    terms = [term for term in parse_query(topic).wanted if not _COMMON.issuperset(term.tokens)]
    return "" if "NOT" in topic.split() else " OR ".join(map(str, terms))


def tokens(pack: ContextPack) -> int:
    return -(-len(json_line(pack.model_dump(mode="json", exclude_none=True)).encode()) // BYTES_PER_TOKEN)


def check(topic: str, budget: int) -> None:
    if not topic.strip() or len(topic) > MOST_TOPIC or budget < LEAST_TOKENS:
        raise UsageError(f"Give a topic of up to {MOST_TOPIC} characters, and at least {LEAST_TOKENS} tokens.")


def build(db: Connection, topic: str, budget: int, hits: Iterable[Hit], mask: Callable[[str], str]) -> ContextPack:
    """The hits come best first, and may repeat."""
    distinct: dict[str, Hit] = {}
    for hit in hits:
        distinct.setdefault(hit.note_id or hit.message_id, hit)
    width = min(max(budget * BYTES_PER_TOKEN // 8, 300), 2400)
    excerpts: dict[str, Excerpt] = {}
    for hit in islice(distinct.values(), MOST_HITS):
        for excerpt in _excerpts(db, hit, topic, width, mask):
            excerpts.setdefault(excerpt.text, excerpt)
    ranked = list(excerpts.values())

    def pack_of(taken: int) -> ContextPack:
        rest = ranked[taken:]
        left_out = LeftOut(
            excerpts=len(rest),
            sessions=len({e.session_id for e in rest}),
            more_hits=len(distinct) > MOST_HITS,
            next=[e.citation for e in rest if e.citation][:_NAMED_LEFT_OUT],
        )
        return ContextPack(budget_tokens=budget, used_tokens=budget, excerpts=ranked[:taken], left_out=left_out)

    taken = 0
    while taken < len(ranked) and tokens(pack_of(taken + 1)) <= budget:
        taken += 1
    pack = pack_of(taken)
    pack.used_tokens = tokens(pack)
    return pack


def _excerpts(db: Connection, hit: Hit, topic: str, width: int, mask: Callable[[str], str]) -> Iterator[Excerpt]:
    about = {"session_id": hit.session_id, "title": mask(hit.title or "")[:60], "project": mask(hit.project or "")[:60]}
    if hit.note_id:
        yield Excerpt(
            **about,
            citation=None,
            author="note",
            kind="text",
            occurred_at=hit.occurred_at,
            text=hit.snippet,
            cut="…" in hit.snippet or None,
        )
        return
    for cited in (*_best_block(db, hit, topic), *_answer(db, hit)):
        whole = mask(cited.text)
        text = _stretch(whole, topic, width if cited.kind == "text" else width // 2)
        yield Excerpt(
            **about,
            citation=cited.citation,
            author=cited.author,
            kind=cited.kind,
            occurred_at=cited.occurred_at,
            text=text,
            cut=text != whole or None,
        )


def _best_block(db: Connection, hit: Hit, topic: str) -> list[Citation]:
    words = {token for term in parse_query(topic).wanted for token in term.tokens} - _COMMON

    def worth(cited: Citation) -> tuple[int, bool]:
        return sum(map(searchable(cited.text).lower().__contains__, words)), cited.kind == "text"

    return sorted((c for c in citations_of(db, int(hit.message_id, 16)) if c.text), key=worth, reverse=True)[:1]


def _answer(db: Connection, hit: Hit) -> list[Citation]:
    """The last thing said in reply to a prompt, which holds the conclusion and need not repeat the topic's words."""
    last = None
    if hit.author == "human":
        with suppress(NotFoundError):  # Lineage may be owed.
            near = transcript(db, int(hit.session_id, 16), limit=121, around=hit.message_id).messages
            for message in near[[m.message_id for m in near].index(hit.message_id) + 1 :]:
                if message.author == "human":
                    break
                last = message if message.author == "assistant" and message.text else last
    return [c for c in citations_of(db, int(last.message_id, 16)) if c.kind == "text"][:1] if last else []


def _stretch(text: str, topic: str, width: int) -> str:
    """About `width` bytes, from a little before the place that search would show."""
    if len(text.encode()) <= width:
        return text
    terms = parse_query(any_word(topic) or topic).wanted
    words = snippet(text, terms)[0].strip("…").split()[:6] if terms else []
    found = re.search(r"\s+".join(map(re.escape, words)), text)
    start = found.start() if found and found.start() > width // 4 else 0
    shown = text[start : start + width].encode()[:width].decode(errors="ignore")
    return "…" * bool(start) + shown + "…" * (start + len(shown) < len(text))
