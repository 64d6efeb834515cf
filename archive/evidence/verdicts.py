"""Verdicts. A claim meets an effect only through its identifier; times are used only to withhold a verdict."""

from collections.abc import Container
from typing import NamedTuple

from ...schemas.evidence import Claim, Node, Verdict
from .git import Commit, Repository
from .ledger import Issue, Ledger

_PARTIAL = "The ledger is incomplete, or older than the claim."


class Finding(NamedTuple):
    verdict: Verdict
    reason: str
    effect: Node | None = None


def commit_node(commit: Commit, repository: Repository) -> Node:
    return Node(
        id=f"commit:{commit.hash}",
        kind="commit",
        label=commit.subject,
        occurred_at=commit.at,
        state="reachable" if commit.is_reachable else "unreachable",
        seen_in=str(repository.folder),
    )


def issue_node(issue: Issue) -> Node:
    return Node(
        id=f"issue:{issue.id}",
        kind="issue",
        label=issue.title,
        state=issue.status,
        occurred_at=issue.updated_at,
        seen_in=issue.seen_in,
    )


def judge_commit(claim: Claim, repository: Repository, commits: list[Commit]) -> Finding:
    if len(commits) > 1:
        return Finding("unevaluated", f"{len(commits)} commits start with {claim.identifier}.")
    if not commits:
        if repository.is_shallow:
            return Finding("unevaluated", "The clone is shallow, and does not have it.")
        if claim.repository and claim.repository.lower() not in repository.remotes:
            return Finding("unevaluated", f"It is in another repository, {claim.repository}.")
        return Finding("missing", "This repository has no such commit.")
    effect = commit_node(commits[0], repository)
    if commits[0].is_reachable:
        return Finding("supported", "It is in the log.", effect)
    return Finding("superseded", "It exists, but no branch or tag holds it now.", effect)


def judge_pull_request(claim: Claim, repository: Repository) -> Finding:
    # With a second remote, a number in the log could be either one's.
    if repository.remotes != {(claim.repository or "").lower()}:
        return Finding("unevaluated", f"{claim.repository} is not this repository's only remote.")
    merge = repository.merges.get(claim.identifier or "")
    if merge:
        return Finding("supported", "Its merge is in the log.", commit_node(merge, repository))
    return Finding("unevaluated", "The log has no merge of it, and the forge is not asked.")


def judge_issue(claim: Claim, ledger: Ledger, team: Container[str]) -> Finding:
    """Compare a claim with the ledger. `team` has the provider's id of every run in the graph."""
    issue = ledger.issues.get(claim.identifier or "")
    if not issue:
        if not ledger.issues:
            return Finding("unevaluated", "No Beads ledger was found.")
        if not ledger.covers(claim.occurred_at):
            return Finding("unevaluated", _PARTIAL)
        return Finding("missing", "The ledger has no such issue.")
    effect = issue_node(issue)
    state = f"The ledger has it as {issue.status}"
    if claim.status is None:
        return Finding("superseded" if issue.status == "tombstone" else "supported", f"{state}.", effect)
    if claim.status == issue.status:
        if issue.status == "closed" and issue.closed_by and issue.closed_by not in team:
            return Finding("unevaluated", f"{state}, by another session: {issue.closed_by}.", effect)
        return Finding("supported", f"{state}.", effect)
    if (issue.id, claim.status) in ledger.statuses_held:
        return Finding("superseded", f"{state}, and records that it was {claim.status}.", effect)
    if not ledger.covers(claim.occurred_at):
        return Finding("unevaluated", _PARTIAL, effect)
    if issue.updated_at and claim.occurred_at and issue.updated_at < claim.occurred_at:
        return Finding("contradicted", f"{state}, with no change since before the claim.", effect)
    return Finding("unevaluated", f"{state}, and may have changed since the claim.", effect)
