"""The command line's entry point. group.py has the commands."""

import gc
import io
import os
import sys

from ...archive.errors import ThreadkeepError, UsageError


def main() -> None:
    """Run the command line, and turn each failure that a user can act on into a message."""
    gc.set_threshold(200_000)  # Imports make many objects, and none are garbage.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="")
    try:
        _run(sys.argv[1:])
    except ThreadkeepError as error:
        _warn(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except Exception as error:
        from ...archive.pipeline.retry_policy import STORAGE_ERRORS, with_place

        if not isinstance(error, STORAGE_ERRORS):
            raise
        _warn(f"Error: {with_place(error, _describe(error))}. Nothing in the archive is lost.")
        sys.exit(1)
    finally:
        gc.freeze()  # Or the interpreter would search every module for garbage as it exits.


def _run(arguments: list[str]) -> None:
    if "search" in arguments:
        from . import plain_search

        if plain_search.answer(arguments):
            os._exit(0)  # All is closed and printed. Taking the interpreter apart would add a twentieth.
    from .group import cli

    cli(prog_name="threadkeep", windows_expand_args=False)


def _warn(message: str) -> None:
    from .common import warn

    warn(message)


def _describe(error: BaseException) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return f"{error} ({type(error).__name__})"
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    return error.strerror
