"""Time awkward shapes of history, each at two sizes. Time and memory should grow no faster than the bytes."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from corpus import Author, ClaudeSession
from measuring import print_heading, print_row, threadkeep


def exchange(session: ClaudeSession) -> None:
    session.add("user", message={"role": "user", "content": session.a.prose(140)})
    session.reply([{"type": "text", "text": session.a.prose(600)}], "end_turn")


def tiny_files(author: Author, home: Path, count: int) -> ClaudeSession:
    for _ in range(count):
        author.begin()
        exchange(session := ClaudeSession(author, "tiny"))
        session.flush(home)
    return session


def fork_chain(author: Author, home: Path, count: int) -> ClaudeSession:
    session = ClaudeSession(author, "forks")
    for _ in range(count):
        for _ in range(3):
            exchange(session)
        parent, session = session, session.fork()
        parent.flush(home)
    session.flush(home)
    return session


def long_session(author: Author, home: Path, megabytes: int) -> ClaudeSession:
    session, size = ClaudeSession(author, "long"), 0
    while size < megabytes * 1e6:
        session.turn()
        size += session.flush(home)
    return session


SHAPES: dict[str, tuple[Callable[[Author, Path, int], ClaudeSession], tuple[int, int]]] = {
    "{:,} tiny files": (tiny_files, (1500, 15_000)),
    "A chain of {} forks": (fork_chain, (63, 200)),
    "One session of {} MB": (long_session, (60, 600)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--only", default="", help="a word of the shape's name")
    options = parser.parse_args()
    print_heading("Shape", "Size", "First `sync`", "Largest process", "Nothing new", "A turn appended", "`show` 50")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch) / "home"
        ours = threadkeep(home, Path(scratch) / "archive")
        for name, (build, sizes) in SHAPES.items():
            for size in sizes if options.only in name else ():
                shutil.rmtree(home, ignore_errors=True)
                session = build(Author(options.seed), home, size)
                megabytes = sum(path.stat().st_size for path in home.rglob("*.jsonl")) / 1e6
                ours.reset()
                first, idle = ours.measure("sync"), ours.seconds("sync", repeat=3)
                exchange(session)
                session.flush(home)
                times = (idle, ours.seconds("sync"), ours.seconds("show", session.id, "--limit", 50))
                figures = (f"{megabytes:.0f} MB", f"{first.seconds:.1f} s", f"{first.largest_mb:.0f} MB")
                print_row(name.format(size), *figures, *(f"{seconds:.2f} s" for seconds in times))


if __name__ == "__main__":
    main()
