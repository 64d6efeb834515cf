"""The log of --verbose, and tables on a terminal and in a pipe."""

import os
import subprocess
import sys

import pytest
from builders import Claude
from helpers import threadkeep
from rich.cells import cell_len
from rich.text import Text

from threadkeep.app.cli.common import print_table

MARKUP = "[bold]x[/bold] [/] :smile:"
LOG_A_PATH = """
import logging, os
from threadkeep.app.cli.group import cli
cli(["--verbose", "status", "--verbose"], standalone_mode=False)
logging.getLogger("threadkeep.archive").debug("Read %s", "a\\x1b]0;owned\\x07\\nforged")
print("workers get", os.environ["THREADKEEP_VERBOSE"])
"""


@pytest.fixture
def session(archive, home):
    chat = Claude()
    chat.exchange(f"{MARKUP} pass --verbose to it")
    chat.save(home)
    archive.sync()
    return chat


@pytest.mark.parametrize("words", [("--verbose", "tag"), ("tag", "--verbose"), ("query", "list", "--verbose")])
def test_verbose_logs_to_standard_error_wherever_it_stands(session, words):
    done = threadkeep(*words, "--json")
    assert b" DEBUG threadkeep" in done.stderr
    assert done.stdout.strip() == b"[]"


def test_the_log_is_off_unless_the_option_or_the_variable_asks(session):
    assert threadkeep("tag").stderr == b""
    assert b" DEBUG threadkeep" in threadkeep("tag", THREADKEEP_VERBOSE="1").stderr


def test_a_logged_path_is_written_once_and_cannot_drive_the_terminal():
    done = subprocess.run([sys.executable, "-c", LOG_A_PATH], capture_output=True, check=True)
    assert done.stderr.count(b"Read a") == 1
    assert b"\x1b" not in done.stderr and b"\x07" not in done.stderr
    assert b"\nforged" not in done.stderr
    assert b"workers get 1" in done.stdout


def test_the_word_verbose_can_be_searched_for_after_two_dashes(session):
    done = threadkeep("search", "--", "--verbose")
    assert b"pass --verbose to it" in done.stdout
    assert done.stderr == b""


def test_the_tree_shows_markup_as_it_was_typed_and_has_no_colour_in_a_pipe(session):
    shown = threadkeep("tree", session.id, FORCE_COLOR="1", COLUMNS="20").stdout.decode()
    assert MARKUP in shown and "\x1b" not in shown


def test_a_pipe_gets_each_row_on_one_line(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    print_table(("name", "n", "note"), [("かご", 5, MARKUP), ("basket", 120, None)])
    assert capsys.readouterr().out.splitlines() == [
        "name      n  note",
        f"かご      5  {MARKUP}",
        "basket  120",
    ]


def on_terminal(capsys, monkeypatch, width, headings, rows):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(width))
    print_table(headings, rows)
    return Text.from_ansi(capsys.readouterr().out.replace(os.linesep, "\n")).plain


def test_a_terminal_gets_a_table_that_fits_and_loses_nothing(capsys, monkeypatch):
    shown = on_terminal(capsys, monkeypatch, 50, ("id", "[red]"), [("0123456789", MARKUP), ("1", "z" * 75)])
    assert max(map(cell_len, shown.splitlines())) <= 50
    assert "0123456789" in shown and MARKUP in shown and "[red]" in shown
    assert shown.count("z") == 75


def test_more_columns_than_a_terminal_has_room_for_are_all_shown(capsys, monkeypatch):
    values = [f"value{number}" for number in range(40)]
    shown = on_terminal(capsys, monkeypatch, 50, ["c"] * 40, [values])
    assert shown.split()[40:] == values
