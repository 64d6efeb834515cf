import pytest
from builders import Claude


@pytest.fixture
def chats(home, archive):
    """Two sessions, ingested. The first fixes a bug in Python, so that two tags are suggested for it."""
    first, second = Claude(), Claude("/home/dev/blog")
    first.user("Fix the checkout bug")
    first.result(first.call("Write", {"file_path": "/home/dev/shop/cart.py", "content": "x"}), "ok")
    for _ in range(4):
        first.bash("pytest -q", "1 failed, walrus")
    first.assistant("The rounding was wrong.")
    second.exchange("Draft a post on rounding", "Here is a draft.")
    first.save(home), second.save(home)
    archive.sync()
    return first, second
