import re
from pathlib import Path

import pytest
from reference import DOCS, PAGES

from threadkeep.app.cli.group import COMMANDS

PROJECT = Path(__file__).parents[2]
README = PROJECT / "README.md"
MANUAL = sorted(DOCS.glob("*.md"))


@pytest.mark.parametrize("name", PAGES)
def test_a_generated_page_is_current(name):
    assert (DOCS / name).read_text("utf-8") == PAGES[name](), "Run tests/reference.py."


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, *MANUAL], ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_exist(page):
    text = page.read_text("utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert set(re.findall(r"(?:^|`|\$ )threadkeep ([a-z]+)", text, re.M)) <= COMMANDS.keys()


def test_the_readme_lists_every_page():
    readme = README.read_text("utf-8")
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in readme] == []
