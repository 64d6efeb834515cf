"""Turns, limits, waste, the digest and the status line, over one history whose figures are worked out by hand."""

import json
import re
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from builders import Claude, Codex
from helpers import configure, one, rows
from pytest import approx

from threadkeep import Archive
from threadkeep.app.cli.digest_page import page
from threadkeep.app.cli.report_limits import print_limits
from threadkeep.app.cli.report_table import print_report_table
from threadkeep.app.cli.statusline import line
from threadkeep.archive.analytics import digest, limits, narrowing, reports, status_line, turn_costs
from threadkeep.archive.store.prices import Price, set_price
from threadkeep.archive.times import from_datetime

DAY = datetime(2026, 3, 1, tzinfo=UTC)
CENT = {"input_tokens": 0, "output_tokens": 1000}  # At the prices below.


def at(hours):
    return DAY + timedelta(hours=hours)


def tokens(read=0, written=0):
    return CENT | {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}


def agent(cwd, hours):
    chat = Claude(cwd, at(hours))
    chat.model = "own"
    return chat


def use(chat, tool, arguments, output="ok", failed=False, usage=CENT, **fields):
    chat.result(chat.call(tool, arguments, usage=usage), output, failed, **fields)


def shop(home):
    """Four turns: 1 cent, 6 with the subagent's 2, 1 and 1."""
    chat = agent("/home/dev/shop", 9.5)
    use(chat, "WebSearch", {"query": "rounding"})  # Before any prompt.
    chat.user("<command-name>/ship</command-name><command-args><b>cart</b></command-args>", version="2.1.0")
    use(chat, "Bash", {"command": "rg cents"}, "Exit code 1", failed=True)
    use(chat, "Bash", {"command": "ls && pnpm --filter api test"}, "Exit code 1\nFAIL", failed=True)
    helper = chat.subagent("a1")
    use(chat, "Task", {"subagent_type": "Explore"}, toolUseResult={"agentId": "a1"})
    commit = "sed -i s/a/b/ cart.py && git commit -am 'Round <up>'"
    use(chat, "Bash", {"command": commit}, "[main 1a2b3c4] Round <up>")
    chat.user("no, revert that")
    chat.assistant("Reverting", usage=CENT)
    chat.user("[Request interrupted by user]")
    chat.user("Go on")
    chat.line("system", subtype="compact_boundary", content="Compacted")
    chat.assistant("Done", usage=CENT)
    helper.clock += timedelta(minutes=1)  # It runs on, past the later prompts.
    helper.model = "own"
    helper.exchange("Look", usage=CENT)
    helper.assistant("Found", usage=CENT)
    helper.save(home)
    chat.save(home)
    return chat


def wasteful(home):
    chat = agent("/home/dev/blog", 14.5)
    chat.user("Write")
    use(chat, "Read", {"file_path": "/big"}, "x" * 40_000, usage=tokens(written=1000))
    use(chat, "Read", {"file_path": "/a"}, "x" * 400, usage=tokens(1000, 10_000))
    use(chat, "Read", {"file_path": "/a"}, "x" * 400, usage=tokens(11_000, 100))
    use(chat, "Bash", {"command": "make"}, "Exit code 2", failed=True, usage=tokens(11_100, 100))
    use(chat, "Bash", {"command": "make"}, "Exit code 2", failed=True, usage=tokens(11_200))
    for _ in range(6):
        chat.assistant("Hm", usage=tokens(11_200))
    chat.clock += timedelta(minutes=20)
    chat.user("Back")
    fork_point = chat.assistant("Hello", usage=tokens(written=11_200))
    chat.user("Wrong way")
    chat.assistant("Lost", usage=tokens(11_200))
    chat.last = fork_point["uuid"]
    chat.user("After a rewind and a compaction")
    chat.assistant("Fresh", usage=tokens(written=2000))
    chat.save(home)


def planned(home):
    thread = Codex("/home/dev/api", at(20))
    thread.model = "own"
    for percent, resets in ((10, at(24)), (40, at(24) + timedelta(seconds=7))):
        thread.ask(f"Up to {percent}")
        thread.records[-3]["payload"]["effort"] = "high"
        thread.say("assistant", "Done")
        window = {"used_percent": percent, "window_minutes": 300, "resets_at": resets.timestamp()}
        thread.spend(0, 0, 1000)["payload"]["rate_limits"] = {"primary": window}
    thread.save(home)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    home = tmp_path_factory.mktemp("spending")
    chat = shop(home)
    wasteful(home)
    planned(home)
    with Archive(home / "archive") as archive:
        configure(archive, 'timezone = "UTC"\nbilling_day = 31')
        set_price(archive.root, Price("own", 0, input=8, output=10, cache_read=1, cache_write=11, cache_write_1h=16))
        archive.sync(home / ".claude", home / ".codex")
        archive.shop = chat.id
        yield archive


