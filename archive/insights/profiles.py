"""A session's figures, its summary and the tags that it suggests."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from operator import sub

from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)
IDLE = 300_000_000  # A longer gap between two messages is a break, not work.
_EXCERPT, _SHORT_SENTENCE, _LAST_REPLIES = 200, 40, 30
_MARKUP = re.compile(r"```.*?(?:```|\Z)|^[ \t]*#+ |\*\*|`", re.S | re.M)
_SENTENCE_END = re.compile(r"[.!?](?= )|[。！？]")
_TOPICS = re.compile(
    r"\b(?:(?P<debugging>fix(?:es|ing)?|bugs?|debug\w*|crash\w*|traceback|broken|fail(?:s|ed|ing|ures?)|errors?)"
    r"|(?P<testing>tests?|testing|pytest|coverage)|(?P<refactoring>refactor\w*|clean ?up|simplify)"
    r"|(?P<docs>readme|docs|documentation|docstrings?|changelog)|(?P<review>review\w*|audit)"
    r"|(?P<performance>slow|performance|optimi[sz]\w+|benchmark\w*)|(?P<security>security|vulnerab\w+|xss|csrf)"
    r"|(?P<deployment>deploy\w*|docker\w*|kubernetes|terraform)|(?P<database>database|postgres\w*|sqlite|mysql))\b"
)
_LANGUAGES = {
    "py": "python",
    "ipynb": "python",
    "ts": "typescript",
    "tsx": "typescript",
    "js": "javascript",
    "jsx": "javascript",
    "go": "go",
    "rs": "rust",
    "java": "java",
    "kt": "kotlin",
    "swift": "swift",
    "rb": "ruby",
    "php": "php",
    "c": "c",
    "cpp": "c++",
    "cc": "c++",
    "cs": "c#",
    "ex": "elixir",
    "exs": "elixir",
    "sql": "sql",
    "sh": "shell",
    "css": "css",
    "md": "docs",
    "rst": "docs",
}


def record(db: Connection, session: int, edited_paths: list[str]) -> None:
    authors: dict[str, list[int | None]] = defaultdict(list)
    models: dict[str, int] = defaultdict(int)
    for at, author, model in db.execute(SQL["messages"], (session,)):
        authors[author].append(at)
        if model and author == "assistant":
            models[model] += 1
    asked, replies = (sorted(filter(None, authors[author])) for author in ("human", "assistant"))
    timed = sorted(filter(None, chain.from_iterable(authors.values())))
    waits = sorted(_waits(asked, replies))
    prompt = scalar(db, SQL["first_prompt"], (session,)) or ""
    answer = scalar(db, SQL["last_answer"], (session, replies[-_LAST_REPLIES:][0] if replies else 0)) or ""
    title = scalar(db, SQL["title"], (session,)) or ""
    db.execute(
        SQL["profile"],
        (
            session,
            *(len(authors[author]) for author in ("human", "assistant", "tool", "injected")),
            sum(gap for gap in map(sub, timed[1:], timed) if gap <= IDLE) if timed else None,
            waits[(len(waits) - 1) // 2] if waits else None,
            min(models, key=lambda model: (-models[model], model), default=None),
            " → ".join(filter(None, (_opening(prompt or title), _opening(answer)))) or None,
        ),
    )
    db.execute(SQL["clear_tags"], (session,))
    db.executemany(SQL["tag"], [(session, tag) for tag in _tags(f"{title} {prompt[:400]}", edited_paths)])


def _waits(asked: list[int], replies: list[int]) -> Iterable[int]:
    """From each prompt to the first reply after it. Of several prompts in a row, the last counts."""
    first_replies = ((bisect_left(replies, at), at) for at in asked)
    return {reply: replies[reply] - at for reply, at in first_replies if reply < len(replies)}.values()


def _opening(text: str) -> str:
    """The first sentence, and the next where that says too little."""
    words = " ".join(_MARKUP.sub("", text).split())
    if end := _SENTENCE_END.search(words, _SHORT_SENTENCE, _EXCERPT):
        return words[: end.end()]
    return words if len(words) <= _EXCERPT else words[: _EXCERPT - 1].rstrip() + "…"


def _tags(request: str, edited_paths: list[str]) -> set[str]:
    """What the request speaks of, and each language of at least a quarter of the edits."""
    languages = Counter(_LANGUAGES.get(path.rpartition(".")[2].lower()) for path in edited_paths)
    common = (language for language, edits in languages.items() if edits * 4 >= len(edited_paths))
    return set(filter(None, (*common, *(found.lastgroup for found in _TOPICS.finditer(request.lower())))))
