"""A context pack: what the archive holds on a topic and how it ended, in cited excerpts that fit a budget."""

import math
import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from ...schemas.annotations import Citation
from ...schemas.export import ContextPack, Excerpt, ExcerptRole, LeftOut
from ...schemas.results import Hit
from ..annotations.citations import citations_of
from ..errors import UsageError
from ..normalizer import searchable
from ..search.concepts import Concept
from ..search.error_lines import looks_like_error
from ..search.snippets import Snippets
from ..store.generations import Connection
from . import endings
from .writer import json_line

LEAST_TOKENS = 500
MOST_HITS = 60
MOST_TOPIC = 300
BYTES_PER_TOKEN = 3  # English takes about four, so the estimate errs on the safe side.
NOTHING = "The archive has nothing on this topic."
_NAMED_LEFT_OUT = 3
_SESSIONS_WITH_ENDINGS = 8
_EXCERPTS_PER_BUDGET = 12
_NARROWEST = 250
_WIDEST = 2400
_LABEL_WIDTH = 60
_SHARE_ON_TOPIC = 0.75  # A text with this share of the topic's words is about it.


def check(topic: str, budget: int) -> None:
    if not topic.strip() or len(topic) > MOST_TOPIC or budget < LEAST_TOKENS:
        raise UsageError(f"Give a topic of up to {MOST_TOPIC} characters, and at least {LEAST_TOKENS} tokens.")


def tokens(pack: ContextPack) -> int:
    size = len(json_line(pack.model_dump(mode="json", exclude_none=True)).encode())
    return math.ceil(size / BYTES_PER_TOKEN)


