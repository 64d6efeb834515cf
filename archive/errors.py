"""Failures that a user can act on. Anything else that is raised is a bug."""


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
