from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadkeep.archive.transcripts import markup

PIECES = [
    "<script>",
    "<img src=x onerror=y>",
    "[a](",
    "![a](",
    "javascript:x",
    "https://a.example/",
    "//a.example",
    "/api",
    ")",
    '"',
    "'",
    " onclick=x ",
    "```",
    "html",
    "diff",
    "\n",
    "\n\n",
    "|a|\n|-:|\n",
    "<",
    ">",
    "*",
    "\\(",
    "\\)",
    "\u202e",
    "\0",
    "\ud800",
    "&#106;",
]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_text_becomes_something_that_acts_or_loads(text):
    arguments = {text: text, "old_string": text, "new_string": "", "content": text, "list": [text]}
    for html in (markup.markdown(text), markup.code(text, "html"), markup.tool_input(arguments, text)):
        assert "\u202e" not in html and html.encode() is not None
        for tag, attributes in Parsed(html).tags:
            assert tag not in ("script", "img") and attributes.keys() <= {"class", "href", "title", "rel"}
            assert attributes.get("href", "https://").startswith("https://")


def test_markdown_keeps_typed_html_and_formulas_as_they_were():
    text = r"Use <div> and \(a_1 * b_2 * \{c\}\)"
    assert Parsed(markup.markdown(text)).text.strip() == text


def test_a_diff_marks_only_the_lines_that_changed():
    html = markup.tool_input({"edits": [{"old_string": "a\nb\nc", "new_string": "a\nB\nc"}]})
    assert "<del>-b\n</del><ins>+B\n</ins>" in html and html.count("<ins>") == 1


@pytest.mark.parametrize("language", sorted(set(markup._LEXERS.values())))
def test_highlighting_changes_no_character(language):
    source = '\n\tif (a < "b" && c) { /* d */ return 1; } # é <x y="z">\n\n'
    assert Parsed(markup.code(source, f"src/file.{language}")).text == source


@pytest.mark.parametrize(
    "text",
    ["*a* " * 30_000, f"[a]: https://a.example/{'x' * 40_000}\n\n" + "[a] " * 200],
    ids=["long", "one link used over and over"],
)
def test_text_past_a_limit_comes_back_whole_but_plain(text):
    shown = Parsed(markup.markdown(text))
    assert shown.text == text and len(shown.tags) == 1


def test_text_that_takes_too_long_comes_back_plain(monkeypatch):
    monkeypatch.setattr(markup, "_CPU_SECONDS", -1)
    assert markup.markdown("**a**") == markup.plain("**a**") and markup.code("if a", "py") == markup.plain("if a")
    assert "<del>-a\n-b\n</del>" in markup.tool_input({"old_string": "a\nb", "new_string": "a\nc"})
