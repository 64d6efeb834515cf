"""Claude Code Workflow runs: facts about a run and its agents, whose transcripts are ordinary subagents'."""

from collections.abc import Iterator
from pathlib import PurePosixPath

import msgspec

from ...schemas import records as r
from ..times import from_iso
from .common import as_dict, as_list, from_millis
from .contract import Head, NoState, Record, Source

VERSION = 1


def _main_session(path: PurePosixPath) -> str | None:
    """A run's files name no session: they are in its folder."""
    folders = path.parts[::-1]
    top = next((folders.index(name) for name in ("subagents", "workflows") if name in folders[1:4]), None)
    return folders[top + 1] if top and top + 1 < len(folders) else None


def detect_run(head: Head) -> bool:
    return head.has("runId", "workflowName") or head.has("workflowProgress", "agentCount")


def parse_run(record: Record, _: NoState) -> Iterator[r.Item]:
    run, main = msgspec.json.decode(record.data), _main_session(record.path)
    run["runId"] = run_id = run.get("runId") or record.path.stem
    steps = [step for step in map(as_dict, as_list(run.pop("workflowProgress", None))) if step.get("agentId")]
    revision = from_iso(run.get("timestamp"))
    yield r.Fact("workflow_run", run_id, run, main, from_millis(run.get("startTime")), revision)
    for step in steps:
        session = main and r.scoped(main, step["agentId"])
        key, at = r.scoped(run_id, step["agentId"]), from_millis(step.get("startedAt"))
        yield r.Fact("workflow_agent", key, {**step, "runId": run_id}, session, at, revision)
        if session:
            yield r.Session(session, step.get("label"), weight=1, revision=revision)


def detect_journal(head: Head) -> bool:
    return head.path.name == "journal.jsonl" and head.has("type", "key", "agentId")


def parse_journal(record: Record, _: NoState) -> Iterator[r.Item]:
    line, main, run_id = msgspec.json.decode(record.data), _main_session(record.path), record.path.parent.name
    if line["type"] in ("started", "result"):
        session, key = main and r.scoped(main, line["agentId"]), r.scoped(run_id, line["agentId"])
        yield r.Fact("workflow_journal", key, {**line, "runId": run_id}, session, revision=int("result" in line))
    else:
        yield r.Event(main or run_id, f"workflow:{line['type']}", unknown=True)


RUNS = Source("claude-code-workflow", "claude-code", VERSION, detect_run, parse_run, side_file=True)
JOURNAL = Source("claude-code-journal", "claude-code", VERSION, detect_journal, parse_journal, side_file=True)