def table(report, *names):
    return [tuple(row[name] for name in names) for row in report.rows]


def test_a_turn_has_its_subagents_and_the_turns_add_up(history):
    columns = "number, round(cost_usd, 6), tool_call_count, failed_call_count, files_changed, was_interrupted"
    query = f"SELECT {columns}, was_compacted, is_correction FROM turns JOIN sessions USING (session_id)"
    assert rows(history, f"{query} WHERE project = 'shop' ORDER BY number") == [
        (0, 0.01, 1, 0, 0, False, False, False),
        (1, 0.06, 4, 1, 1, False, False, False),
        (2, 0.01, 0, 0, 0, True, False, True),
        (3, 0.01, 0, 0, 0, False, True, False),
    ]
    assert one(history, "SELECT sum(cost_usd) FROM turns") == approx(one(history, "SELECT sum(cost_usd) FROM usage"))


def test_answers_with_no_time_stay_in_their_turn(archive, home):
    chat = Claude()
    for prompt in ("First", "Second"):
        chat.exchange(prompt)["timestamp"] = None
    chat.save(home)
    archive.sync()
    assert rows(archive, "SELECT number, prompt, requests FROM turns ORDER BY 1") == [(1, "First", 1), (2, "Second", 1)]


def test_a_command_typed_in_mid_turn_takes_none_of_its_requests(archive, home):
    chat = Claude()
    chat.user("<command-name>/model</command-name>")
    chat.clock += timedelta(hours=1)
    chat.exchange("<command-name>/ship</command-name>")
    chat.user("<command-name>/help</command-name>")
    chat.assistant("Shipped")
    chat.save(home)
    archive.sync()
    turns = rows(archive, "SELECT number, prompt, requests, seconds FROM turns ORDER BY 1")
    assert turns == [(1, "/model", 0, 0), (2, "/ship", 2, 3), (3, "/help", 0, 0)]
    assert rows(archive, "SELECT skill FROM request_skills") == [("ship",), ("ship",)]


def test_the_work_of_a_subagents_subagent_is_in_the_turn_that_began_it(archive, home):
    chat = Claude()
    chat.user("Delegate")
    use(chat, "Task", {}, toolUseResult={"agentId": "a1"})
    chat.exchange("Next")
    child = chat.subagent("a1")
    child.user("Look")
    use(child, "Task", {}, toolUseResult={"agentId": "a2"})
    grandchild = child.subagent("a2")
    grandchild.exchange("Look closer")
    for transcript in (chat, child, grandchild):
        transcript.save(home)
    archive.sync()
    turns = rows(archive, "SELECT prompt, requests, subagent_count FROM turns ORDER BY number")
    assert turns == [("Delegate", 3, 2), ("Next", 1, 0)]


def test_waste_follows_forks_and_resumes(archive, home):
    rewound = Claude()
    fork_point = rewound.exchange("Start", usage=tokens(written=5000))
    rewound.exchange("One way", usage=tokens(5000))
    fork = rewound.fork()  # An hour later, it goes on with the branch that its parent gives up.
    fork.exchange("Further", usage=tokens(written=5000))
    rewound.last = fork_point["uuid"]
    rewound.exchange("Another way", usage=tokens(5000))
    resumed = Claude("/home/dev/blog")
    question = resumed.user("Question")
    resumed.assistant("Answer")
    resumed.last = question["uuid"]
    resumed.model = "<synthetic>"
    resumed.assistant("No response requested.", usage={"input_tokens": 0, "output_tokens": 0})
    resumed.user("Thanks")
    for transcript in (rewound, fork, resumed):
        transcript.save(home)
    archive.sync()
    assert one(archive, "SELECT on_main_path FROM messages WHERE text = 'Answer'") is False
    query = "SELECT cause, native_id, tokens FROM waste JOIN sessions USING (session_id)"
    assert rows(archive, query) == [("cache_rewrite", fork.id, 5000)]


def test_corrections_are_told_from_answers_and_questions(history):
    corrections = ["Hmm, still seeing the id", "tests are still failing", "that didn’t work", "no, we removed it"]
    others = ["no, this is fine", "is it still failing?", "what was wrong with it?", "try again now"]
    query = "SELECT prompt FROM unnest(?) AS t(prompt) WHERE corrects_agent(prompt)"
    assert rows(history, query, corrections + others) == [(prompt,) for prompt in corrections]


