"""The graph of a session's runs, calls and claims, and the effects that its claims name."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from ...schemas.evidence import Claim, Edge, Evidence, Node
from .. import times
from ..ids import digest63, public
from ..store.generations import Connection, scalar
from ..store.lookup import find_session
from ..store.statements import statements
from . import claims, verdicts
from .claims import Row
from .git import GitError, Repository
from .ledger import Ledger
from .verdicts import Finding

SQL = statements(__file__)
Views = Callable[[str, dict[str, Any]], list[Row]]
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)


def find_subject(index: Connection, name: str) -> int:
    """Find a session. A Workflow run's id names the session that ran it, even if its transcript is missing."""
    owner = scalar(index, SQL["workflow_owner"], {"run": name}) if name.isascii() else None
    return find_session(index, name) if owner is None else int(owner)


def build(index: Connection, views: Views, session: int, repository: Path | None) -> Evidence:
    """Build the session's graph. `repository` stands in for every run's own folder."""
    graph = _Graph(index, views, public(session))
    graph.add_calls()
    by_place = defaultdict(list)
    for run in graph.runs.values():
        own_folders = tuple(filter(None, (run["cwd"], run["repository"])))
        place = (str(repository),) if repository else own_folders
        by_place[place].append(run["session_id"])
    for folders, team in by_place.items():
        graph.add_claims(folders, team)
    return Evidence(
        session_id=public(session),
        nodes=list(graph.nodes.values()),
        edges=graph.edges,
        claims=sorted(graph.claims, key=lambda claim: claim.occurred_at or _END_OF_TIME),
        consulted=list(dict.fromkeys(graph.consulted)),
    )


def _local_folder(folder: str) -> Path | None:
    # A UNC path in a transcript must not make us contact that machine.
    is_local = os.path.isabs(folder) and not folder.replace("\\", "/").startswith("//")
    return Path(folder) if is_local and os.path.isdir(folder) else None


def _up_to_repository(folders: tuple[str, ...]) -> list[str]:
    """Add the folders between a run's own and its repository, since any of them may hold `.beads`."""
    found = list(folders)
    if folders:
        path_type = PurePosixPath if folders[0].startswith("/") else PureWindowsPath
        start = path_type(folders[0])
        found += [str(above) for above in start.parents if above.is_relative_to(folders[-1])]
    return list(dict.fromkeys(found))


