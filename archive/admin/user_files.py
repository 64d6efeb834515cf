"""Changing a file that the user also edits."""

from pathlib import Path

from ..store.files import write_durably


def rewrite(path: Path, text: str) -> None:
    """Replace a file's text in one step. A link to it stays a link, and it keeps its permissions."""
    target = path.resolve()
    mode = target.stat().st_mode if target.exists() else None
    write_durably(target, [text.encode("utf-8", "backslashreplace")])
    if mode is not None:
        target.chmod(mode)
