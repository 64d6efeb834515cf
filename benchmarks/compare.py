"""Time Threadkeep beside agentsview, check our answers against truth.json, and print the ratios.

It installs the peer in --work, and needs about 5 GB there; `--only ten-times` needs 25 GB.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from corpus_author import Author
from corpus_claude import ClaudeSession
from measuring import (
    Measured,
    Tool,
    check_against_truth,
    corpus,
    print_heading,
    print_row,
    threadkeep,
    truth_of,
)

PEER = "agentsview==0.46.1"
REPEAT = 7
Words = list[object]


class Question(NamedTuple):
    name: str
    our_words: Words
    peer_words: Words


def peer_program(work: Path) -> str:
    """Install the peer if need be, and return its path."""
    folder = work / "peer" / ("Scripts" if sys.platform == "win32" else "bin")
    if not shutil.which("agentsview", path=folder):
        subprocess.run([sys.executable, "-m", "venv", folder.parent], check=True)
        subprocess.run([folder / "python", "-m", "pip", "install", "--quiet", PEER], check=True)
    return str(folder / "agentsview")


def both_tools(work: Path, home: Path) -> tuple[Tool, Tool]:
    """Return Threadkeep and the peer, each with its own data folder."""
    peer = Tool(
        peer_program(work),
        home,
        work / "theirs",
        AGENTSVIEW_DATA_DIR=str(work / "theirs"),
        AGENTSVIEW_NO_DAEMON="1",
        AGENTSVIEW_TELEMETRY_ENABLED="0",
        AGENTSVIEW_DISABLE_UPDATE_CHECK="1",
        DO_NOT_TRACK="1",
    )
    return threadkeep(home, work / "ours"), peer


@contextmanager
def daemon(peer: Tool) -> Iterator[None]:
    del peer.environment["AGENTSVIEW_NO_DAEMON"]
    peer.output("daemon", "start")
    try:
        peer.output("sync")  # Its start-up work is over before anything is timed.
        yield
    finally:
        peer.output("daemon", "stop")
        peer.environment["AGENTSVIEW_NO_DAEMON"] = "1"


def print_seconds(work: str, ours: float, theirs: float) -> None:
    digits = 1 if ours >= 5 else 2
    print_row(work, f"{ours:.{digits}f} s", f"{theirs:.{digits}f} s", f"{theirs / ours:.2f}×")


def print_megabytes(work: str, ours: float, theirs: float) -> None:
    print_row(work, f"{ours:.0f} MB", f"{theirs:.0f} MB", f"{theirs / ours:.2f}×")


def median_of(runs: list[Measured]) -> Measured:
    return Measured(
        seconds=statistics.median(run.seconds for run in runs),
        largest_mb=statistics.median(run.largest_mb for run in runs),
        tree_mb=statistics.median(run.tree_mb for run in runs),
    )


def first_ingest(
    name: str,
    ours: Tool,
    our_words: Words,
    peer: Tool,
    peer_words: Words,
    rounds: int,
) -> None:
    """Compare ingests into an empty data folder. The tools take turns, so both meet the same load."""
    our_runs = []
    peer_runs = []
    for _ in range(rounds):
        ours.reset()
        our_runs.append(ours.measure(*our_words))
        peer.reset()
        peer_runs.append(peer.measure(*peer_words))
    if (ours.home / "truth.json").exists():
        check_against_truth(ours)
    our_median = median_of(our_runs)
    peer_median = median_of(peer_runs)
    print_seconds(name, our_median.seconds, peer_median.seconds)
    print_megabytes("… largest process", our_median.largest_mb, peer_median.largest_mb)
    print_megabytes("… all processes", our_median.tree_mb, peer_median.tree_mb)


def appends(ours: Tool, peer: Tool, seed: int) -> None:
    """Compare the time to catch up with a session that grows by 1 MB."""
    session = ClaudeSession(Author(seed), "growing")
    our_times = []
    peer_times = []
    for _ in range(REPEAT + 1):
        size = 0
        while size < 1_000_000:
            session.turn()
            size += session.flush(ours.home)
        our_times.append(ours.seconds("sync"))
        peer_times.append(peer.seconds("sync"))
    # The first round makes the file, so it is no append.
    print_seconds(
        "1 MB appended",
        statistics.median(our_times[1:]),
        statistics.median(peer_times[1:]),
    )


def queries(ours: Tool, peer: Tool, searches: dict[str, str]) -> None:
    """Compare searches and a report. The tools take turns, so both meet the same load."""
    questions = [Question(name, ["search", text], ["session", "search", text]) for name, text in searches.items()]
    questions.append(Question("Daily cost report", ["report"], ["usage", "daily", "--all", "--offline"]))
    with daemon(peer):
        for question in questions:
            turns = [(ours.seconds(*question.our_words), peer.seconds(*question.peer_words)) for _ in range(REPEAT)]
            print_seconds(question.name, *map(statistics.median, zip(*turns, strict=True)))


def history(options: argparse.Namespace) -> None:
    home = corpus(options.work, "--mb", options.mb, "--seed", options.seed)
    growing = home / ".claude/projects/-home-dev-src-growing"
    shutil.rmtree(growing, ignore_errors=True)
    ours, peer = both_tools(options.work, home)
    first_ingest(f"First ingest, {options.mb} MB", ours, ["ingest"], peer, ["sync"], options.rounds)
    disk_and_nothing_new(ours, peer)
    appends(ours, peer, options.seed + 1)
    needles = truth_of(home)["needles"]
    rare = next(needle["word"] for needle in needles if needle["place"] == "tool_output" and not needle["cjk"])
    queries(ours, peer, {"Search, a word in one tool output": rare, "Search, a word in most messages": "the"})
    shutil.rmtree(growing)


def real_history(options: argparse.Namespace) -> None:
    """Compare the tools on a home folder of real history, which is only read."""
    ours, peer = both_tools(options.work, options.home.resolve())
    first_ingest("First `ingest`", ours, ["ingest"], peer, ["sync"], options.rounds)
    first_ingest("First `sync`", ours, ["sync"], peer, ["sync"], options.rounds)
    disk_and_nothing_new(ours, peer)
    queries(ours, peer, {f"Search `{text}`": text for text in options.search})
    if options.queries:
        many_searches(ours, peer, options.queries.read_text("utf-8").splitlines())


def many_searches(ours: Tool, peer: Tool, searches: list[str]) -> None:
    """Compare the tools' median times over these searches. They take turns at each."""
    our_times = []
    peer_times = []
    with daemon(peer):
        for text in searches:
            our_times.append(ours.seconds("search", text, repeat=3))
            peer_times.append(peer.seconds("session", "search", text, repeat=3))
    print_seconds(f"Search, the median of {len(searches)}", statistics.median(our_times), statistics.median(peer_times))


