"""The log that --verbose shows."""

import logging
import os

import click

from ...archive.texts import inert


class _StandardErrorHandler(logging.Handler):
    """Write each record to standard error, as text that a terminal cannot act on."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            # The indent keeps a line break in a file's name from passing for the start of a record.
            text = inert(self.format(record)).replace("\n", "\n    ")
            click.echo(text, err=True)
        except Exception:
            self.handleError(record)


def show_log() -> None:
    """Send Threadkeep's log to standard error at debug level, here and in worker processes."""
    os.environ["THREADKEEP_VERBOSE"] = "1"
    logger = logging.getLogger("threadkeep")
    if any(isinstance(handler, _StandardErrorHandler) for handler in logger.handlers):
        return
    handler = _StandardErrorHandler()
    layout = "%(asctime)s.%(msecs)03d %(levelname)s %(name)s: %(message)s"
    handler.setFormatter(logging.Formatter(layout, "%H:%M:%S"))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    # Prefect puts a handler on the root logger, which would repeat each line.
    logger.propagate = False
    logger.debug("Process %d is logging at debug level.", os.getpid())
