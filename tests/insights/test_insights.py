from datetime import timedelta

import apsw
import pytest
from builders import Claude, Codex, append, jsonl
from helpers import one, rows, views
from hypothesis import given
from hypothesis import strategies as st

from threadkeep import Archive
from threadkeep.archive.insights import figures, refs
from threadkeep.archive.insights import stage as insights
from threadkeep.archive.insights.diffs import changes
from threadkeep.archive.insights.edits import Place, locate
from threadkeep.archive.store import generations

INSIGHTS = ("session_profiles", "file_edits", "session_refs", "delegations", "work_phases")
PATCH = """*** Begin Patch
*** Add File: docs/new.md
+Hello
*** Update File: src/a.py
*** Move to: src/b.py
@@ def f():
-    return 1
+    return 2
*** Delete File: /tmp/junk
*** End Patch"""


def edit(chat, path, old="a", new="b", failed=False):
    chat.result(chat.call("Edit", {"file_path": path, "old_string": old, "new_string": new}), "ok", failed)


def working_session():
    chat = Claude()
    chat.user("Fix the crash in the basket when it is empty. It began on Monday.")
    chat.clock += timedelta(seconds=4)
    chat.result(chat.call("Read", {"file_path": "cart.py"}), "...")
    chat.bash("cd src && rg basket")
    edit(chat, "/home/dev/shop/cart.py")
    chat.bash("echo thinking")
    edit(chat, "/home/dev/shop/cart.py", "b", "c")
    chat.bash("uv run pytest -q", failed=True)
    chat.clock += timedelta(hours=1)
    chat.assistant("**An empty basket** now costs nothing, as issue #7 asks. Details follow.")
    return chat


@pytest.mark.parametrize("few_messages", [0, 1000], ids=["polars", "sqlite"])
def test_a_profile_has_times_counts_tags_and_a_summary(archive, home, monkeypatch, few_messages):
    monkeypatch.setattr(figures, "FEW_MESSAGES", few_messages)
    chat = working_session()
    chat.save(home)
    archive.sync()
    profile = archive.profile(chat.id)
    assert (profile.duration_seconds, profile.active_seconds, profile.latency_seconds) == (3617, 16, 5)
    assert (profile.human_messages, profile.assistant_messages, profile.tool_messages) == (1, 7, 6)
    assert (profile.tool_call_count, profile.failed_call_count, profile.dominant_model) == (6, 1, chat.model)
    assert profile.suggested_tags == ["debugging", "python"]
    assert profile.summary == (
        "Fix the crash in the basket when it is empty. → An empty basket now costs nothing, as issue #7 asks."
    )
    phases = rows(archive, "SELECT phase, call_count FROM work_phases WHERE is_heuristic ORDER BY number")
    assert phases == [("exploring", 2), ("editing", 2), ("testing", 1)]


MESSAGE = st.tuples(
    st.integers(1, 3),
    st.sampled_from([None, 0, 1, 2, 5, 9, 300_000_009, 900_000_000]),
    st.sampled_from(["human", "assistant", "assistant", "tool", "injected", None]),
    st.sampled_from([None, "", "a", "b"]),
)


@given(st.lists(MESSAGE, max_size=50))
def test_polars_and_sqlite_give_the_same_figures(messages):
    db = apsw.Connection(":memory:")
    db.execute("CREATE TABLE copies (session, at, author, model, current DEFAULT 1)")
    db.executemany("INSERT INTO copies (session, at, author, model) VALUES (?, ?, ?, ?)", messages)
    assert figures.figures_of(db, [1, 2], messages=0) == figures.figures_of(db, [1, 2], figures.FEW_MESSAGES)


def test_the_users_corrections_win(archive, home):
    chat = working_session()
    chat.save(home)
    archive.sync()
    archive.correct(chat.id, accept=["python"], reject=["debugging"], summary="Mine")
    archive.rename(chat.id, "Empty baskets")
    profile = archive.profile(chat.id)
    assert (profile.title, profile.summary, profile.tags, profile.suggested_tags) == (
        "Empty baskets",
        "Mine",
        ["python"],
        [],
    )
    assert rows(archive, "SELECT tag, physical_sessions FROM tag_rollups") == [("python", 1)]


def test_insights_are_the_same_however_the_lines_arrive(archive, home, tmp_path):
    chat = working_session()
    fork = chat.fork()
    edit(fork, "other.py")
    fork.save(home)
    archive.sync()
    records, chat.records = chat.records, []
    for start in range(0, len(records), 6):
        append(chat.path(home), jsonl(*records[start : start + 6]))
        archive.sync()
    with Archive(tmp_path / "at-once") as at_once:
        at_once.sync()
        assert views(archive, INSIGHTS) == views(at_once, INSIGHTS)
    assert one(archive, "SELECT count(*) FROM file_edits") == 3


def test_a_new_version_is_owed_in_bounded_batches_and_busy_sessions_wait(archive, home, monkeypatch):
    for _ in range(3):
        working_session().save(home)
    archive.sync()
    before, generation = views(archive, INSIGHTS), generations.current(archive.root)
    busy = frozenset({int(archive.sessions()[0].session_id, 16)})
    monkeypatch.setattr(insights, "VERSION", "99")
    monkeypatch.setattr(insights, "BATCH_MESSAGES", 1)
    assert [insights.converge(generation, busy) for _ in range(2)] == [(1, True, {}), (1, False, {})]
    with generations.reading(generation) as db:
        assert (insights.pending(db, skip=busy), insights.pending(db)) == (0, 1)
    assert views(archive, INSIGHTS) == before


