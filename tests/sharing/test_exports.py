import json
import sys
from html.parser import HTMLParser

import pyarrow.parquet as pq
import pytest
from builders import Claude, text
from helpers import threadkeep
from hypothesis import given
from hypothesis import strategies as st
from invented_keys import KEYS, leaks, shown
from markdown_it import MarkdownIt

from threadkeep import ThreadkeepError
from threadkeep.archive.export import as_markdown, selection

FORMATS = ("markdown", "html", "jsonl")
EVERYTHING = {"thinking": True, "tools": True, "injected": True, "branches": True}
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
HOSTILE = "</title></pre><script>alert(1)</script> <img src=x onerror=a()> "
HOSTILE += "![a](https://evil.test/a) [b](javascript:a())\n```\n\x1b]0;x\x07"


def saved(archive, home, *sessions):
    for session in sessions:
        session.save(home)
    archive.sync()


def tags_in(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@pytest.fixture
def work(archive, home):
    session = Claude()
    session.user("Fix the **cart**")
    session.assistant({"type": "thinking", "thinking": "Pondering"})
    session.bash("pytest -q", "1 failed", failed=True)
    session.user("Harness words", isMeta=True)
    session.assistant("Use `List<int>`:\n\n```java\nList<int> a;\n```")
    saved(archive, home, session)
    return session


def test_markdown_is_the_conversation_as_written(archive, work):
    assert "".join(archive.export(work.id)) == (
        f"# Fix the \\*\\*cart\\*\\*\n\n"
        f"claude-code · shop · main · 2026-03-01 · {archive.session(work.id).session_id}\n\n"
        "*Left out of this export: 1 tool call with its output, 1 thinking block, 1 piece of harness text.*\n\n"
        "## You\n\n*2026-03-01 09:00 UTC*\n\nFix the **cart**\n\n"
        f"## Assistant\n\n*2026-03-01 09:00 UTC · {work.model}*\n\nUse `List<int>`:\n\n```java\nList<int> a;\n```\n"
    )


@pytest.mark.parametrize("form", FORMATS)
def test_thinking_tools_and_injected_text_come_only_on_request(archive, work, form):
    marks = {"thinking": "Pondering", "tools": "1 failed", "injected": "Harness words"}
    for choice in (None, *marks):
        document = "".join(archive.export(work.id, format=form, **({choice: True} if choice else {})))
        assert [name for name, mark in marks.items() if mark in document] == [choice] * bool(choice)


def test_a_long_session_is_exported_whole(archive, work, monkeypatch):
    whole = "".join(archive.export(work.id, format="jsonl", **EVERYTHING))
    monkeypatch.setattr(selection, "WINDOW", 2)
    assert "".join(archive.export(work.id, format="jsonl", **EVERYTHING)) == whole
    assert [json.loads(line)["type"] for line in whole.splitlines()] == ["session"] + ["message"] * 6


@pytest.fixture
def leaky(archive, home):
    session = Claude()
    session.user(f"{'pad ' * 14}{shown('anthropic')} {shown('openai')}")
    for name in KEYS:
        session.assistant({"type": "thinking", "thinking": shown(name)})
        session.bash(f"{'x' * 170} {shown(name)}", shown(name))
        session.assistant(f"It is {shown(name)}.")
    saved(archive, home, session)
    return session


@pytest.mark.parametrize("form", FORMATS)
def test_secrets_are_masked_unless_that_is_turned_off(archive, leaky, tmp_path, form):
    archive.rename(leaky.id, shown("github"))
    (file,) = archive.export_files(leaky.id, tmp_path / "out", format=form, **EVERYTHING)
    assert not leaks(file.read_text("utf-8")) and KEYS["github"][0][4:14].lower() not in file.name
    assert leaks("".join(archive.export(leaky.id, format=form, mask=False))) == list(KEYS)


def test_parquet_is_masked_too_and_says_so(archive, leaky, tmp_path):
    assert b"secrets masked" in threadkeep("export", "--parquet", tmp_path / "safe").stderr
    plain = {file.name: pq.read_table(file) for file in archive.export_tables(tmp_path / "plain", mask=False)}
    safe = {file.name: pq.read_table(file) for file in (tmp_path / "safe").iterdir()}
    assert {n: (t.schema.types, len(t)) for n, t in safe.items()} == {
        n: (t.schema.types, len(t)) for n, t in plain.items()
    }
    assert not leaks(str([table.to_pylist() for table in safe.values()]))
    assert leaks(str(plain["messages.parquet"].to_pylist())) == list(KEYS)


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_hostile_text_stays_text(archive, home, form):
    session = Claude()
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    session.user([text(HOSTILE), picture])
    session.result(session.call(HOSTILE, {HOSTILE: HOSTILE}), HOSTILE)
    session.exchange("Last")
    saved(archive, home, session)
    document = "".join(archive.export(session.id, format=form, **EVERYTHING))
    tags = tags_in(document if form == "html" else MarkdownIt().render(document))
    assert "\x1b" not in document and [tag for tag, _ in tags].count("h2") == 4
    assert not [
        tag for tag, given in tags if tag == "script" or "onerror" in given or "script" in given.get("href", "")
    ]
    assert [given["src"] for _, given in tags if "src" in given] == [f"data:image/png;base64,{PIXEL}"] * (
        form == "html"
    )


PARTS = [
    "<b>",
    "`",
    "``",
    "```",
    "~~~",
    "\n",
    "\n\n",
    "\\",
    "![a](u)",
    "![a]",
    "[a]: u",
    "> ",
    "- ",
    "    ",
    "<!--",
    "|",
]


@given(st.lists(st.sampled_from(PARTS), max_size=10).map("".join))
def test_no_prose_brings_in_html_or_swallows_what_follows(prose):
    html = MarkdownIt().render(f"{as_markdown._prose(prose)}\n\n## Next")
    assert html.endswith("<h2>Next</h2>\n") and not {"b", "img"} & {tag for tag, _ in tags_in(html)}


def test_a_search_s_sessions_go_to_a_folder_or_one_file(archive, home, work, tmp_path):
    others = [Claude(), Claude()]
    others[0].exchange("../../CON: cart?")
    others[1].exchange("Something else")
    saved(archive, home, *others)
    threadkeep("export", "--search", "cart", "-o", tmp_path / "found")
    files = sorted((tmp_path / "found").iterdir())
    assert [file.name[:-14] for file in files] == ["2026-03-01-con-cart", "2026-03-01-fix-the-cart"]
    assert sys.platform == "win32" or files[0].stat().st_mode & 0o077 == 0
    threadkeep("export", "--project", "shop", "-o", tmp_path / "all.html")
    assert (tmp_path / "all.html").read_text("utf-8").count("<article") == 3
    assert threadkeep("export", work.id).stdout == files[1].read_bytes()
    threadkeep("export", status=2)


def test_a_wrong_request_writes_nothing(archive, work, tmp_path):
    for sessions, to, form in (
        ([work.id, "nope"], tmp_path / "out", None),
        (work.id, tmp_path / "out.pdf", None),
        (work.id, tmp_path / "out.md", "html"),
        (work.id, archive.root / "out.md", None),
    ):
        with pytest.raises(ThreadkeepError):
            archive.export_files(sessions, to, format=form)
        assert not to.exists()