class _Graph:
    def __init__(self, index: Connection, views: Views, session: str) -> None:
        self._index = index
        self._views = views
        self.runs = {run["session_id"]: run for run in self._ask("runs", session=session)}
        self.nodes: dict[str, Node] = {}
        self.edges: list[Edge] = []
        self.claims: list[Claim] = []
        self.consulted: list[str] = []
        for name, run in self.runs.items():
            self._add(
                Node(
                    id=f"run:{name}",
                    kind="run",
                    label=run["title"] or "",
                    session_id=name,
                    state=run["agent"] if run["native_id"] else "not in the archive",
                    occurred_at=run["occurred_at"],
                )
            )
        self._references = self._by_run("references")
        self._calls = self._by_run("calls")

    def _ask(self, query: str, **values: Any) -> list[Row]:
        """Run a query over the views, and mark its times as UTC."""
        rows = []
        for row in self._views(SQL[query], values):
            at = row.get("occurred_at")
            rows.append(row | {"occurred_at": at.replace(tzinfo=UTC)} if at else row)
        return rows

    def _by_run(self, query: str) -> defaultdict[str, list[Row]]:
        rows = defaultdict(list)
        for row in self._ask(query, team=list(self.runs)):
            rows[row["session_id"]].append(row)
        return rows

    def _add(self, node: Node) -> str:
        return self.nodes.setdefault(node.id, node).id

    def _link(self, source: str, relation: Any, target: str) -> None:
        self.edges.append(Edge(source=source, relation=relation, target=target))

    def add_calls(self) -> None:
        """Link the runs through the calls and Workflow runs that started them."""
        for row in self._ask("dispatches", team=list(self.runs)):
            call = f"dispatch:{row['call_id']}"
            if call not in self.nodes:
                about = {name: row[name] for name in ("session_id", "message_id", "occurred_at")}
                self._add(Node(id=call, kind="dispatch", label=row["tool_name"], state=row["status"], **about))
                self._link(f"run:{row['session_id']}", "dispatched", call)
            if row["child_session_id"] in self.runs:
                self._link(call, "started", f"run:{row['child_session_id']}")
        for row in self._ask("workflows", team=list(self.runs)):
            self._add_workflow(row)
        started = {edge.target for edge in self.edges}
        for name, run in list(self.runs.items())[1:]:
            if f"run:{name}" not in started and run["parent_session_id"] in self.runs:
                self._link(f"run:{run['parent_session_id']}", "spawned", f"run:{name}")

    def _add_workflow(self, row: Row) -> None:
        owner = {"session_id": row["session_id"], "message_id": None, "occurred_at": row["occurred_at"]}
        label = row["name"] or row["run_id"]
        workflow = self._add(
            Node(id=f"workflow:{row['run_id']}", kind="workflow", label=label, state=row["status"], **owner)
        )
        self._link(f"run:{row['session_id']}", "ran", workflow)
        results = {workflow: row["result"]}
        for step in row["attempts"] or []:
            attempt = self._add(
                Node(
                    id=f"attempt:{row['run_id']}/{step['agent_id']}",
                    kind="attempt",
                    state=step["state"],
                    label=step["label"] or step["agent_id"],
                    session_id=step["session_id"],
                )
            )
            self._link(workflow, "attempted", attempt)
            if step["session_id"] in self.runs:
                self._link(attempt, "started", f"run:{step['session_id']}")
            results[attempt] = step["result"]
        for claimant, result in results.items():
            if result:
                self._add_claim(claimant, claims.in_report(owner | {"text": result}))

    def _add_claim(self, claimant: str, claim: Claim, finding: Finding | None = None) -> None:
        key = f"{claimant}\0{claim.message_id}\0{claim.statement}\0{claim.repository}"
        claim.id = f"claim:{public(digest63(key.encode()))}"
        self.claims.append(claim)
        self._link(claimant, "claimed", claim.id)
        if finding:
            claim.verdict = finding.verdict
            claim.reason = finding.reason
        if finding and finding.effect:
            claim.effect = self._add(finding.effect)
            self._link(claim.id, "observed_as", claim.effect)

    def add_claims(self, folders: tuple[str, ...], team: list[str]) -> None:
        """Judge the claims of the runs that worked in `folders`: a working folder, then perhaps its repository."""
        ledger = self._ledger(_up_to_repository(folders))
        prefixes = {issue.rpartition("-")[0] for issue in ledger.issues}
        found = self._claims_of(team, prefixes)
        for_git = [claim for claim in found if claim.identifier and claim.kind in ("commit", "pull_request")]
        findings = self._ask_git(folders, for_git)
        native_ids = {run["native_id"] for run in self.runs.values()}
        for claim in found:
            finding = findings.get(id(claim))
            if claim.kind == "beads" and claim.identifier:
                finding = verdicts.judge_issue(claim, ledger, native_ids)
            elif claim.kind == "issue":
                finding = Finding("unevaluated", "The forge is not asked.")
            self._add_claim(f"run:{claim.session_id}", claim, finding)
        closers = {self.runs[run]["native_id"]: run for run in team}
        for issue in ledger.issues.values():
            if issue.closed_by and issue.closed_by in closers:
                self._link(f"run:{closers[issue.closed_by]}", "closed", self._add(verdicts.issue_node(issue)))

    def _claims_of(self, team: list[str], prefixes: set[str]) -> list[Claim]:
        distinct = {}
        for run in team:
            for claim in claims.of_run(self._references[run], self._calls[run], self._prose_of(run), prefixes):
                distinct[claim.session_id, claim.message_id, claim.statement, claim.repository] = claim
        return list(distinct.values())

    def _prose_of(self, run: str) -> Iterator[Row]:
        for message, at, text in self._index.execute(SQL["said"], {"session": int(run, 16)}):
            yield {"session_id": run, "message_id": public(message), "occurred_at": times.to_datetime(at), "text": text}

    def _ledger(self, folders: list[str]) -> Ledger:
        ledger = Ledger()
        lines = (json.loads(row["data"]) for row in self._ask("ledger", folders=folders))
        ledger.add(lines, "the archive's copy of the Beads ledger")
        for folder in filter(None, map(_local_folder, folders)):
            ledger.add_files(folder)
        self.consulted += ledger.consulted
        return ledger

    def _ask_git(self, folders: tuple[str, ...], asked: list[Claim]) -> dict[int, Finding]:
        """Judge claims of commits and pull requests. The findings are keyed by each claim's `id()`."""
        if not asked:
            return {}
        folder = next(filter(None, map(_local_folder, folders)), None)
        findings = {}
        try:
            if not folder:
                raise GitError(f"{folders[-1]} is not on this machine." if folders else "The session names no folder.")
            repository = Repository(folder)
            commits = repository.commits_named(str(claim.identifier) for claim in asked if claim.kind == "commit")
            for claim in asked:
                if claim.kind == "commit":
                    named = commits.get(str(claim.identifier), [])
                    findings[id(claim)] = verdicts.judge_commit(claim, repository, named)
                else:
                    findings[id(claim)] = verdicts.judge_pull_request(claim, repository)
        except GitError as error:
            return {id(claim): Finding("unevaluated", str(error)) for claim in asked}
        self.consulted.append(f"git in {folder}")
        return findings
