import csv
import io
import json
from datetime import UTC, date, datetime

import pyarrow.parquet as pq
import pytest
from builders import Claude, Codex, claude_ai, put
from helpers import configure, one, rows, threadkeep
from rich.cells import cell_len

from threadkeep import ThreadkeepError


def at(*parts):
    return datetime(*parts, tzinfo=UTC)


def column(report, *names):
    return [tuple(row[name] for name in names) for row in report.rows]


@pytest.fixture
def history(archive, home):
    shop = Claude()
    shop.exchange("Ship the cart")
    shop.bash("cd /home/dev/shop && CI=1 npm run build -- --fast", failed=True)
    shop.bash("npm run build", failed=True)
    shop.bash("git -C app push origin main")
    shop.result(shop.call("mcp__issue_desk__find", {}), "down", failed=True)
    shop.result(shop.call("Edit", {"file_path": "cart.py", "old_string": "a", "new_string": "b\nc"}), "ok")
    shop.assistant("Half an ans", stop=None)
    fork = shop.fork()
    fork.exchange("Another way")
    blog = Codex("/home/dev/=blog", at(2026, 4, 2, 15))
    blog.model = "home-grown-7b"
    blog.exchange("Write a post")
    blog.run("ls", "still running")
    for transcript in (shop, fork, blog):
        transcript.save(home)
    chat = claude_ai({"sender": "human", "text": "Hi"}, {"sender": "assistant", "text": "Hello"})
    configure(archive, f"sources = [{json.dumps(str(home / 'exports'))}]\ntimezone = 'UTC'")
    put(home / "exports/conversations.json", json.dumps([chat]).encode())
    archive.sync()
    return shop, fork, blog


def test_every_grouping_adds_up_to_the_usage_view(archive, history):
    cost, tokens = one(archive, "SELECT sum(cost_usd), sum(output_tokens)::BIGINT FROM usage")
    groups = "day week month,model weekday,hour project,branch origin,host session,logical_session"
    for by in groups.split():
        report = archive.report(by=by)
        assert sum(row["output_tokens"] or 0 for row in report.rows) == report.total["output_tokens"] == tokens == 60
        assert sum(row["cost_usd"] or 0 for row in report.rows) == pytest.approx(cost), by
    for view in ("session_profiles", "threads", "logical_sessions", "day_rollups", "week_rollups"):
        assert one(archive, f"SELECT sum(cost_usd) FROM {view}") == pytest.approx(cost), view


def test_each_row_flags_what_its_cost_leaves_out(archive, history):
    report = archive.report(by="origin")
    flags = column(report, "origin", "unpriced_tokens", "lower_bound_sessions", "missing_usage_sessions")
    assert flags == [("claude-code", 0, 1, 0), ("claude-ai", 0, 0, 1), ("codex", 1020, 0, 0)]
    assert [row["cost_usd"] for row in report.rows[1:]] == [None, None]
    assert len(report.caveats) == 3
    assert archive.report(by="origin", limit=1).caveats == report.caveats


def test_tools_commands_servers_and_files_are_ranked(archive, history):
    commands = column(archive.report("commands"), "command", "calls", "failures", "failure_rate")
    assert commands == [("npm run build", 2, 2, 1), ("git push", 1, 0, 0), ("ls", 1, 0, None)]
    assert column(archive.report("mcp"), "server", "failures") == [("issue_desk", 1)]
    tools = archive.report("tools")
    assert (tools.rows[0]["tool"], tools.total["failure_rate"], tools.total["unknown_outcome"]) == ("Bash", 0.6, 1)
    assert column(archive.report("files"), "project", "file", "lines_added") == [("shop", "cart.py", 2)]
    assert column(archive.report("activity", by="weekday,hour"), "weekday", "hour", "prompts") == [
        ("Thu", 15, 1),
        ("Sun", 9, 2),
        ("Sun", 10, 1),
    ]


def test_every_filter_narrows_a_report(archive, history):
    shop, _, blog = history
    archive.tag(blog.id, "writing")
    archive.tag(blog.id, "fun")
    archive.star(blog.id)
    filters = {"origin": "codex", "project": "=BLOG", "since": "2026-04-02", "model": "grown", "tool": "exec_command"}
    for name, value in (filters | {"session": blog.id, "tag": "fun", "starred": True}).items():
        assert archive.report(**{name: value}).total["output_tokens"] == 20, name
        assert archive.report("tools", **{name: value}).total["calls"] == 1, name
    assert archive.report(until="2026-04-01").total["output_tokens"] == 40
    assert archive.report("activity", author="human", session=shop.id).total["message_count"] == 2
    assert archive.report(project="nowhere").rows == []
    by_tag = archive.report(by="tag", origin="codex")
    assert column(by_tag, "tag", "output_tokens") == [("fun", 20), ("writing", 20)]
    assert by_tag.total["output_tokens"] == 20


