"""Which files to keep although no parser knows them: those in a tool's transcript folders, but no
login data.
"""

import os
import re
from pathlib import Path, PurePosixPath

from .. import sources
from ..parse import unknown
from ..parse.heads import portable

KEPT = "No parser knows it, but it is among a tool's transcripts. It is kept, for a later Threadkeep to read."
_NEVER_KEPT = re.compile(
    r"""
    (?:^|/)\.(?!system_generated/)  # Hidden files, such as .env and .DS_Store.
    | (?:^|[/._-])(?:o?auth|cred(?:ential)?s?|secrets?|tokens?|keys?|passwords?|cookies?|login|accounts?
                    |settings|config|mcp|env|id_[a-z]+\d*)(?:$|[/._-])
    | (?:\.(?:lock|pid|tmp|swp|pem|p12|pfx)|-wal|-shm|-journal|~|thumbs\.db|desktop\.ini)$
    """,
    re.X | re.I,
)


class UnknownFiles:
    def __init__(self) -> None:
        # A variable such as CODEX_HOME can give a tool's own folder any name.
        self._usual = [
            (os.path.abspath(usual.expanduser()), folder)
            for folder in unknown.FOLDERS
            for source in sources.registry().values()
            if source.origin == folder.origin and source.folders
            for usual in source.folders(Path.home(), os.environ)
        ]

    def should_keep(self, path: str) -> bool:
        """Whether to keep a file that no parser knows.

        For a ZIP's member, `path` starts with the ZIP's.
        """
        inside = self._from_transcript_folder(path)
        if inside is None:
            return False
        # A name with these dashes spells out the user's working folder, which may be called
        # anything.
        folders = [name for name in inside.parent.parts if not name.startswith("-") and "--" not in name]
        if _NEVER_KEPT.search("/".join([*folders, inside.name])):
            return False
        # A link may lead out of the transcript folder, to anything.
        top = os.path.join(path, *(os.pardir for _ in inside.parts[1:]))
        return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(os.path.normpath(top)))

    def _from_transcript_folder(self, path: str) -> PurePosixPath | None:
        found = unknown.locate(portable(path), is_stored=False)
        if found:
            return found.inside
        for usual, folder in self._usual:
            if path.startswith(usual + os.sep):
                inside = portable(os.path.relpath(path, os.path.dirname(usual)))
                if re.fullmatch(folder.inside, str(inside)):
                    return inside
        return None
