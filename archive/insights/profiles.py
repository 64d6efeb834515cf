"""A session's profile: its figures, its summary and the tags that it suggests."""

import re
from collections import Counter

from ..store.generations import Connection, scalar
from ..store.statements import statements
from .progress import Progress

SQL = statements(__file__)
_EXCERPT_LENGTH = 200
_SHORT_SENTENCE = 40  # Characters.
_TOPIC_LENGTH = 100  # Only the start of a prompt is read for its topics.
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.S)
_HEADING_MARK = re.compile(r"\n[ \t]*#+ ")
_SENTENCE_END = re.compile(r"[.!?](?= )|[。！？]")
# A word such as "error" or "test" comes up in any kind of work, so most topics need the verb that asks for them.
_TOPICS = re.compile(
    r"\b(?:(?P<debugging>fix(?:ing)?\b(?! merge)|debug(?:ging)? (?:the|this|why|a)|crash(?:es|ing)?|traceback)"
    r"|(?P<testing>(?:add|write|fix)(?: \w+){0,2} tests?|tests? (?:are |is )?(?:fail\w*|flaky)|test coverage)"
    r"|(?P<refactoring>refactor(?:ing)?)"
    r"|(?P<docs>(?:update|write|improve|generate)(?: \w+){0,2} (?:readme|docs|documentation|docstrings?|changelog))"
    r"|(?P<review>(?<![\w-] )review(?:ing)?|(?:you|are|please|code|security) review(?:ing)?)"
    r"|(?P<performance>slow|optimi[sz]e|speed up)|(?P<security>security|vulnerab\w+|xss|csrf)"
    r"|(?P<deployment>deploy(?:ing|ment)?|dockerfile|kubernetes|terraform)"
    r"|(?P<database>database|postgres\w*|sqlite|mysql))\b"
)
_MANUAL = re.compile(r"(?:^|/)(?:docs?/(?!.*\b(?:plans|requirements|reviews?)/)|readme|changelog)", re.I)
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


def record(db: Connection, session: int, done: Progress, edited_paths: list[str]) -> None:
    """Store the session's profile and suggested tags, and bring the prompt and the answer in `done` up to date."""
    key = {"session": session}
    title = scalar(db, SQL["title"], key) or ""
    prompt = done.prompt = done.prompt or scalar(db, SQL["first_prompt"], done.bounds(session)) or ""
    answer = done.answer = scalar(db, SQL["last_answer"], done.bounds(session)) or done.answer
    summary = " → ".join(filter(None, (_opening(prompt or title), _opening(answer))))
    db.execute(SQL["store_profile"], done.figures.columns() | key | {"summary": summary or None})

    tags = _topics(f"{title}\n{prompt[:_TOPIC_LENGTH]}") | _languages(edited_paths)
    db.execute(SQL["clear_tags"], key)
    db.executemany(SQL["add_tag"], [key | {"tag": tag} for tag in tags])


def _opening(text: str) -> str:
    """Cut the text to its first sentence, with the next one where the first is short."""
    plain = _HEADING_MARK.sub("\n", _CODE_BLOCK.sub("", f"\n{text}")).replace("**", "").replace("`", "")
    words = " ".join(plain.split())
    end = _SENTENCE_END.search(words, _SHORT_SENTENCE, _EXCERPT_LENGTH)
    if end:
        return words[: end.end()]
    if len(words) > _EXCERPT_LENGTH:
        return words[: _EXCERPT_LENGTH - 1].rstrip() + "…"
    return words


def _topics(request: str) -> set[str]:
    return {found.lastgroup for found in _TOPICS.finditer(request.lower()) if found.lastgroup}


def _languages(edited_paths: list[str]) -> set[str]:
    """Name each language that has at least a quarter of the edits."""
    edits = Counter(map(_language_of, edited_paths))
    return {language for language, count in edits.items() if language and count * 4 >= len(edited_paths)}


def _language_of(path: str) -> str | None:
    language = _LANGUAGES.get(path.rpartition(".")[2].lower())
    # Agents also write their plans and reviews in Markdown.
    return None if language == "docs" and not _MANUAL.search(path) else language
