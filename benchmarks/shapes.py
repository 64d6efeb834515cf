"""Time awkward shapes of history, each at two sizes. Time and memory should grow no faster than the bytes."""

import argparse
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from corpus_author import Author
from corpus_claude import ClaudeSession
from measuring import print_heading, print_row, threadkeep


def exchange(session: ClaudeSession) -> None:
    session.add("user", message={"role": "user", "content": session.author.prose(140)})
    session.reply([{"type": "text", "text": session.author.prose(600)}], "end_turn")


def tiny_files(author: Author, home: Path, count: int) -> ClaudeSession:
    for _ in range(count):
        author.begin()
        session = ClaudeSession(author, "tiny")
        exchange(session)
        session.flush(home)
    return session


def fork_chain(author: Author, home: Path, count: int) -> ClaudeSession:
    session = ClaudeSession(author, "forks")
    for _ in range(count):
        for _ in range(3):
            exchange(session)
        parent = session
        session = parent.fork()
        parent.flush(home)
    session.flush(home)
    return session


def long_session(author: Author, home: Path, megabytes: int) -> ClaudeSession:
    session = ClaudeSession(author, "long")
    size = 0
    while size < megabytes * 1e6:
        session.turn()
        size += session.flush(home)
    return session


class Shape(NamedTuple):
    name: str  # With a place for the size.
    write: Callable[[Author, Path, int], ClaudeSession]  # Returns the session that it wrote last.
    sizes: tuple[int, int]


SHAPES = (
    Shape("{:,} tiny files", tiny_files, (1500, 15_000)),
    Shape("A chain of {} forks", fork_chain, (63, 200)),
    Shape("One session of {} MB", long_session, (60, 600)),
)


def measure(shape: Shape, size: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "home")
        ours = threadkeep(home, Path(scratch, "archive"))
        session = shape.write(Author(seed), home, size)
        megabytes = sum(path.stat().st_size for path in home.rglob("*.jsonl")) / 1e6
        ours.reset()
        first = ours.measure("sync")
        idle_seconds = ours.seconds("sync", repeat=3)
        exchange(session)
        session.flush(home)
        append_seconds = ours.seconds("sync")
        show_seconds = ours.seconds("show", session.id, "--limit", 50)
    print_row(
        shape.name.format(size),
        f"{megabytes:.0f} MB",
        f"{first.seconds:.1f} s",
        f"{first.largest_mb:.0f} MB",
        f"{idle_seconds:.2f} s",
        f"{append_seconds:.2f} s",
        f"{show_seconds:.2f} s",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--only", default="", help="a word of the shape's name")
    parser.add_argument("--scale", type=float, default=1, help="multiply every size by this")
    options = parser.parse_args()
    print_heading(
        "Shape",
        "Size",
        "First `sync`",
        "Largest process",
        "Nothing new",
        "A turn appended",
        "`show` 50",
    )
    for shape in SHAPES:
        if options.only in shape.name:
            for size in shape.sizes:
                measure(shape, math.ceil(size * options.scale), options.seed)


if __name__ == "__main__":
    main()
