from datetime import date, timedelta
from unittest.mock import Mock, create_autospec

import pytest
from builders import Claude, chatgpt, put, zipped
from helpers import configure
from hypothesis import given
from hypothesis import strategies as st

from threadkeep.app.web import charts
from threadkeep.app.web.turns import with_citations
from threadkeep.archive.transcripts.reader import Reader


def test_pages_cover_the_main_path_and_each_branch_hangs_where_it_forked(archive, home):
    made = Claude()
    made.exchange("Abandoned start")
    made.last = None
    fork = made.exchange("First", "Fork here")
    made.exchange("Rewound", "Rewound answer")
    made.last = fork["uuid"]
    made.exchange("Second")
    archive.sync(made.save(home))
    whole = archive.transcript(made.id).messages
    pages = [archive.page(made.id, offset=offset, limit=2) for offset in range(0, len(whole), 2)]
    assert [message for page in pages for message in page.messages] == whole
    assert archive.page(made.id, offset=-1).messages == whole[-1:]
    branches = [branch for page in pages for branch in page.branches]
    sides = [[m.text for m in archive.page(made.id, branch=branch.branch_id).messages] for branch in branches]
    assert sides[-1] == ["Rewound", "Rewound answer"]
    assert branches[-1].after == next(m.message_id for m in whole if m.text == "Fork here")
    assert len(whole) + sum(map(len, sides)) == 8
    assert [prompt.text for prompt in archive.prompts(made.id)] == [m.text for m in whole if m.author == "human"]


def test_a_call_finds_its_result_beyond_the_page(archive, home):
    made = Claude()
    made.user("Go")
    made.bash("make", "It broke", failed=True)
    archive.sync(made.save(home))
    asking = archive.page(made.id, limit=2).messages[-1]
    (call,) = asking.blocks
    assert call.is_error and archive.message(asking.message_id).results[call.call_id].text == "It broke"


@given(st.lists(st.tuples(st.none() | st.integers(0, 5000), st.integers(0, 9), st.floats(0.0001, 5000)), min_size=1))
def test_a_chart_accounts_for_every_dollar_and_fits_its_frame(spent):
    rows = [
        {"day": None if n is None else date(2020, 1, 1) + timedelta(n), "model": f"m{model}", "cost_usd": usd}
        for n, model, usd in [*spent, (0, 0, 1.0)]
    ]
    chart = charts.cost_columns(rows, "model")
    total = sum(row["cost_usd"] for row in rows)
    top = float(chart.ticks[-1].label.strip("$").replace(",", ""))
    segments = [segment for column in chart.columns for segment in column.segments]
    drawn = sum(segment.height for segment in segments) * top / 100
    assert drawn + chart.left_out == pytest.approx(total, abs=top * len(segments) / 10_000)
    assert sum(series.cost for series in chart.series) == pytest.approx(total)
    assert all(segment.top >= 0 for segment in segments)
    assert len(chart.columns) <= charts.MOST_COLUMNS


def test_the_first_figures_take_one_report(archive, home, client, monkeypatch):
    made = Claude()
    made.exchange("Hello")
    archive.sync(made.save(home))
    reports = Mock(wraps=archive.reports)
    monkeypatch.setattr(archive, "reports", reports)
    assert 'class="totals"' in client.get("/parts/dashboard").text
    assert [len(call.args[0]) for call in reports.call_args_list] == [1]


def test_a_figure_leads_to_its_own_cases_and_not_to_those_of_a_similar_name(archive, home, client):
    for tool, model in (("Bash", "claude-opus-4"), ("bash", "claude-opus-4-6")):
        made = Claude()
        made.model = model
        made.user(f"Work with {tool}")
        made.result(made.call(tool, {"command": "make"}), "It broke", failed=True)
        made.save(home)
    archive.sync()
    assert 'href="/dashboard?show=sessions&amp;of=claude-opus-4"' in client.get("/parts/dashboard").text
    for query, heading in (("failures&of=Bash", "1 failed call<"), ("sessions&of=claude-opus-4", "in 1 session<")):
        html = client.get(f"/parts/dashboard?show={query}").text
        assert heading in html and "Work with Bash" in html and "Work with bash" not in html


def test_the_outline_reads_no_answer_between_its_landmarks(archive, home, monkeypatch):
    made = Claude()
    for prompt in ("First", "Second"):
        made.user(prompt)
        for number in range(20):
            made.bash("make", "Output", failed=number == 7)
    archive.sync(made.save(home))
    read = create_autospec(Reader.messages, side_effect=Reader.messages)
    monkeypatch.setattr(Reader, "messages", read)
    found = [(turn.prompt, turn.offset, [call.offset for call in turn.failures]) for turn in archive.landmarks(made.id)]
    assert found == [("First", 0, [15]), ("Second", 41, [56])]
    assert sum(len(call.args[1]) for call in read.call_args_list) == 4


def test_times_are_shown_in_the_archives_zone(archive, home, client):
    made = Claude()
    made.exchange("Hello")
    archive.sync(made.save(home))
    configure(archive, "timezone = 'Pacific/Honolulu'")
    assert "28 Feb" in client.get("/parts/list", params={"until": "2026-02-28"}).text


def test_a_slim_export_has_its_citations_in_order_and_a_plot_has_its_bytes(archive, home):
    cited = "One.\ue200cite\ue202turn0a\ue201 Two.\ue200cite\ue202turn0b\ue201"
    references = [{"url": "https://a.example"}, {"url": "javascript:x"}, {"type": "sources_footnote"}]
    image = {"message_type": "image", "image_url": "file-service://file-a1b2c3d4e5"}
    output = {"content_type": "execution_output", "text": "<<ImageDisplayed>>"}
    chat = chatgpt(
        ("a", "root", "assistant", cited, {"metadata": {"content_references": references}}),
        ("b", "a", "tool", output, {"metadata": {"aggregate_result": {"messages": [image]}}}),
        ("c", "b", "tool", output),
    )
    archive.sync(put(home / "export.zip", zipped({"conversations.json": [chat], "file-a1b2c3d4e5-p.png": b"pixels"})))
    answer, plotted, lost = archive.transcript(chat["id"]).messages
    assert answer.text == "One. Two."
    assert with_citations(answer, 0) == 'One. [a.example](https://a.example "citation") Two.'
    assert archive.attachment(plotted.blocks[-1].attachment_id).data == b"pixels"
    assert (lost.blocks[-1].name, lost.blocks[-1].attachment_id) == ("Plot", None)