def test_days_follow_the_named_zone_across_daylight_saving(archive, home):
    # New York is five hours behind UTC until 8 March 2026, and four after.
    for start in (at(2026, 3, 8, 4, 30), at(2026, 3, 9, 3, 30), at(2026, 3, 9, 4, 30)):
        chat = Claude(start=start)
        chat.exchange("Late work")
        chat.save(home)
    configure(archive, "timezone = 'America/New_York'")
    archive.sync()
    days = [(date(2026, 3, day),) for day in (7, 8, 9)]
    assert column(archive.report(), "day") == rows(archive, "SELECT day FROM day_rollups ORDER BY day") == days
    assert column(archive.report(since="2026-03-08", until="2026-03-08"), "day", "requests") == [(*days[1], 1)]
    assert column(archive.report(by="day,model", limit=2), "day") == days[1:]
    assert column(archive.report(timezone="Asia/Kathmandu", by="hour"), "hour") == [(9,), (10,)]


def test_the_command_prints_a_table_json_csv_and_parquet(archive, history, tmp_path):
    table = threadkeep("report", "--by", "project").stdout.decode()
    assert "█" in table and "≥$0.0008" in table and "unknown" in table and "home-grown-7b" in table
    assert json.loads(threadkeep("report", "--json").stdout) == archive.report().model_dump(mode="json")
    printed = threadkeep("report", "--by", "project", "--csv")
    assert [row["project"] for row in csv.DictReader(io.StringIO(printed.stdout.decode()))] == ["shop", "'=blog", ""]
    assert b"no known price" in printed.stderr
    threadkeep("report", "--parquet", tmp_path / "days.parquet")
    assert pq.read_table(tmp_path / "days.parquet").to_pylist() == archive.report().rows


def test_a_table_fits_a_narrow_terminal(archive, history):
    archive.rename(history[0].id, "買い物かご" * 20)
    table = threadkeep("report", "sessions", COLUMNS="80").stdout.decode().partition("\n\n")[0]
    assert "かご" in table and "█" in table and max(map(cell_len, table.splitlines())) <= 80


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("bills", {}, "no report named"),
        ("cost", {"by": "file"}, "can be grouped by"),
        ("cost", {"by": "day; DROP"}, "can be grouped by"),
        ("cost", {"timezone": "Mars/Olympus"}, "not the name of a time zone"),
        ("cost", {"timezone": "../../x"}, "not the name of a time zone"),
        ("cost", {"limit": 0}, "at least 1"),
    ],
)
def test_a_wrong_request_says_what_is_wrong(archive, name, options, message):
    with pytest.raises(ThreadkeepError, match=message):
        archive.report(name, **options)


def test_a_mark_has_the_cost_of_its_subagents_once_but_not_of_forks(archive, home):
    chat = Claude()
    chat.exchange("Ship the cart")
    helper, fork = chat.subagent("a1"), chat.fork()
    helper.exchange("Look around")
    fork.exchange("Another way")
    for transcript in (chat, helper, fork):
        transcript.save(home)
    archive.sync()
    archive.star(chat.id)
    archive.collect("picked", chat.id)
    archive.tag(chat.id, "one", "both")
    archive.tag(one(archive, "SELECT session_id FROM sessions WHERE relation = 'subagent'"), "both")
    profile = archive.profile(chat.id)
    assert profile.cost_usd < profile.inclusive_cost_usd < archive.report().total["cost_usd"]
    for mark in ({"tag": "one"}, {"tag": "both"}, {"starred": True}, {"collection": "picked"}):
        assert archive.report(**mark).total["cost_usd"] == profile.inclusive_cost_usd, mark
    by_tag = dict(column(archive.report(by="tag"), "tag", "cost_usd"))
    assert by_tag["one"] == by_tag["both"] == profile.inclusive_cost_usd
    assert dict(rows(archive, "SELECT tag, cost_usd FROM tag_rollups")) == {tag: by_tag[tag] for tag in ("one", "both")}


def test_reports_asked_for_together_equal_those_asked_for_alone(archive, history):
    requests = [("cost", "day,model", None), ("tools", None, 1), ("activity", ["hour"], None)]
    alone = [archive.report(name, by=by, limit=limit, project="shop") for name, by, limit in requests]
    assert archive.reports(requests, project="shop") == alone and all(report.rows for report in alone)
