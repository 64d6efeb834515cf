import json
import shlex

import pytest
from builders import Claude, Codex
from helpers import rows, threadkeep

from threadkeep import ThreadkeepError

REQUEST = 0.000105  # 10 tokens in and 5 out.


def test_a_tree_bills_subagents_to_their_parent_but_not_forks(archive, home):
    chat = Claude()
    chat.exchange("Plan it")
    helper, fork = chat.subagent("a1"), chat.fork()
    helper.exchange("Look around")
    fork.exchange("Another \x1b]0;way")
    for transcript in (chat, helper, fork):
        transcript.save(home)
    archive.sync()
    tree = archive.tree(fork.id)
    assert [(n.relation, n.depth, n.cost_usd, n.inclusive_cost_usd) for n in tree.nodes] == [
        (None, 0, REQUEST, 2 * REQUEST),
        ("subagent", 1, REQUEST, REQUEST),
        ("fork", 1, REQUEST, REQUEST),
    ]
    assert tree.cost_usd == pytest.approx(3 * REQUEST)
    assert rows(archive, "SELECT physical_sessions FROM threads ORDER BY 1") == [(1,), (2,)]
    assert rows(archive, "SELECT physical_sessions, logical_session_count FROM day_rollups") == [(3, 1)]
    printed = threadkeep("tree", chat.id).stdout.decode()
    assert "├─ " in printed and "└─ " in printed and "$0.0002 with subagents" in printed and "\x1b" not in printed
    assert archive.resume("a1").native_id == chat.id


def test_blame_finds_a_file_by_any_of_its_names(archive, home, monkeypatch):
    shop = home / "shop"
    (shop / "src").mkdir(parents=True)
    for name in ("cart.py", "untouched.py"):
        (shop / "src" / name).touch()
    places = {"main": shop, "worktree": shop / ".worktrees/1", "laptop": "/Users/dev/shop", "other": "/srv/blog"}
    for name, cwd in places.items():
        chat = Claude(str(cwd))
        chat.user(name)
        for file in ("src/cart.py", "src/untouched.py" if name == "other" else "src/mycart.py"):
            chat.call("Write", {"file_path": file, "content": "x"})
        chat.save(home)
    archive.sync()

    def blamed(path):
        return sorted(found.title for found in archive.blame(path))

    assert blamed("cart.py") == sorted(places)
    assert blamed(shop / ".worktrees/1/src/cart.py") == ["main", "worktree"]
    monkeypatch.chdir(shop / "src")
    assert blamed("cart.py") == ["laptop", "main", "worktree"]
    assert blamed("untouched.py") == blamed("%") == []
    assert blamed(".") == ["main", "main", "worktree", "worktree"]
    assert len(json.loads(threadkeep("blame", "cart.py", "--json").stdout)) == 3
    assert "src/cart.py" in threadkeep("blame", "cart.py").stdout.decode()


def test_resume_quotes_the_folder_and_refuses_an_odd_id(archive, home):
    chat, run, odd = Claude("/home/dev/it's $(here); ok"), Codex(), Claude()
    odd.id = "--print x"
    for transcript in (chat, run, odd):
        transcript.exchange("Hello")
        transcript.save(home)
    archive.sync()
    assert shlex.split(threadkeep("resume", chat.id).stdout.decode()) == [
        "cd",
        chat.cwd,
        "&&",
        "claude",
        "--resume",
        chat.id,
    ]
    assert archive.resume(run.id).command == f"cd /home/dev/shop && codex resume {run.id}"
    with pytest.raises(ThreadkeepError, match="no command is offered"):
        archive.resume(odd.id)
