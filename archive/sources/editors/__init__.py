"""The formats of editors and their extensions, and of the agents that write files like theirs."""

from ..contract import Source
from . import aider, amp, cline, continue_dev, droid, kiro, task_files, vscode_copilot

SOURCES: tuple[Source, ...] = (
    *vscode_copilot.SOURCES,
    *cline.SOURCES,
    *task_files.SOURCES,
    *continue_dev.SOURCES,
    *kiro.SOURCES,
    amp.SOURCE,
    *droid.SOURCES,
    aider.SOURCE,
)
