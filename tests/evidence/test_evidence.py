import json
import os
import subprocess
import sys

import pytest
from builders import Claude, Codex, jsonl, put
from helpers import rows, threadkeep

from threadkeep import ThreadkeepError
from threadkeep.archive.evidence import claims

BEFORE, AFTER = "2026-02-01T00:00:00Z", "2026-04-01T00:00:00Z"


class Repo:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "-b", "main")

    def git(self, *words, input=None):
        command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-C", self.folder, *words]
        return subprocess.run(command, check=True, capture_output=True, text=True, input=input).stdout.strip()

    def commit(self, subject, chat=None):
        """With a `chat`, its agent is the one who commits."""
        output = self.git("commit", "--allow-empty", "-m", subject)
        if chat:
            chat.bash(f"git commit -m '{subject}'", output)
        return self.git("rev-parse", "HEAD")

    def ledger(self, *issues):
        return put(self.folder / ".beads/issues.jsonl", jsonl(*issues))


def issue(name, status, updated=AFTER, **more):
    return {
        "id": name,
        "title": "Work",
        "status": status,
        "priority": 1,
        "created_at": BEFORE,
        "updated_at": updated,
    } | more


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "shop")


@pytest.fixture
def chat(repo):
    started = Claude(str(repo.folder))
    started.user("Do the work")
    return started


@pytest.fixture
def weigh(home, archive, chat):
    def ingest_and_weigh(*others, **options):
        for transcript in (chat, *others):
            transcript.save(home)
        archive.sync()
        return archive.evidence(chat.id, **options)

    return ingest_and_weigh


def verdicts(evidence):
    return {claim.statement: claim.verdict for claim in evidence.claims if claim.kind != "report"}


def test_commits_are_linked_by_hash_and_never_by_time(repo, chat, weigh):
    old = repo.commit("Before the session")
    kept = repo.commit("Kept", chat)
    amended = repo.commit("Amended away", chat)
    repo.git("commit", "--amend", "--allow-empty", "-m", "Amended")
    repo.git("commit", "--allow-empty", "-q", "-m", "Quiet")
    chat.bash("git commit -q -m Quiet", "")
    chat.bash("git commit -m Refused", "Exit code 1", failed=True)
    repo.git("branch", "abcdef1")
    chat.user("Look at commit 7654321.")
    chat.assistant(f"Committed as abcdef1. It undoes commit {old[:9]}, as does commit {kept[:7]}.")
    evidence = weigh()
    assert verdicts(evidence) == {
        f"made commit {kept[:7]}": "supported",
        f"made commit {amended[:7]}": "superseded",
        "ran git commit": "unevaluated",
        "named commit abcdef1": "missing",
        f"named commit {old[:9]}": "supported",
    }
    assert {n.label for n in evidence.nodes if n.kind == "commit"} == {"Before the session", "Kept", "Amended away"}
    names = {item.id for item in [*evidence.nodes, *evidence.claims]}
    assert {end for edge in evidence.edges for end in (edge.source, edge.target)} == names


def test_a_pull_request_is_linked_only_in_its_own_repository(repo, chat, weigh):
    repo.git("remote", "add", "origin", "git@example.com:acme/shop.git")
    repo.commit("Add a cart (#12)")
    repo.commit("Another repository's number (#13)")
    repo.commit("Mention #14 in passing")
    for address in ("acme/shop/pull/12", "acme/other/pull/13", "acme/shop/pull/14"):
        chat.bash("gh pr create --fill", f"https://example.com/{address}")
    assert list(verdicts(weigh()).values()) == ["supported", "unevaluated", "unevaluated"]


def test_beads_claims_meet_the_ledger_by_id(repo, chat, weigh):
    repo.ledger(
        issue("s-1", "closed"),
        issue("s-10", "open", BEFORE),
        issue("s-3", "open"),
        issue("s-4", "open"),
        issue("s-5", "closed", closed_by_session="another"),
        issue("s-6", "closed", closed_by_session=chat.id),
        issue("s-7", "open"),
        issue("s-8", "open", BEFORE),
    )
    change = {"id": "int-1", "issue_id": "s-3", "extra": {"field": "status", "new_value": "closed"}}
    put(repo.folder / ".beads/interactions.jsonl", jsonl(change))
    chat.bash("bd close s-1 s-10 s-3 s-4 s-5 s-99 --reason s-8")
    chat.bash("bd create 'New work'", "✓ Created issue: s-7\n  Title: New work")
    chat.bash("bd close s-7", "Error: blocked", failed=True)
    chat.assistant("I have not closed s-7. Closed follow-up work.\n- Closed `s-8`.")
    evidence = weigh()
    assert verdicts(evidence) == {
        "closed s-1": "supported",
        "closed s-10": "contradicted",
        "closed s-3": "superseded",
        "closed s-4": "unevaluated",
        "closed s-5": "unevaluated",
        "closed s-99": "missing",
        "created s-7": "supported",
        "closed s-8": "contradicted",
    }
    assert [edge.target for edge in evidence.edges if edge.relation == "closed"] == ["issue:s-6"]


