"""Failures that a user can act on. Anything else that is raised is a bug."""

import os


class ThreadkeepError(Exception):
    """The message is written for the user."""


class UsageError(ThreadkeepError):
    """The request itself is wrong."""


class NotFoundError(ThreadkeepError):
    pass


class UnreadableError(ThreadkeepError):
    """A source file cannot be read, or is past a stated limit."""


class DamagedError(ThreadkeepError):
    """Part of the archive is missing or does not match its hash."""


class LockedError(ThreadkeepError):
    """Another pipeline holds the archive."""


class StalledError(ThreadkeepError):
    """Work made no progress for too long, as on a network drive that has hung."""


class OutdatedError(ThreadkeepError):
    """Another version of Threadkeep has taken over the archive."""


def location(error: BaseException) -> str:
    """The error's type and where it was raised.

    Its message is left out, as that may quote a transcript.
    """
    if hasattr(error, "location_in_worker"):  # Its traceback stayed in that process.
        return str(error.location_in_worker)
    from traceback import extract_tb

    frame = extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {os.path.basename(frame.filename)}:{frame.lineno} in {frame.name}"


def describe_bug(error: BaseException) -> str:
    return f"A bug in Threadkeep: {location(error)}. Nothing is lost, and each pass tries again. Please report it."
