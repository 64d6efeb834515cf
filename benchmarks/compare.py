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

from corpus import Author, ClaudeSession
from measuring import Measured, Tool, check_against_truth, corpus, print_heading, print_row, threadkeep, truth_of

PEER = "agentsview==0.46.1"
REPEAT = 7
Words = list[object]


def peer_program(work: Path) -> str:
    folder = work / "peer" / ("Scripts" if sys.platform == "win32" else "bin")
    if not shutil.which("agentsview", path=folder):
        subprocess.run([sys.executable, "-m", "venv", folder.parent], check=True)
        subprocess.run([folder / "python", "-m", "pip", "install", "--quiet", PEER], check=True)
    return str(folder / "agentsview")


def both(work: Path, home: Path) -> tuple[Tool, Tool]:
    quiet = {"AGENTSVIEW_NO_DAEMON": "1", "AGENTSVIEW_TELEMETRY_ENABLED": "0", "DO_NOT_TRACK": "1"}
    peer = Tool(peer_program(work), home, work / "theirs", AGENTSVIEW_DATA_DIR=str(work / "theirs"), **quiet)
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


def ratio(work: str, ours: float, theirs: float, unit: str = "s") -> None:
    digits = 0 if unit == "MB" else 1 if ours >= 5 else 2
    print_row(work, f"{ours:.{digits}f} {unit}", f"{theirs:.{digits}f} {unit}", f"{theirs / ours:.2f}×")


def first_ingest(name: str, tools: tuple[Tool, Tool], words: tuple[Words, Words], rounds: int) -> None:
    runs: list[list[Measured]] = [[], []]
    for _ in range(rounds):
        for tool, command, results in zip(tools, words, runs, strict=True):
            tool.reset()
            results.append(tool.measure(*command))
    ours, theirs = (Measured(*map(statistics.median, zip(*results, strict=True))) for results in runs)
    check_against_truth(tools[0])
    ratio(name, ours.seconds, theirs.seconds)
    ratio("… largest process", ours.largest_mb, theirs.largest_mb, "MB")
    ratio("… all processes", ours.tree_mb, theirs.tree_mb, "MB")


def history(options: argparse.Namespace) -> None:
    home = corpus(options.work, "--mb", options.mb, "--seed", options.seed)
    shutil.rmtree(growing := home / ".claude/projects/-home-dev-src-growing", ignore_errors=True)
    ours, peer = tools = both(options.work, home)
    first_ingest(f"First ingest, {options.mb} MB", tools, (["ingest"], ["sync"]), options.rounds)
    ratio("… disk", ours.disk_mb(), peer.disk_mb(), "MB")
    ratio("Nothing new", ours.seconds("sync", repeat=REPEAT), peer.seconds("sync", repeat=REPEAT))

    session, appends = ClaudeSession(Author(options.seed + 1), "growing"), []
    for _ in range(REPEAT + 1):
        size = 0
        while size < 1_000_000:
            session.turn()
            size += session.flush(home)
        appends.append([tool.seconds("sync") for tool in tools])
    ratio("1 MB appended", *map(statistics.median, zip(*appends[1:], strict=True)))

    word = next(n["word"] for n in truth_of(home)["needles"] if n["place"] == "tool_output" and not n["cjk"])
    queries = {
        "Search, a word in one tool output": (["search", word], ["session", "search", word]),
        "Search, a word in most messages": (["search", "the"], ["session", "search", "the"]),
        "Daily cost report": (["report"], ["usage", "daily", "--all", "--offline"]),
    }
    our_times = [ours.seconds(*words, repeat=REPEAT) for words, _ in queries.values()]
    with daemon(peer):
        for (name, (_, words)), seconds in zip(queries.items(), our_times, strict=True):
            ratio(name, seconds, peer.seconds(*words, repeat=REPEAT))
    shutil.rmtree(growing)


def export(options: argparse.Namespace) -> None:
    home = corpus(options.work, "--mb", 0, "--chatgpt-mb", options.chatgpt_mb, "--seed", options.seed)
    bundle = home / "chatgpt-export.zip"
    words: tuple[Words, Words] = (["ingest", bundle], ["import", "--type", "chatgpt", bundle])
    first_ingest(f"ChatGPT ZIP, {options.chatgpt_mb} MB", both(options.work, home), words, options.rounds)


def whale(options: argparse.Namespace) -> None:
    tools = both(options.work, corpus(options.work, "--mb", 0, "--whale-mb", options.whale_mb, "--seed", options.seed))
    first_ingest(f"One session, {options.whale_mb} MB", tools, (["ingest"], ["sync"]), options.rounds)


def ten_times(options: argparse.Namespace) -> None:
    """Time must keep step with the size, and memory stay flat. The peer is left out."""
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
        print_row("… largest process; all", f"{result.largest_mb:.0f}; {result.tree_mb:.0f} MB", "", "")


def main() -> None:
    parts = {"history": history, "export": export, "whale": whale, "ten-times": ten_times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "threadkeep-benchmarks")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts)[:3])
    parser.add_argument("--rounds", type=int, default=1, help="first ingests of each tool; the median counts")
    for name, default in (("--mb", 1000), ("--chatgpt-mb", 300), ("--whale-mb", 600), ("--seed", 1)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    options.work = options.work.resolve()
    print_heading("Work", "Threadkeep", "agentsview", "Ratio")
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