def test_an_old_or_broken_ledger_contradicts_nothing(tmp_path, archive, repo, chat, weigh):
    chat.bash("bd close s-1 s-2")
    archive.sync(put(tmp_path / "other/.beads/issues.jsonl", jsonl(issue("s-1", "closed"))))
    ledger = repo.ledger(issue("s-1", "open", BEFORE))
    archive.sync(ledger)
    ledger.write_bytes(ledger.read_bytes() + b"<<<<<<< HEAD\n")
    assert set(verdicts(weigh()).values()) == {"unevaluated"}
    ledger.unlink()
    assert set(verdicts(weigh()).values()) == {"unevaluated"}
    archive.sync(repo.ledger(issue("s-1", "closed")))
    ledger.unlink()
    assert verdicts(weigh()) == {"closed s-1": "supported", "closed s-2": "missing"}


@pytest.mark.parametrize(
    ("script", "statements"),
    [
        ("cd x && A=1 bd --allow-stale update 'p-a.1' -s blocked", ["set p-a.1 to blocked"]),
        ("bd reopen p-2; bd close p-2", ["set p-2 to open", "closed p-2"]),
        ("bd update p-1 --claim --parent p-2 2>&1 | tail", ["set p-1 to in_progress"]),
        ("bd close --json p-1 \\\n p-2", ["closed p-1", "closed p-2"]),
        ("git -C sub commit -am x", ["ran git commit"]),
        ("echo 'then; bd close p-1' # ; bd close p-2", []),
        ("cat <<'EOF' >notes\nit's; bd close p-1\nEOF\nbd close p-3", ["closed p-3"]),
        ("bd close --help; bd show p-1; bd update p-1 -p 2; git log commit; git commit --dry-run", []),
    ],
)
def test_only_a_command_that_runs_is_a_claim(script, statements):
    call = {"command": script, "output_preview": "", "session_id": "s", "message_id": "m", "occurred_at": None}
    assert [claim.statement for claim in claims.of_run([], [call], [], set())] == statements


def test_subagents_and_workflow_runs_are_in_the_graph_and_forks_are_not(home, archive, repo, chat, weigh):
    helper, worker, fork = chat.subagent("a1"), chat.subagent("w1"), chat.fork()
    helper.user("Commit it")
    made = repo.commit("By the helper", helper)
    lost, sent = chat.call("Task", {"prompt": "Lost"}), chat.call("Task", {"prompt": "Commit it"})
    chat.result(sent, "Done", toolUseResult={"agentId": "a1"})
    chat.result(lost, "Done")
    worker.exchange("Find races", "Found two.")
    folder = chat.path(home).with_suffix("")
    put(folder / "subagents/workflows/wf_1/agent-w1.jsonl", worker.data)
    steps = [{"agentId": "w1", "label": "find", "state": "done"}, {"agentId": "w2", "label": "fix", "state": "error"}]
    run = {"runId": "wf_1", "workflowName": "harden", "status": "completed", "result": "All green"}
    put(folder / "workflows/wf_1.json", json.dumps(run | {"workflowProgress": steps}).encode())
    repo.commit("By the fork", fork)
    evidence = weigh(helper, fork)
    names = {n.id: n.state if n.kind == "dispatch" else n.label for n in evidence.nodes}
    names |= {claim.id: claim.statement for claim in evidence.claims}
    assert {(names[e.source], e.relation, names[e.target]) for e in evidence.edges} == {
        ("Do the work", "dispatched", "unresolved"),
        ("Do the work", "dispatched", "resolved"),
        ("resolved", "started", "Commit it"),
        ("Commit it", "claimed", f"made commit {made[:7]}"),
        (f"made commit {made[:7]}", "observed_as", "By the helper"),
        ("Do the work", "ran", "harden"),
        ("harden", "attempted", "find"),
        ("harden", "attempted", "fix"),
        ("find", "started", "find"),
        ("find", "claimed", "Found two."),
        ("harden", "claimed", "All green"),
    }
    assert {claim.verdict for claim in evidence.claims if claim.kind == "report"} == {"unevaluated"}
    assert b"[supported] made commit" in threadkeep("evidence", chat.id).stdout