def disk_and_nothing_new(ours: Tool, peer: Tool) -> None:
    print_megabytes("… disk", ours.disk_mb(), peer.disk_mb())
    print_seconds("Nothing new", ours.seconds("sync", repeat=REPEAT), peer.seconds("sync", repeat=REPEAT))


def export(options: argparse.Namespace) -> None:
    home = corpus(options.work, "--mb", 0, "--chatgpt-mb", options.chatgpt_mb, "--seed", options.seed)
    ours, peer = both_tools(options.work, home)
    bundle = home / "chatgpt-export.zip"
    name = f"ChatGPT ZIP, {options.chatgpt_mb} MB"
    first_ingest(
        name,
        ours,
        ["ingest", bundle],
        peer,
        ["import", "--type", "chatgpt", bundle],
        options.rounds,
    )


def whale(options: argparse.Namespace) -> None:
    home = corpus(options.work, "--mb", 0, "--whale-mb", options.whale_mb, "--seed", options.seed)
    ours, peer = both_tools(options.work, home)
    first_ingest(
        f"One session, {options.whale_mb} MB",
        ours,
        ["ingest"],
        peer,
        ["sync"],
        options.rounds,
    )


def ten_times(options: argparse.Namespace) -> None:
    """Ingest much larger inputs, without the peer. Time should follow the size, and memory stay flat."""
    for name, option, size in (
        ("ChatGPT ZIP", "--chatgpt-mb", options.chatgpt_mb * 10),
        ("One session", "--whale-mb", options.whale_mb * 10),
        ("First ingest", "--mb", options.mb * 5),
    ):
        home = corpus(options.work, "--mb", 0, option, size, "--seed", options.seed)
        ours = threadkeep(home, options.work / "ours")
        ours.reset()
        result = ours.measure("ingest", home)
        check_against_truth(ours)
        print_row(f"{name}, {size} MB", f"{result.seconds:.0f} s", "", "")
        print_row(
            "… largest process; all",
            f"{result.largest_mb:.0f}; {result.tree_mb:.0f} MB",
            "",
            "",
        )


def main() -> None:
    parts = {"history": history, "export": export, "whale": whale, "ten-times": ten_times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--work",
        type=Path,
        default=Path(tempfile.gettempdir()) / "threadkeep-benchmarks",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=list(parts),
        default=["history", "export", "whale"],
    )
    parser.add_argument(
        "--rounds",
        type=int,
        default=1,
        help="first ingests of each tool; the median counts",
    )
    parser.add_argument("--home", type=Path, help="use the history in this home folder, and generate none")
    parser.add_argument("--queries", type=Path, help="a file of further searches, one on each line")
    parser.add_argument("--search", nargs="+", default=["timeout"], help="what to search that history for")
    for name, default in (("--mb", 1000), ("--chatgpt-mb", 300), ("--whale-mb", 600), ("--seed", 1)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    options.work = options.work.resolve()
    print_heading("Work", "Threadkeep", "agentsview", "Ratio")
    if options.home:
        real_history(options)
        return
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
