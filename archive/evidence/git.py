"""Questions to a git repository. Neither its configuration nor a transcript can make them run a program.

Only plumbing runs, and none that reads the index, diffs, or checks signatures: those are what call hooks, monitors,
filters and gpg. No transport is allowed, so a partial clone cannot fetch. Only hex digits from a transcript reach git.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from .. import times
from ..errors import ThreadkeepError

_SECONDS = 60
_AT_ONCE = 400  # Arguments, within Windows' limit on a command line.
_HASH = re.compile("[0-9a-f]{7,64}")
_MERGED = re.compile(r"^Merge pull request #(\d+) |\(#(\d+)\)$")
_AROUND_REMOTE_NAME = re.compile(r"^(?:\w+://[^/]*/|[^/]*:)|(?:\.git)?/*$")
_EVERY_BRANCH = ("--exclude=refs/stash", "--exclude=refs/original/*", "--exclude=refs/replace/*", "--all")
_DESCRIBE = ("rev-list", "--encoding=UTF-8", "--format=%x00%H %ct %s")
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


class GitError(ThreadkeepError):
    """git cannot answer, so the claims that need it stay unevaluated."""


class Commit(NamedTuple):
    hash: str
    at: datetime | None
    subject: str
    is_reachable: bool


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.is_shallow = self._git("rev-parse", "--is-shallow-repository").strip() == "true"

    def _git(self, *arguments: str, lines: Iterable[str] = (), allowed_exits: tuple[int, ...] = (0,)) -> str:
        program = shutil.which("git")
        if not program:
            raise GitError("git is not installed.")
        # GIT_DIR and its kin, as a hook sets them, would point git at another repository.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        options = ("--no-pager", "--no-optional-locks", "--no-replace-objects", "-c", "core.fsmonitor=")
        try:
            done = subprocess.run(
                [program, *options, "-C", str(self.folder), *arguments],
                capture_output=True,
                timeout=_SECONDS,
                input="".join(f"{line}\n" for line in lines).encode(),
                env=environment | _ENVIRONMENT,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git took more than {_SECONDS} seconds in {self.folder}.") from None
        if done.returncode not in allowed_exits:
            complaint = done.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
            raise GitError(f"git cannot read {self.folder}: {complaint}")
        return done.stdout.decode(errors="replace")

    def commits_named(self, names: Iterable[str]) -> dict[str, list[Commit]]:
        """Find the commits whose hash starts with each name. A branch or tag of that name does not count."""
        wanted = sorted({name for name in names if _HASH.fullmatch(name)})
        found: dict[str, list[Commit]] = {name: [] for name in wanted}
        hashes = self._commit_hashes(wanted)
        if not hashes:
            return found
        unreachable = set(self._git("rev-list", "--stdin", "--not", *_EVERY_BRANCH, lines=hashes).split())
        log = self._git(*_DESCRIBE, "--no-walk", "--stdin", lines=hashes)
        for commit in _commits_in(log, unreachable):
            prefixes = {commit.hash[:length] for length in range(7, 65)}
            for name in found.keys() & prefixes:
                found[name].append(commit)
        return found

    def _commit_hashes(self, prefixes: list[str]) -> list[str]:
        """Return the whole hash of each commit that starts with one of these prefixes."""
        objects: set[str] = set()
        for start in range(0, len(prefixes), _AT_ONCE):
            options = [f"--disambiguate={prefix}" for prefix in prefixes[start : start + _AT_ONCE]]
            objects.update(self._git("rev-parse", *options).split())
        lines = self._git("cat-file", "--batch-check", lines=objects).splitlines()
        return sorted(name for name, kind, *_ in map(str.split, lines) if kind == "commit")

    @cached_property
    def merges(self) -> dict[str, Commit]:
        """By pull request number, the oldest commit with the subject that a forge gives its merge."""
        log = self._git(*_DESCRIBE, "--fixed-strings", "--grep=#", *_EVERY_BRANCH)
        merges = {}
        for commit in _commits_in(log, set()):
            merged = _MERGED.search(commit.subject)
            if merged:
                merges[merged[1] or merged[2]] = commit
        return merges

    @cached_property
    def remotes(self) -> set[str]:
        """The repositories that it was cloned from or pushes to, as a forge names them: owner/name."""
        settings = self._git("config", "--local", "--get-regexp", r"^remote\..*\.url$", allowed_exits=(0, 1))
        urls = (line.partition(" ")[2] for line in settings.splitlines())
        return {_AROUND_REMOTE_NAME.sub("", url).lower() for url in urls}


def _commits_in(log: str, unreachable: set[str]) -> Iterable[Commit]:
    for entry in log.split("\0")[1:]:
        full, seconds, subject = entry.partition("\n")[0].split(" ", 2)
        at = times.to_datetime(times.from_seconds(int(seconds))) if seconds.isdigit() else None
        yield Commit(full, at, subject, full not in unreachable)