def test_a_table_names_pull_requests_by_number_and_gh_api_by_no_path(history, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    row = {"pull_request": "https://github.com/a-long-owner/a-long-repository/pull/12", "cost_usd": 1}
    report = {"by": ["pull_request"], "columns": list(row), "total": {"cost_usd": 1}, "headline": "cost_usd"}
    print_report_table(report, [row])
    assert "repository/pull/12" in capsys.readouterr().out
    names = "SELECT command_name('gh api repos/a/b'), command_name('gh pr view 1')"
    assert rows(history, names) == [("gh api", "gh pr view")]


def test_each_dollar_of_waste_is_under_one_cause(history):
    assert table(history.report("waste"), "cause", "cases", "cost_usd") == [
        ("cache_rewrite", 1, approx(11_200 * (11 - 1) / 1e6)),
        ("huge_output", 1, approx(10_000 * 10 / 1e6)),  # Not in the retry, the lost branch, or after the compaction.
        ("abandoned_branch", 1, approx(0.0212)),
        ("retried_failure", 1, approx(0.0212)),
        ("repeated_read", 1, approx(100 * 8 / 1e6)),
    ]
    worst = history.report("waste", by="cause,case", limit=1).rows[0]
    assert one(history, "SELECT text FROM messages WHERE message_id = ?", worst["message_id"]) == "Hello"


def test_limits_give_readings_where_there_are_any_and_blocks_elsewhere(history, capsys):
    report = history.report("limits")
    assert table(report, "origin", "started_at", "requests", "peak_percent", "is_peak") == [
        ("claude-code", at(9), 9, None, False),
        ("claude-code", at(14), 14, None, True),
        ("codex", at(19), 2, 40, True),
    ]
    assert report.total["cost_usd"] == history.report("cost").total["cost_usd"]
    assert table(history.report("limits", project="blog", since="2026-03-01T18:00"), "requests") == [(14,)]
    print_limits(report.model_dump(), 2)
    assert "codex 5h  █  peak 40%, from 2026-03-01 19:00" in capsys.readouterr().out


def test_after_an_early_reset_only_the_new_window_is_current(archive, home):
    start = datetime.now(UTC) - timedelta(hours=1)
    thread = Codex("/home/dev/api", start)
    for percent, days in ((90, 2), (1, 6)):
        thread.ask(f"At {percent}")
        resets_at = (start + timedelta(days)).timestamp()
        window = {"used_percent": percent, "window_minutes": 10080, "resets_at": resets_at}
        thread.spend(0, 0, 1000)["payload"]["rate_limits"] = {"secondary": window}
    thread.save(home)
    archive.sync()
    assert table(archive.report("limits"), "peak_percent", "is_current") == [(90, False), (1, True)]


def test_a_skill_in_a_session_with_no_token_counts_has_no_known_cost(archive, home):
    thread = Codex()
    thread.ask("/ship")
    thread.say("assistant", "Shipped")
    thread.save(home)
    archive.sync()
    assert table(archive.report("skills"), "skill", "cost_usd", "missing_usage_sessions") == [("ship", None, 1)]


def test_billing_months_follow_the_zone_and_the_length_of_the_month(archive, home):
    for moment in ("2026-02-27T22:30Z", "2026-02-27T23:30Z", "2026-03-29T21:30Z", "2026-03-29T22:30Z"):
        chat = Claude(start=datetime.fromisoformat(moment))
        chat.exchange(f"At {moment}")
        chat.save(home)
    configure(archive, 'timezone = "Europe/Paris"\nbilling_day = 30')
    archive.sync()
    months = table(archive.report("cost", by="month"), "month", "requests")
    assert months == [("2026-01", 1), ("2026-02", 2), ("2026-03", 1)]


def test_the_current_window_has_a_pace():
    sums = {"requests": 1, "total_tokens": 1, "cost_usd": 3, "unpriced_tokens": 0, "sessions": [], "partial": []}
    span = {"starts": from_datetime(at(0)), "ends": from_datetime(at(5)), "window_minutes": 300}
    window = sums | span | {"kind": "window", "origin": "codex", "last_percent": 30, "peak_percent": 30}
    _, row = limits.answer([window, sums | {"kind": "total", "unpriced_models": ""}], {}, from_datetime(at(2)))
    assert (row["hourly_usd"], row["projected_usd"], row["projected_percent"]) == (1.5, 7.5, 75)


def test_commits_skills_subagents_commands_and_billing_months(history):
    names = ("commits", "skills", "subagents", "commands")
    commits, skills, subagents, commands, months = history.reports(
        [*((n, None, None) for n in names), ("cost", "month", None)]
    )
    assert table(commits, "commit", "cost_usd") == [("1a2b3c4", 0.05)]
    assert table(skills, "skill", "uses", "cost_usd") == [("ship", 1, 0.06)]
    assert table(subagents, "agent", "cost_usd") == [("Explore", 0.02)]
    assert table(commands, "command", "failures", "no_match")[:3] == [("make", 2, 0), ("pnpm test", 1, 0), ("rg", 0, 1)]
    assert table(months, "month") == [("2026-02",)]  # It began on the 28th, as February has no 31st.
    assert [found.file for found in history.blame("cart.py")] == ["cart.py"]


def test_the_digest_escapes_its_page_and_gives_prefect_no_words_of_a_transcript(history):
    found = history.digest(until="2026-03-03")
    assert (found.days[0].day, found.prompts, found.interruptions, found.corrections) == (date(2026, 2, 25), 9, 1, 2)
    assert [project.project for project in found.projects] == ["blog", "shop", "api"]
    assert [(made.ref, made.subject) for made in found.projects[1].made] == [("1a2b3c4", "Round <up>")]
    html = page(found)
    assert "<td>Round &lt;up&gt;</td>" in html and "<b>" not in html
    assert "<code>threadkeep handoff</code>" in html
    figures = digest.figures_only(found.model_dump())
    assert figures[0] == {"what": "all", "count": 9, "of": "prompts", "USD": round(found.cost_usd, 2)}
    assert not re.search(r"shop|blog|Round|cart|make|\bown\b", json.dumps(figures))


def test_the_status_line_prices_as_the_reports_do(history):
    def shown(hours, origin="claude-code", **told):
        now = from_datetime(at(hours))
        return line(status_line.status(history.root, told, origin, now), now)

    today = f"today ${history.report('cost').total['cost_usd']:.2f}"
    block = history.report("cost", since="2026-03-01T14:00", origin="claude-code").total["cost_usd"]
    assert shown(16, session_id=history.shop) == f"session $0.09 · {today} · 5h ${block:.2f} (3h00m left)"
    assert shown(22, "codex") == f"{today} · 5h 40% $0.02 (2h00m left)"
    plan = {"five_hour": {"used_percentage": 14, "resets_at": at(49).timestamp()}, "seven_day": {"used_percentage": 3}}
    told = {"session_id": history.shop, "cost": {"total_cost_usd": 2}, "rate_limits": plan}
    assert shown(48, **told) == "session $2.00 · today $0.00 · 5h 14% (1h00m left) · 7d 3%"
    assert shown(48, cost="?", rate_limits={"five_hour": {"used_percentage": "x"}}) == "today $0.00"


def test_the_status_line_loads_nothing_heavy(history):
    words = [sys.executable, "-X", "importtime", "-m", "threadkeep", "--archive", history.root, "statusline"]
    done = subprocess.run(words, input=json.dumps({"session_id": history.shop}), capture_output=True, text=True)
    assert done.stdout.startswith("session $0.09 · today $0.00")
    assert not re.search(r"\| +(duckdb|pydantic|rich|pyarrow|msgspec)$", done.stderr, re.M)


def test_the_manuals_ten_questions_get_their_answers(history):
    manual = (Path(__file__).parents[2] / "docs/sql.md").read_text("utf-8")
    queries = re.findall(r"```sql\n(.*?)```", manual.partition("## Other useful queries")[0], re.S)
    first_rows = [rows(history, query)[0] for query in queries]
    assert first_rows[8][:2] == ("20 minutes", 0.112)
    assert first_rows[:8] + first_rows[9:] == [
        ("Write", 0.3347, 0),
        (3, 0.2032),
        ("Write", 16, 11_200, False),
        (date(2026, 3, 1), 300, 40),
        ("own", "high", 2, 0.01),
        ("/big", 40_000),
        ("make", None, 2),
        ("rounding", 1),
        ("1a2b3c4", "ship", 0.04),
    ]


def test_reading_only_the_sessions_in_question_gives_the_same_figures(tmp_path, home, monkeypatch):
    chat = shop(home)
    wasteful(home)
    planned(home)
    fork = chat.fork()
    fork.clock += timedelta(days=3)
    fork.exchange("Days later")
    fork.save(home)
    with Archive(tmp_path / "own") as archive:
        archive.sync()
        session = int(archive.session(chat.id).session_id, 16)
    requests = [reports.Request(name) for name in ("turns", "waste", "skills")]
    choices = [{"since": "2026-03-02"}, {"project": "blog"}, {"tool": "none"}]

    def answers(most_share):
        monkeypatch.setattr(narrowing, "MOST_SHARE", most_share)
        found = [reports.reports(archive.root, requests, "UTC", filters) for filters in choices]
        return found, sorted(turn_costs.turn_costs(archive.root, session))

    whole, costs = answers(-1)
    assert narrowing.part_for(archive.root, [session], None, None) is None
    assert answers(1) == (whole, costs)
    assert len(narrowing.part_for(archive.root, [session], None, None)) == 3  # With its subagent and its fork.
    assert [bool(turns["rows"]) for turns, _, _ in whole] == [True, True, False] and len(costs) == 4
