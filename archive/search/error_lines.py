"""Recognising an error in other text, whatever its paths, numbers, hashes and quoting."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..normalizer import searchable, tokens_of
from ..texts import inert

_MOST_LINES = 5
_MOST_WORDS = 60
_INDEXED_WORDS = 6
_CHUNK = re.compile(r"""[^\s"'`‘’“”«»()\[\]{}<>,;=]+""")
_PATH = re.compile(
    r"[/\\]|\.\w{1,10}:\d|\.(?:[cm]?[jt]sx?|py[ci]?|go|rs|rb|java|kt|swift|php|cs|[ch](?:pp)?|cc|sh|sql|md|txt|log"
    r"|jsonl?|ya?ml|toml|ini|cfg|conf|lock|xml|html|s?css|vue|csv|db|exe|dll|so|zip|gz|png|pdf|tmp)[:.]*$"
)
_UUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", re.I)
# Numbers, with or without a unit, versions and hashes. A code such as TS2345 or E0308 names the error, and stays.
_NUMBER = re.compile(r"v?\d.*|[0-9a-f]{7,}|.*\d{5}.*")
_LOG_TAG = re.compile(r"^\[[^\]]{1,40}\] ")
_ERROR_SIGN = re.compile(
    r"(?:error|exception)\b|\berr\b|\bfail|fatal|panic|cannot|can't|could ?n[o']t|unable|\bnot |no such|denied|refused"
    r"|undefined|invalid|unknown|unexpected|missing|conflict|timed out|\.\w+:\d+:",
    re.I,
)
_FAILURE_REPORT = re.compile(
    r"^\W*(?:FAIL|ERROR\b|(?i:error|fatal|panic)[:\[]|Traceback )|\w(?:Error|Exception):|\berror TS\d"
    r"|\b[1-9]\d* (?:failed|errors?|issues?)\b|^\S+\.\w+:\d+:\d+: (?!warning|note)",
    re.M,
)
# A line of only these words comes with any failure, and tells nothing of which one it was.
_BOILERPLATE = re.compile(
    r"(?:(?:a|an|at|build|call|code|command|completed|elifecycle|err|errors?|exit|exited|fail|failed|failures?|fatal"
    r"|file|found|in|issues?|last|line|make|most|npm|passed|process|recent|run|status|task|tests?|traceback|with) )*"
)
# The index keeps the end of a colour code as a part of the word that follows it.
_COLOUR_ENDS = ("", "m", *(f"{code}m" for code in (0, 1, 2, 22, 31, 32, 33, 36, 39, 90, 91, 93, 96)))


class ErrorLine(NamedTuple):
    """One line of the error that is looked for."""

    words: list[str]
    pattern: re.Pattern[str]  # Matches the words of a line that says the same.
    keeps_paths: bool

    def index_query(self) -> str:
        """Return an FTS5 expression that every text with this line matches."""
        longest = sorted(dict.fromkeys(self.words), key=len, reverse=True)[:_INDEXED_WORDS]
        spellings = (" OR ".join(f'"{end}{word}"' for end in _COLOUR_ENDS) for word in longest)
        return " AND ".join(f"({one})" for one in spellings)

    def found_in(self, text: str) -> str | None:
        """Return the first line of the text that says the same."""
        longest = max(self.words, key=len)
        for line in text.splitlines():
            if longest in (line if line.isascii() else searchable(line)).lower():
                words = filter(None, _words(inert(line), self.keeps_paths))
                if self.pattern.search(f" {' '.join(words)} "):
                    return inert(line).strip()
        return None


def error_lines(error: str) -> list[ErrorLine]:
    """Choose the lines that tell this error from others. Stack frames and quoted source count only if they are all."""
    lines = [line for line in inert(error).splitlines() if line.strip()]
    if len(lines) == 1:
        return _compiled(lines)
    telling = [line for line in lines if not _BOILERPLATE.fullmatch(_plain_words(line))]
    signed = [line for line in telling if looks_like_error(line)]
    unindented = [line for line in signed if not line[0].isspace()]
    return _compiled(unindented or signed or telling)


def looks_like_error(line: str) -> bool:
    return _ERROR_SIGN.search(line) is not None


def reports_failure(output: str) -> bool:
    """Say whether a command's output shows that it failed. A pipe hides the exit status."""
    return _FAILURE_REPORT.search(inert(output)) is not None


def all_words(text: str) -> list[str]:
    return list(tokens_of(text))


def _plain_words(line: str) -> str:
    return "".join(f"{word} " for word in _words(_LOG_TAG.sub("", line), keeps_paths=False) if word)


def _compiled(lines: list[str]) -> list[ErrorLine]:
    distinct: dict[str, ErrorLine] = {}
    for line in lines:
        # In "FAIL: TestCart/empty", what looks like a path is all that tells the error.
        keeps_paths = _BOILERPLATE.fullmatch(_plain_words(line)) is not None
        parts = list(_words(line if keeps_paths else _LOG_TAG.sub("", line), keeps_paths))[:_MOST_WORDS]
        words = [part for part in parts if part]
        if words:
            pattern = _pattern(parts)
            distinct[pattern.pattern] = ErrorLine(words, pattern, keeps_paths)
        if len(distinct) == _MOST_LINES:
            break
    return list(distinct.values())


def _pattern(parts: list[str | None]) -> re.Pattern[str]:
    """Match the words in order. A path may have been a bare name elsewhere, so a few words may stand for one."""
    runs = " ".join(re.escape(part) if part else "\0" for part in parts).split("\0")
    return re.compile(" " + r" (?:\S+ ){0,3}".join(run.strip() for run in runs if run.strip()) + " ")


def _words(line: str, keeps_paths: bool) -> Iterator[str | None]:
    """Give a line's words without its numbers and hashes, and None for each path."""
    for chunk in _CHUNK.findall(_UUID.sub(" ", line)):
        if not keeps_paths and _PATH.search(chunk):
            yield None
        else:
            yield from (word for word in all_words(chunk) if not _NUMBER.fullmatch(word))