def build(
    db: Connection,
    concepts: list[Concept],
    budget: int,
    hits: list[Hit],
    mask: Callable[[str], str],
) -> ContextPack:
    """Fill the budget from the hits, which come best first. `concepts` are the topic's words."""
    width = min(max(budget * BYTES_PER_TOKEN // _EXCERPTS_PER_BUDGET, _NARROWEST), _WIDEST)
    by_text: dict[str, Excerpt] = {}
    for excerpt in _Excerpts(db, concepts, width, mask).best_first(hits[:MOST_HITS]):
        by_text.setdefault(excerpt.text, excerpt)
    ranked = list(by_text.values())

    def pack_of(taken: int) -> ContextPack:
        rest = ranked[taken:]
        left_out = LeftOut(
            excerpts=len(rest),
            sessions=len({excerpt.session_id for excerpt in rest}),
            more_hits=len(hits) > MOST_HITS,
            next=[excerpt.citation for excerpt in rest if excerpt.citation][:_NAMED_LEFT_OUT],
        )
        return ContextPack(
            notice=None if ranked else NOTHING,
            budget_tokens=budget,
            used_tokens=budget,
            excerpts=ranked[:taken],
            left_out=left_out,
        )

    taken = 0
    while taken < len(ranked) and tokens(pack_of(taken + 1)) <= budget:
        taken += 1
    pack = pack_of(taken)
    pack.used_tokens = tokens(pack)
    return pack


class _Excerpts:
    """Cuts the excerpts for one topic."""

    def __init__(self, db: Connection, concepts: list[Concept], width: int, mask: Callable[[str], str]) -> None:
        self._db = db
        self._width = width
        self._mask = mask
        self._snippets = Snippets([term for concept in concepts for term in concept.every_term])
        self._words = [_pattern(concept) for concept in concepts]
        self._turns = cache(partial(endings.turns_of, db))

    def best_first(self, hits: list[Hit]) -> Iterator[Excerpt]:
        """Give the notes, then each leading session's best hit with its ending, and then the other hits."""
        by_session: dict[str, list[Hit]] = {}
        for hit in hits:
            if hit.note_id:
                yield self._excerpt(hit, "match", None)
            else:
                by_session.setdefault(hit.session_id, []).append(hit)
        for group in list(by_session.values())[:_SESSIONS_WITH_ENDINGS]:
            yield from self._story(group)
        for group in by_session.values():
            for hit in group:
                yield from self._best_block(hit, "match", int(hit.message_id, 16))
                if hit.author == "human":
                    yield from self._answer_to(hit)

    def _story(self, hits: list[Hit]) -> Iterator[Excerpt]:
        """Give a session's best hit, its last word on the matter, and the fix."""
        lead = next((hit for hit in hits if hit.author in ("human", "assistant")), hits[0])
        lead_message = int(lead.message_id, 16)
        # A weaker hit in tool text is often a file that was read for other work.
        anchors = {int(hit.message_id, 16) for hit in hits[:3] if hit.author == "human"}
        is_matter = self._is_matter(lead)
        if is_matter:
            anchors.add(lead_message)
        matter = endings.turns_on(self._turns(int(lead.session_id, 16)), anchors, self._is_on_topic)
        last_word = next((turn.answer for turn in reversed(matter) if turn.answer), None)
        if lead_message != last_word:
            yield from self._best_block(lead, "match", lead_message)
        yield from self._prose(lead, "outcome", last_word)
        fixing = [turn for turn in matter if turn.edits]
        if fixing:
            yield from self._prose(lead, "fix", fixing[-1].answer)
            edits = [edit for turn in reversed(fixing) for edit in reversed(turn.edits)]
            calls = [cited for edit in edits for cited in citations_of(self._db, edit) if cited.kind == "tool_call"]
            if calls:
                yield self._excerpt(lead, "fix", max(calls, key=lambda cited: self._words_in(cited.text)))
        if is_matter:
            yield from self._answer_to(lead)

    def _is_matter(self, hit: Hit) -> bool:
        """Whether the hit's turn dealt with the topic. A file that was read, or harness text, may only mention it."""
        if hit.author not in ("tool", "injected") or hit.outcome == "failed" or looks_like_error(hit.snippet):
            return True
        turns = self._turns(int(hit.session_id, 16))
        prose = [text for turn in turns if int(hit.message_id, 16) in turn.messages for text in turn.prose]
        return 2 * self._words_in("\n".join(prose)) >= len(self._words)

    def _answer_to(self, hit: Hit) -> Iterator[Excerpt]:
        """Give the last thing said in the hit's turn, which need not repeat the topic's words."""
        for turn in self._turns(int(hit.session_id, 16)):
            if int(hit.message_id, 16) in turn.messages:
                yield from self._prose(hit, "answer", turn.answer)

    def _prose(self, hit: Hit, role: ExcerptRole, message: int | None) -> Iterator[Excerpt]:
        blocks = citations_of(self._db, message) if message else []
        texts = [cited for cited in blocks if cited.kind == "text" and cited.text]
        if texts:
            yield self._excerpt(hit, role, texts[-1])

    def _best_block(self, hit: Hit, role: ExcerptRole, message: int) -> Iterator[Excerpt]:
        blocks = [cited for cited in citations_of(self._db, message) if cited.text]
        if blocks:
            best = max(blocks, key=lambda cited: (self._words_in(cited.text), cited.kind == "text"))
            yield self._excerpt(hit, role, best)

    def _words_in(self, text: str) -> int:
        folded = searchable(text).lower()
        return sum(word.search(folded) is not None for word in self._words)

    def _is_on_topic(self, text: str) -> bool:
        return self._words_in(text) >= _SHARE_ON_TOPIC * len(self._words)

    def _excerpt(self, hit: Hit, role: ExcerptRole, cited: Citation | None) -> Excerpt:
        """Cut a block of the hit's session, or with no block, take the note that the hit is."""
        if cited:
            whole = self._mask(cited.text)
            text = self._stretch(whole, self._width if cited.kind == "text" else self._width * 2 // 3)
            is_cut = text != whole
        else:
            text = hit.snippet
            is_cut = "…" in text
        return Excerpt(
            citation=cited.citation if cited else None,
            session_id=hit.session_id,
            title=self._mask(hit.title or "")[:_LABEL_WIDTH],
            project=self._mask(hit.project or "")[:_LABEL_WIDTH],
            role=role,
            author=cited.author if cited else "note",
            kind=cited.kind if cited else "text",
            occurred_at=(cited or hit).occurred_at,
            text=text,
            cut=is_cut or None,
        )

    def _stretch(self, text: str, width: int) -> str:
        """Return about `width` bytes, from a little before the place that search would show."""
        if len(text.encode()) <= width:
            return text
        snippet, _ = self._snippets.cut(text)
        first_words = snippet.strip("…").split()[:6]
        found = re.search(r"\s+".join(map(re.escape, first_words)), text)
        start = found.start() if found and found.start() > width // 2 else 0
        shown = text[start : start + width].encode()[:width].decode(errors="ignore")
        opening = "…" if start else ""
        closing = "…" if start + len(shown) < len(text) else ""
        return opening + shown + closing


def _pattern(concept: Concept) -> re.Pattern[str]:
    """Match any form of one of the topic's words, at the start of a word."""
    forms = (r"[\W_]+".join(map(re.escape, term.tokens)) for term in concept.every_term)
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(forms)})")
