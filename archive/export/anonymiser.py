"""Text without the home paths, user names and e-mail addresses that say who wrote it."""

import getpass
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

USER = "user"
# Tools also write a path into a folder's name, with dashes, and into an address, with %2F.
_HOME = re.compile(
    r"(?i)(?:(?<![\w.-])|(?<=\\[nt]))"
    r"(?:(?:/var|/usr|/export|/mnt/[a-z]|/[a-z]|file://)?/(?:home|Users)/|[A-Z]:[\\/]+Users[\\/]+|%2F(?:home|Users)%2F)"
    r"(?P<name>\w[\w.@+-]*\w(?: [\w.-]+(?=\\))*|\w)"
)
_DASHED_HOME = re.compile(r"(?<![\w])(?:[A-Z]-)?-(?:home|Users)-(?P<name>\w+)")
_EMAIL = re.compile(r"(?<![\w.+%-])(?!git@)[\w.+%-]{1,64}(?:@|%40)(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2,24}(?![\w-])")
_NOT_MAIL = (".png", ".jpg", ".jpeg", ".svg", ".webp", ".gif", ".js", ".service")
_GIT_AUTHOR = re.compile(r"(?im)(?:Author|Committer|Co-authored-by|Signed-off-by): +(?P<name>[^<>\n]{1,80}?) (?=<)")
# Accounts of machines and common words, which are replaced only in a path.
_NO_ONE = {
    *("admin", "app", "build", "data", "default", "dev", "developer", "docker", "git", "guest", "home", "local"),
    *("main", "name", "node", "project", "projects", "public", "root", "runner", "shared", "test", "ubuntu", "user"),
    *("username", "vscode", "work", "you"),
}


class Anonymiser:
    """It knows this machine's user, and those whose home folders the sessions worked in."""

    def __init__(self, folders: Iterable[str]) -> None:
        names = {Path.home().name, *(found["name"] for folder in folders for found in _HOME.finditer(folder))}
        with suppress(OSError, KeyError):  # A container's user may have no name.
            names.add(getpass.getuser())
        spellings = {form for name in names for form in (name, re.sub(r"\W", "-", name))}
        known = sorted((name for name in spellings if len(name) > 2 and name.lower() not in _NO_ONE), key=len)
        either = "|".join(map(re.escape, reversed(known)))
        self._names = re.compile(rf"(?i)(?:(?<![^\W_])|(?<=\\[nt]))(?:{either})(?![^\W_])") if known else None
        home = Path.home()
        # A home folder in an unusual place gives away that place too.
        self._home = str(home) if len(home.parts) > 2 and not _HOME.fullmatch(str(home)) else None

    def __call__(self, text: str) -> str:
        if "@" in text or "%40" in text:
            text = _GIT_AUTHOR.sub(_without_name, text)
            text = _EMAIL.sub(lambda found: found[0] if found[0].endswith(_NOT_MAIL) else "[email]", text)
        if self._home:
            text = text.replace(self._home, f"/home/{USER}")
        text = _HOME.sub(_without_name, text)
        if self._names:
            text = self._names.sub(USER, text)
        return _DASHED_HOME.sub(_without_name, text)


def _without_name(found: re.Match[str]) -> str:
    return found.string[found.start() : found.start("name")] + USER + found.string[found.end("name") : found.end()]
