"""Time a small change in a small and in a ten times larger setting: python benchmarks/growth.py [SMALL LARGE]

SMALL and LARGE are home folders, such as one and what multiply.py makes of it. Without them, both are generated.
"""

import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from corpus_author import Author
from corpus_claude import ClaudeSession
from measuring import Tool, corpus, print_heading, print_row, threadkeep

Trial = Callable[[], float]  # It does the work once, and returns the seconds.
REPEAT = 9
SESSION_BYTES = 20_000_000
HISTORY_MB = 100
_SMALL_SESSIONS = f"""
SELECT session_id FROM sessions WHERE message_count >= 5 AND session_id = logical_session_id
ORDER BY message_count, session_id LIMIT {REPEAT}"""


def growing_session(folder: Path, size: int) -> dict[str, Trial]:
    tool = threadkeep(folder / "home", folder / "archive")
    session = ClaudeSession(Author(1), "growing")
    written = 0
    while written < size:
        session.turn()
        written += session.flush(tool.home)
    tool.output("sync")

    def append() -> float:
        session.add("user", message={"role": "user", "content": "One more line."})
        session.flush(tool.home)
        return tool.seconds("sync")

    return {"Append a line": append, "Show 50 messages": lambda: tool.seconds("show", session.id, "--limit", 50)}


def whole_archive(tool: Tool) -> dict[str, Trial]:
    tool.output("sync")
    sessions = [row["session_id"] for row in tool.json("sql", _SMALL_SESSIONS)]
    return {"Forget a small session": lambda: tool.seconds("forget", sessions.pop(), "--yes")}


def main(work: Path, homes: list[Path]) -> None:
    homes = homes or [corpus(work, "--mb", HISTORY_MB * times) for times in (1, 10)]
    small, large = (
        growing_session(work / f"session-{times}", SESSION_BYTES * times)
        | whole_archive(threadkeep(home, work / f"archive-{times}"))
        for times, home in zip((1, 10), homes, strict=True)
    )
    print_heading("Work", "Small", "Ten times", "Ratio")
    for name in small:
        # The two sizes take turns, so both meet the same load.
        turns = [(small[name](), large[name]()) for _ in range(REPEAT)]
        in_small, in_large = map(statistics.median, zip(*turns, strict=True))
        print_row(name, f"{in_small:.2f} s", f"{in_large:.2f} s", f"{in_large / in_small:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), [Path(folder).resolve() for folder in sys.argv[1:]])
