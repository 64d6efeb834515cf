"""Claude Code Workflow runs: facts about a run and its agents, whose transcripts are ordinary subagents'."""

from collections.abc import Iterator
from pathlib import PurePosixPath

import msgspec

from ....schemas import records as r
from ...times import from_iso
from ..common import as_dict, as_list, from_millis
from ..contract import Head, NoState, Record, Source

VERSION = 1


def _main_session(path: PurePosixPath) -> str | None:
    """Return the session whose folder holds this file. A run's files do not name it."""
    for name in ("subagents", "workflows"):
        for folder in path.parents[:3]:
            if folder.name == name:
                return folder.parent.name or None
    return None


def detect_run(head: Head) -> bool:
    return head.has("runId", "workflowName") or head.has("workflowProgress", "agentCount")


def parse_run(record: Record, _: NoState) -> Iterator[r.Item]:
    run = msgspec.json.decode(record.data)
    main = _main_session(record.path)
    run_id = run.get("runId") or record.path.stem
    run["runId"] = run_id
    progress = as_list(run.pop("workflowProgress", None))
    steps = [step for step in map(as_dict, progress) if step.get("agentId")]
    revision = from_iso(run.get("timestamp"))
    yield r.Fact("workflow_run", run_id, run, main, from_millis(run.get("startTime")), revision)
    for step in steps:
        session = r.scoped(main, step["agentId"]) if main else None
        key = r.scoped(run_id, step["agentId"])
        at = from_millis(step.get("startedAt"))
        yield r.Fact("workflow_agent", key, {**step, "runId": run_id}, session, at, revision)
        if session:
            yield r.Session(session, step.get("label"), weight=1, revision=revision)


def detect_journal(head: Head) -> bool:
    return head.path.name == "journal.jsonl" and head.has("type", "key", "agentId")


def parse_journal(record: Record, _: NoState) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    main = _main_session(record.path)
    run_id = record.path.parent.name
    if line["type"] in ("started", "result"):
        session = r.scoped(main, line["agentId"]) if main else None
        key = r.scoped(run_id, line["agentId"])
        revision = 1 if "result" in line else 0  # An agent's result replaces the line that says it started.
        yield r.Fact("workflow_journal", key, {**line, "runId": run_id}, session, revision=revision)
    else:
        yield r.Event(main or run_id, f"workflow:{line['type']}", unknown=True)


RUNS = Source("claude-code-workflow", "claude-code", VERSION, detect_run, parse_run, side_file=True)
JOURNAL = Source("claude-code-journal", "claude-code", VERSION, detect_journal, parse_journal, side_file=True)
