from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadkeep.archive.transcripts import formulas, highlighting, markup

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
    "$",
    "$$",
    "\\text{",
    "}",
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
            assert tag not in ("script", "img")
            assert attributes.keys() <= {"class", "href", "title", "rel", *formulas.ATTRIBUTES}
            assert attributes.get("href", "https://").startswith("https://")


def tags_of(text):
    return [tag for tag, _ in Parsed(markup.markdown(text)).tags]


def test_typed_html_and_a_formula_that_cannot_be_typeset_stay_as_they_were():
    text = r"Use <div> and \(a_1 * \nosuch * \{c\}\)"
    assert Parsed(markup.markdown(text)).text.strip() == text


@pytest.mark.parametrize(
    ("text", "typeset"),
    [
        (r"$\{x_i\}$", "{xi}"),
        (r"\(a * b * c\)", "a*b*c"),
        ("$$\ny\n- 3x\n=\n2\n$$", "y−3x=2"),
        ("So $$y\n- 3x\n=\n2$$", "So y−3x=2"),
        ("\\[\ny\n\n+ 1\n\\]", "y+1"),
        ("> $$\n> y\n> - 1\n> $$", "y−1"),
        (r"$$a \\ b \tag{1}$$", "ab(1)"),
        (r"$\text{<em>5\%</em>}$", "<em>5%</em>"),
        ("It costs $5, so $2n$ cost $10n.", "It costs $5, so 2n cost $10n."),
    ],
)
def test_formulas_are_typeset_whatever_markdown_would_make_of_them(text, typeset):
    assert Parsed(markup.markdown(text)).text.strip() == typeset
    assert tags_of(text).count("math") == 1 and not {"li", "h1", "em"} & set(tags_of(text))


def test_a_formula_inside_a_list_keeps_the_list_and_its_alignment():
    text = "1. First\n   $$\n   \\begin{aligned} a &= b \\\\\n   - c &= d \\end{aligned}\n   $$\n2. Second"
    assert tags_of(text).count("li") == 2
    assert ("mtd", {"columnalign": "right"}) in Parsed(markup.markdown(text)).tags


@pytest.mark.parametrize(
    "text",
    [
        "From $5 to $10, or $5-$10",
        "$5 in the US, 7$ elsewhere",
        "Set $HOME/$USER and ${a}${b}",
        "`$a$` and `$$`\n\n```\n$$\nx\n$$\n```",
        "The pid is $$\n\n- and $$ again",
        r"An array\[0\]",
        "$$" + "{a" * 1000 + "}" * 1000 + "$$",
        r"$\def\a{\a\a}\a$",
    ],
    ids=range(8),
)
def test_prices_shell_variables_and_endless_nesting_are_not_typeset(text):
    assert "math" not in tags_of(text)


@pytest.mark.parametrize("words", [["bash", "-lc", "apply_patch <<'EOF'\n{}\nEOF\n"], ["apply_patch", "{}"]])
def test_a_patch_sent_through_the_shell_is_a_diff(words):
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-it's old\n+new\n*** End Patch"
    html = markup.tool_input({"command": [word.format(patch) for word in words]})
    assert "<del>-it&#x27;s old\n</del><ins>+new\n</ins>" in html and "\\n" not in html


@pytest.mark.parametrize(
    ("row", "cells"),
    [("| $P(A|B)$ | last |", "P(A|B) last"), ("`a || b` | last", "a || b last"), ("| $$ | $$$ |", "$$ $$$")],
)
def test_a_bar_in_a_formula_or_in_code_cuts_no_table_row_short(row, cells):
    html = markup.markdown(f"| x | y |\n|---|--:|\n{row}\n\n`|`")
    assert " ".join(Parsed(html).text.split()) == f"x y {cells} |" and html.count("<td") == 2


def test_search_and_replace_blocks_are_a_diff_unless_one_is_broken():
    block = "<<<<<<< SEARCH\na\nb\n=======\na\nB\n>>>>>>> REPLACE\n"
    html = markup.tool_input({"diff": block})
    assert "<del>-b\n</del><ins>+B\n</ins>" in html and "SEARCH" not in html
    assert "cut off" in markup.tool_input({"diff": f"{block}<<<<<<< SEARCH\ncut off"})
    assert "<ins>+Use SEARCH blocks" in markup.tool_input({"diff": block.replace("B", "Use SEARCH blocks")})


def test_a_list_of_things_to_do_is_a_checklist():
    todos = [{"content": "Read", "status": "completed"}, {"content": "Write", "status": "pending"}]
    assert Parsed(markup.tool_input({"todos": todos})).text == "todos☑ Read\n☐ Write"


def test_a_command_that_came_as_a_list_reads_as_it_would_be_typed():
    assert Parsed(markup.tool_input({"command": ["rg", "a b"]})).text == "commandrg 'a b'"


def test_a_diff_marks_only_the_lines_that_changed():
    html = markup.tool_input({"edits": [{"old_string": "a\nb\nc", "new_string": "a\nB\nc"}]})
    assert "<del>-b\n</del><ins>+B\n</ins>" in html and html.count("<ins>") == 1


@pytest.mark.parametrize("language", sorted(set(highlighting._LEXERS.values())))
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
    monkeypatch.setattr(highlighting, "_CPU_SECONDS", -1)
    assert markup.markdown("**a**") == markup.plain("**a**") and markup.code("if a", "py") == markup.plain("if a")
    assert "<del>-a\n-b\n</del>" in markup.tool_input({"old_string": "a\nb", "new_string": "a\nc"})
