"""What is kept of calls, requests and rate limits, beyond their text."""

import json
from datetime import datetime

import pytest
from builders import Claude, Codex
from helpers import one, rows

from threadkeep import Archive

RESETS = 1772373600  # 2026-03-01 14:00


def reading(thread, five_hours, *, spend=True):
    record = thread.spend() if spend else thread.add("event_msg", type="token_count", info=None)
    primary = {"used_percent": five_hours, "window_minutes": 300, "resets_at": RESETS}
    record["payload"]["rate_limits"] = {"limit_id": "codex", "plan_type": "pro", "primary": primary, "secondary": None}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    home = tmp_path_factory.mktemp("details")
    chat = Claude()
    chat.user("Go")
    chat.result(chat.call("Bash", {"command": 'echo "é\x02"\nls', "timeout": 5}, effort="xhigh"), "żółw")
    chat.call("Write", {"file_path": "/a/b.py", "content": "import os\n" * 99, "lines": list(range(99))})
    chat.save(home)

    thread = Codex()
    thread.ask("Go")
    thread.records[-3]["payload"]["effort"] = "low"
    thread.say("assistant", "Going")
    reading(thread, 1)
    reading(thread, 1, spend=False)
    header = "Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\n"
    call = thread.run("make", header + "x" * 5000)["payload"]["call_id"]
    thread.add("event_msg", type="exec_command_end", call_id=call, exit_code=2, aggregated_output="x" * 5000)
    fork = thread.fork()
    fork.ask("More")
    fork.say("assistant", "More it is")
    reading(fork, 2)
    flat = {"primary_used_percent": 3, "primary_window_minutes": 299, "primary_to_secondary_ratio_percent": 9}
    fork.add("event_msg", type="token_count", rate_limits=flat)
    fork.add("event_msg", type="token_count", rate_limits={"secondary": {"used_percent": 4, "resets_in_seconds": 60}})
    fork.save(home)
    thread.save(home)
    with Archive(home / "archive") as archive:
        archive.sync(home / ".claude", home / ".codex")
        yield archive


def test_input_has_the_whole_command_and_path_and_cuts_what_is_long(stored):
    inputs = dict(rows(stored, "SELECT tool_name, input::VARCHAR FROM tool_calls"))
    assert json.loads(inputs["Bash"]) == {"command": 'echo "é\x02"\nls', "timeout": 5}
    assert json.loads(inputs["Write"]) == {
        "file_path": "/a/b.py",
        "content": "import os\nimport…",
        "lines": [*range(5), "…"],
    }


def test_output_is_measured_in_bytes_even_where_a_late_excerpt_gives_the_outcome(stored):
    sizes = rows(stored, "SELECT exit_code, output_bytes FROM tool_calls ORDER BY tool_name")
    assert sizes == [(None, 7), (None, None), (2, 5063)]


def test_requests_have_their_effort(stored):
    assert one(stored, "SELECT list(effort ORDER BY effort) FROM usage WHERE effort NOTNULL") == ["low", "xhigh"]


def test_each_reading_counts_once_with_its_first_time_in_every_shape(stored):
    found = rows(
        stored,
        "SELECT used_percent, window_minutes, hour(occurred_at), resets_at FROM rate_limits ORDER BY occurred_at",
    )
    two = datetime(2026, 3, 1, 14)
    assert found[:4] == [(1, 300, 9, two), (1, 300, 9, two), (2, 300, 10, two), (3, 299, 10, None)]
    assert one(stored, "SELECT epoch(resets_at - occurred_at) FROM rate_limits WHERE used_percent = 4") == 60