def test_file_edits_has_a_row_for_each_changed_file(archive, home):
    chat = Claude("/home/dev/shop/.worktrees/2/src")
    edit(chat, "/home/dev/shop/.worktrees/2/src/c.py", "x\nold\ny", "x\nnew\nnewer\ny")
    edit(chat, "refused.py", failed=True)
    chat.call("Write", {"file_path": "../big.txt", "content": "line\n" * 5000})
    run = Codex()
    run.add("response_item", type="custom_tool_call", name="apply_patch", call_id="c1", input=PATCH)
    chat.save(home), run.save(home)
    archive.sync()
    query = "SELECT relative_path, operation, lines_added, lines_removed, diff_is_cut FROM file_edits ORDER BY 1"
    assert rows(archive, query) == [
        ("big.txt", "write", 5000, None, True),
        ("docs/new.md", "write", 1, None, False),
        ("src/a.py", "delete", 0, None, False),
        ("src/b.py", "edit", 1, 1, False),
        ("src/c.py", "edit", 2, 1, False),
        (None, "delete", 0, None, False),
    ]
    assert one(archive, "SELECT project, repository_path, diff FROM file_edits WHERE confirmed") == (
        "shop",
        "/home/dev/shop/src/c.py",
        "@@\n x\n-old\n+new\n+newer\n y",
    )


@given(*[st.lists(st.sampled_from(["a", "b", "+c", "-d", " "]), max_size=12)] * 2)
def test_a_diff_holds_both_texts_but_for_the_ends_that_they_share(old, new):
    (change,) = changes({"old_string": "\n".join(old), "new_string": "\n".join(new)}, "f", None)
    lines = "\n".join(change.lines).split("\n")[1:]
    was, now = ([line[1:] for line in lines if line[0] != mark] for mark in "+-")
    starts = [n for n in range(len(old) + 1) if old[n : n + len(was)] == was]
    assert any(old[:n] + now + old[n + len(was) :] == new for n in starts)


@pytest.mark.parametrize(
    ("path", "cwd", "located"),
    [
        (r"c:\Work\App\src\a.cs", r"C:\work\app", (r"c:\Work\App\src\a.cs", "src/a.cs")),
        ("/srv/app2/a.py", "/srv/app", ("/srv/app2/a.py", None)),
        ("./x/../a.py", "/srv/app/", ("/srv/app/a.py", "a.py")),
        ("/srv/app/.claude/worktrees/w/a.py", "/srv/app", ("/srv/app/.claude/worktrees/w/a.py", "a.py")),
        ("a.py", None, ("a.py", "a.py")),
    ],
)
def test_paths_are_read_as_on_the_machine_that_wrote_them(path, cwd, located):
    assert locate(path, Place(cwd, None)) == located


@pytest.mark.parametrize("few_characters", [0, 10_000], ids=["polars", "python"])
def test_refs_tell_what_was_made_from_what_was_named(archive, home, monkeypatch, few_characters):
    monkeypatch.setattr(refs, "FEW_CHARACTERS", few_characters)
    chat = Claude()
    chat.exchange("Step #3: colour #123456, id deadbeef. Fixes #41, see https://git.example/a/b/-/merge_requests/9.")
    chat.bash("git commit -m 'Round up' && git push", "[main 1a2b3c4d] Round up\nrejected", failed=True)
    chat.bash("cat notes.txt", "[main 9999999] Only text")
    chat.bash("gh pr create --fill", "https://git.example/dev/shop/pull/12\n")
    chat.assistant("Commit `1a2b3c4` is in PR #12.")
    chat.exchange("git show " + "--stat " * 60 + "nothing")  # A pattern that backtracks would never end.
    chat.save(home)
    archive.sync()
    assert rows(archive, "SELECT kind, ref, repository, created, mentions FROM session_refs ORDER BY ALL") == [
        ("commit", "1a2b3c4d", None, True, 2),
        ("issue", "41", None, False, 1),
        ("pull_request", "12", "dev/shop", True, 2),
        ("pull_request", "9", "a/b", False, 1),
    ]


def test_delegations_join_by_identity_and_say_what_is_unresolved(archive, home):
    chat = Claude()
    calls = [chat.call("Task", {"prompt": "Look"}) for _ in range(5)]
    for call, agent in zip(calls, ("late", "early", "lost"), strict=False):
        chat.result(call, "Found", toolUseResult={"agentId": agent})
    chat.result(calls[3], "No such agent", failed=True)
    for agent in ("early", "late", "stray"):
        child = chat.subagent(agent)
        child.exchange(f"Task of {agent}")
        child.save(home)
    chat.save(home)
    archive.sync()
    assert rows(archive, "SELECT status, child_title FROM delegations ORDER BY occurred_at") == [
        ("resolved", "Task of late"),
        ("resolved", "Task of early"),
        ("child_missing", None),
        ("failed", None),
        ("unresolved", None),
    ]