def test_a_workflow_run_is_weighed_without_the_session_that_started_it(home, archive, repo, chat):
    worker, folder = chat.subagent("w1"), chat.path(home).with_suffix("")
    made = repo.commit("By the worker", worker)
    put(folder / "subagents/workflows/wf_1/agent-w1.jsonl", worker.data)
    run = {"runId": "wf_1", "workflowName": "harden", "workflowProgress": [{"agentId": "w1"}]}
    put(folder / "workflows/wf_1.json", json.dumps(run).encode())
    archive.sync()
    evidence = archive.evidence("wf_1")
    assert (evidence.nodes[0].state, verdicts(evidence)) == (
        "not in the archive",
        {f"made commit {made[:7]}": "supported"},
    )


def test_it_is_a_dry_run_until_saved_and_then_keeps_what_it_saw(archive, repo, chat, weigh):
    repo.commit("Work", chat)
    weigh()
    with pytest.raises(ThreadkeepError, match="No evidence"):
        archive.saved_evidence(chat.id)
    saved = weigh(save=True)
    moved = repo.folder.rename(repo.folder.with_name("moved"))
    archive.rebuild()
    assert archive.saved_evidence(chat.id) == saved
    assert rows(archive, "SELECT kind, verdict FROM evidence_claims") == [("commit", "supported")]
    assert [(c.verdict, "not on this machine" in c.reason) for c in weigh().claims] == [("unevaluated", True)]
    assert [claim.verdict for claim in weigh(repository=moved).claims] == ["supported"]


def test_codex_work_in_a_worktree_that_is_gone_is_found_in_its_repository(tmp_path, home, archive, repo):
    repo.commit("First")
    tree = tmp_path / "tree"
    repo.git("worktree", "add", "-b", "topic", str(tree))
    codex = Codex(str(tree))
    codex.ask("Commit")
    codex.run("git commit -m Work", repo.git("-C", str(tree), "commit", "--allow-empty", "-m", "Work"))
    codex.save(home)
    archive.sync()
    repo.git("worktree", "remove", str(tree))
    assert list(verdicts(archive.evidence(codex.id)).values()) == ["supported"]


@pytest.mark.skipif(sys.platform == "win32", reason="The trap is a shell script.")
def test_git_writes_nothing_and_runs_nothing_that_the_repository_names(tmp_path, monkeypatch, repo, chat, weigh):
    sprung = tmp_path / "sprung"
    trap = put(tmp_path / "trap", f"#!/bin/sh\ntouch '{sprung}'\n".encode())
    trap.chmod(0o700)
    repo.commit("Work", chat)
    person = "Dev <dev@example.com> 1772355600 +0000"
    body = f"tree {repo.git('write-tree')}\nauthor {person}\ncommitter {person}\n"
    body += "gpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\nSigned (#1)\n"
    signed = repo.git("hash-object", "-t", "commit", "-w", "--stdin", input=body)
    repo.git("branch", "signed", signed)
    chat.assistant(f"See commit {signed} and commit {'a1' * 20}.")
    chat.bash(f"gh pr create; $(touch {sprung})", "https://example.com/acme/shop/pull/1")
    programs = "core.fsmonitor core.pager core.sshCommand gpg.program diff.external core.alternateRefsCommand"
    settings = dict.fromkeys([*programs.split(), "remote.origin.uploadpack"], str(trap))
    settings |= {"log.showSignature": "true", "remote.origin.promisor": "true", "remote.origin.url": "acme/shop"}
    for name, value in settings.items():
        repo.git("config", name, value)

    def files():
        return {path: path.read_bytes() for path in repo.folder.rglob("*") if path.is_file()}

    before = files()
    with monkeypatch.context() as patch:
        patch.setitem(os.environ, "GIT_DIR", str(tmp_path))
        assert sorted(verdicts(weigh()).values()) == ["missing", "supported", "supported", "supported"]
    assert files() == before and not sprung.exists()
    repo.git("log", "signed")
    assert sprung.exists()  # The trap does work.
