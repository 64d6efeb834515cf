"""The formats that Threadkeep comes with."""

from . import aistudio, beads, browser_capture, cursor, databases, editors, grok, pi, terminal_agents
from .antigravity import export as antigravity_export
from .antigravity import parser as antigravity
from .antigravity import side as antigravity_side
from .chatgpt import parser as chatgpt
from .chatgpt import side as chatgpt_side
from .claude_ai import parser as claude_ai
from .claude_ai import side as claude_ai_side
from .claude_code import parser as claude_code
from .claude_code import side as claude_code_side
from .claude_code import workflow as claude_code_workflow
from .codex import parser as codex
from .copilot_cli import parser as copilot_cli
from .gemini_cli import parser as gemini_cli
from .gemini_cli import side as gemini_cli_side
from .gemini_takeout import parser as gemini_takeout
from .hermes import parser as hermes
from .hermes import traces as hermes_traces
from .opencode import parser as opencode

# Strict detectors come before loose ones.
SOURCES = (
    *editors.SOURCES,
    *terminal_agents.SOURCES,
    *claude_code_side.SOURCES,
    claude_code_workflow.RUNS,
    claude_code_workflow.JOURNAL,
    *hermes.SOURCES,
    *opencode.SOURCES,
    *databases.SOURCES,
    browser_capture.SOURCE,
    hermes_traces.ATIF,
    hermes_traces.ATOF,
    chatgpt.ASSETS,
    chatgpt.SOURCE,
    chatgpt_side.MANIFEST,
    chatgpt_side.TASKS,
    claude_ai.SOURCE,
    *claude_ai_side.SOURCES,
    aistudio.SOURCE,
    gemini_cli.SOURCE,
    *gemini_cli_side.SOURCES,
    gemini_takeout.HTML,
    gemini_takeout.JSON,
    gemini_takeout.ASSETS,
    grok.SOURCE,
    *antigravity_export.SOURCES,
    antigravity.LOG,
    *antigravity_side.SOURCES,
    *copilot_cli.SOURCES,
    *pi.SOURCES,
    *codex.SOURCES,
    *claude_code.SOURCES,
    *cursor.SOURCES,
    beads.SOURCE,
)
