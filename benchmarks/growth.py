"""Time a small change in a small and in a ten times larger setting: python benchmarks/growth.py [SMALL LARGE]

SMALL and LARGE are home folders, such as one and what multiply.py makes of it. Without them, both are generated.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from corpus_author import Author
from corpus_claude import ClaudeSession
from measuring import Tool, corpus, print_heading, print_row, threadkeep

REPEAT = 5
SESSION_BYTES = 20_000_000
HISTORY_MB = 30
_SMALL_SESSIONS = f"""
SELECT session_id FROM sessions WHERE message_count BETWEEN 5 AND 100 AND session_id = logical_session_id
ORDER BY message_count, session_id LIMIT {REPEAT}"""


def in_a_long_session(folder: Path, size: int) -> dict[str, float]:
    tool = threadkeep(folder / "home", folder / "archive")
    session = ClaudeSession(Author(1), "growing")
    written = 0
    while written < size:
        session.turn()
        written += session.flush(tool.home)
    tool.output("sync")
    appends = []
    for _ in range(REPEAT):
        session.add("user", message={"role": "user", "content": "One more line."})
        session.flush(tool.home)
        appends.append(tool.seconds("sync"))
    return {
        "Append a line": statistics.median(appends),
        "Show 50 messages": tool.seconds("show", session.id, "--limit", 50, repeat=REPEAT),
    }


def in_a_large_archive(tool: Tool) -> dict[str, float]:
    tool.output("sync")
    sessions = [row["session_id"] for row in tool.json("sql", _SMALL_SESSIONS)]
    return {"Forget a small session": statistics.median(tool.seconds("forget", each, "--yes") for each in sessions)}


def main(work: Path, homes: list[Path]) -> None:
    homes = homes or [corpus(work, "--mb", HISTORY_MB * times) for times in (1, 10)]
    small, large = (
        in_a_long_session(work / f"session-{times}", SESSION_BYTES * times)
        | in_a_large_archive(threadkeep(home, work / f"archive-{times}"))
        for times, home in zip((1, 10), homes, strict=True)
    )
    print_heading("Work", "Small", "Ten times", "Ratio")
    for name, seconds in small.items():
        print_row(name, f"{seconds:.2f} s", f"{large[name]:.2f} s", f"{large[name] / seconds:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), [Path(folder).resolve() for folder in sys.argv[1:]])
