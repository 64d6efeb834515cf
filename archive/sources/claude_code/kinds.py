"""The types of line in a Claude Code transcript, apart from messages, and what becomes of each."""

# Where a session has several titles, the heaviest is shown. An approved plan's heading weighs nothing.
TITLE_WEIGHTS = {"custom-title": 4, "ai-title": 3, "summary": 2, "agent-name": 1}

EVENTS = {
    "agent-color",
    "agent-setting",
    "artifact-autoreact-ledger",
    "artifact-comment-monitor",
    "bridge-session",
    "continued-in",
    # Running totals, which repeat the usage of the session's replies and of its subagents' files.
    "cost-state",
    "derived-from",
    "ended-by-model",
    "fork-context-ref",
    "frame-link",
    "memory-mode",
    "mode",
    "observer-ref",
    "permission-mode",
    "pr-link",
    "relocated",
    "system",
    "tag",
    "worktree-state",
}

_BACKUPS = "It lists the backups of edited files. The edits themselves are in the tool calls."
_POLICY = "It holds account or policy settings, and nothing of the conversation."
PASSED_OVER = {
    "last-prompt": "It repeats the start of the last prompt.",
    "content-replacement": "It shortens tool results that their own lines hold in full.",
    "attribution-snapshot": "It counts the edited characters of each file, for commit trailers.",
    "tools-used": "It lists the names of tools, which the calls have too.",
    "file-history-snapshot": _BACKUPS,
    "file-history-delta": _BACKUPS,
    "atis-latch": _POLICY,
    "data-flow-incomplete": _POLICY,
    "data-flow-records": _POLICY,
    "history-suppression": _POLICY,
    "hybrid-organization": _POLICY,
    "isolation-latch": _POLICY,
    "session-owner": _POLICY,
}

# One line of these types is enough to tell that a file is Claude Code's.
DISTINCTIVE_TYPES = {*TITLE_WEIGHTS, "last-prompt", "file-history-snapshot", "queue-operation"}
