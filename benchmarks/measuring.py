"""Running whole commands under a clock and a memory gauge."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

# Variables that would send a tool outside its home folder, or slow its start.
_DROPPED_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "XDG_",
    "THREADKEEP_VERBOSE",
    "PREFECT_",
    "PYTHONDONTWRITEBYTECODE",
)
_SUMS = ", ".join(f"sum({lane}_tokens) AS {lane}_tokens" for lane in ("input", "output", "cache_read", "cache_write"))
_TALLY = f"""
WITH m AS (SELECT session_id, count(*) AS prompts FROM messages WHERE author = 'human' GROUP BY 1),
     t AS (SELECT session_id, count(*) AS calls, count_if(is_error) AS failed FROM tool_calls GROUP BY 1),
     u AS (SELECT session_id, {_SUMS} FROM usage GROUP BY 1)
SELECT origin, count(*) AS sessions, sum(prompts) AS human_prompts, sum(calls) AS tool_calls,
       sum(failed) AS failed_tool_calls, {_SUMS}
FROM sessions LEFT JOIN m USING (session_id) LEFT JOIN t USING (session_id) LEFT JOIN u USING (session_id)
GROUP BY 1"""


class Measured(NamedTuple):
    seconds: float
    largest_mb: float  # The peak resident size of any one process.
    tree_mb: float  # The peak of their sum. Pages that processes share are counted in each.


class Tool:
    """A program, confined to one home folder and one data folder."""

    def __init__(self, program: str, home: Path, data: Path, **variables: str) -> None:
        self.program = program
        self.home = home
        self.data = data
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(_DROPPED_VARIABLES)
        }
        self.environment |= {"HOME": str(home), "USERPROFILE": str(home), **variables}

    def reset(self) -> None:
        """Start from no data, with the history in the page cache."""
        for path in filter(Path.is_file, self.home.rglob("*")):
            with path.open("rb") as file:
                while file.read(1 << 20):
                    pass
        shutil.rmtree(self.data, ignore_errors=True)
        if hasattr(os, "sync"):  # One tool must not pay for the other's unwritten pages.
            os.sync()

    def output(self, *words: object) -> bytes:
        done = subprocess.run(
            [self.program, *map(str, words)],
            env=self.environment,
            capture_output=True,
        )
        if done.returncode:
            sys.exit(f"{self.program} {words[0]} failed: {done.stderr.decode(errors='replace')[-500:]}")
        return done.stdout

    def json(self, *words: object) -> Any:
        return json.loads(self.output(*words, "--json"))

    def seconds(self, *words: object, repeat: int = 1) -> float:
        return median_seconds(lambda: self.output(*words), repeat)

    def measure(self, *words: object) -> Measured:
        """Run a command once, sampling the memory of all its processes."""
        finished = threading.Event()
        largest = 0
        total = 0

        def sample_memory() -> None:
            nonlocal largest, total
            while not finished.wait(0.2):
                with suppress(psutil.Error):
                    children = psutil.Process().children(recursive=True)
                    sizes = [child.memory_info().rss for child in children]
                    largest = max([largest, *sizes])
                    total = max(total, sum(sizes))

        threading.Thread(target=sample_memory, daemon=True).start()
        seconds = self.seconds(*words)
        finished.set()
        return Measured(seconds, largest / 1e6, total / 1e6)

    def disk_mb(self) -> float:
        return sum(path.stat().st_size for path in self.data.rglob("*") if path.is_file()) / 1e6


def median_seconds(work: Callable[[], object], repeat: int) -> float:
    times = []
    for _ in range(repeat):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def threadkeep(home: Path, data: Path) -> Tool:
    program = shutil.which("threadkeep", path=Path(sys.executable).parent) or "threadkeep"
    return Tool(program, home, data, THREADKEEP_ARCHIVE=str(data))


def corpus(work: Path, *options: object) -> Path:
    """Generate a home folder with corpus.py, unless an earlier run left the same one."""
    home = work / "-".join(["corpus", *(str(option).lstrip("-") for option in options)])
    if not (home / "truth.json").exists():
        shutil.rmtree(home, ignore_errors=True)
        command = [
            sys.executable,
            str(Path(__file__).with_name("corpus.py")),
            str(home),
            *map(str, options),
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return home


def truth_of(home: Path) -> Any:
    return json.loads((home / "truth.json").read_text("utf-8"))


def check_against_truth(ours: Tool) -> None:
    """End the run if the archive differs from truth.json: a quick wrong answer is no result."""
    truth = truth_of(ours.home)
    tally = {row["origin"]: row for row in ours.json("sql", _TALLY)}
    for origin, wanted in truth["origins"].items():
        got = {name: tally[origin][name] or 0 for name in wanted}
        if got != wanted:
            sys.exit(f"{origin}: expected {wanted}, got {got}")
    sessions = ours.json("sql", "SELECT native_id, logical_session_id FROM sessions")
    roots = {row["native_id"]: row["logical_session_id"] for row in sessions}
    one_of_each_kind = {(needle["place"], needle["cjk"]): needle for needle in truth["needles"]}
    for needle in one_of_each_kind.values():
        found_in = {roots[hit["native_id"]] for hit in ours.json("search", "--exact", needle["word"])}
        if found_in != {roots[needle["session"]]}:
            sys.exit(f"The search for {needle['word']} did not find just its own session.")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))
