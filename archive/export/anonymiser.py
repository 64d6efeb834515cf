"""Text without the home paths, user names and e-mail addresses that say who wrote it."""

import getpass
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

USER = "user"
# Tools also write a path into a folder's name, with dashes, and into an address, with %2F.
_BEFORE_HOME = (
    r"/var|/usr|/export|/mnt/\w+|/[a-z]|/cygdrive/[a-z]|/System/Volumes/Data|/Volumes/[^/\n]{1,40}"
    r"|-[a-z]|-isystem"  # A compiler's option, as in -I/home/…
    r"|file://|//(?:file|wsl\$/[\w.-]+|wsl\.localhost/[\w.-]+|vscode-remote/[^/\s]+)"
)
_HOME = re.compile(
    r"(?i)(?:(?<![\w.-])|(?<=\\[nt]))"
    rf"(?:(?:{_BEFORE_HOME})?/(?:home|Users)/"
    r"|[A-Z]:[\\/]+Users[\\/]+"
    r"|wsl(?:\$|\.localhost)\\+[\w.-]+\\+home\\+"
    r"|%2F(?:home|Users)%2F)"
    r"(?P<name>\w[\w.@+-]*\w(?: [\w.-]+(?=\\))*|\w)"
)
# Nothing says where the name ends in -Users-erin-smith-shop. Unless it is a known one, the next word goes too.
_DASHED_HOME = re.compile(
    rf"(?:(?<!\w)(?:[A-Z]-)?-(?:home|Users)|/Users)-(?!{USER}\b)(?P<name>\w+(?:-[^\W\d]+(?=-))?)",
)
_REMOTE_LOGIN = re.compile(
    r"(?<![\w.+%-])(?!git@)(?P<name>[A-Za-z_][\w.-]{0,31})@"
    r"(?:\d{1,3}(?:\.\d{1,3}){3}(?![\w.-]\w)|\[[0-9a-f:]+\]|[\w-]+:[~/])"
)
_SSH_LOGIN = re.compile(r"\b(?:ssh|scp|sftp|mosh|ssh-copy-id)\b[^\n@|;&]{0,100}? (?!git@)(?P<name>[\w.-]{1,32})@\w")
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
    """Replaces names in a text. It knows this machine's user, and those in the sessions' working folders."""

    def __init__(self, folders: Iterable[str]) -> None:
        names = {Path.home().name, *(found["name"] for folder in folders for found in _HOME.finditer(folder))}
        with suppress(OSError, KeyError):  # A container's user may have no name.
            names.add(getpass.getuser())
        self._dashed_names = {re.sub(r"\W", "-", name) for name in names}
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
            text = _EMAIL.sub(_without_address, text)
            text = _REMOTE_LOGIN.sub(_without_name, text)
            text = _SSH_LOGIN.sub(_without_name, text)
        if self._home:
            text = text.replace(self._home, f"/home/{USER}")
        text = _HOME.sub(_without_name, text)
        if self._names:
            text = self._names.sub(USER, text)
        return _DASHED_HOME.sub(self._without_dashed_name, text)

    def _without_dashed_name(self, found: re.Match[str]) -> str:
        first, _, rest = found["name"].partition("-")
        if rest and first in self._dashed_names | _NO_ONE:
            return f"{_without_name(found)}-{rest}"
        return _without_name(found)


def _without_address(found: re.Match[str]) -> str:
    return found[0] if found[0].endswith(_NOT_MAIL) else "[email]"


def _without_name(found: re.Match[str]) -> str:
    return found.string[found.start() : found.start("name")] + USER + found.string[found.end("name") : found.end()]
