"""How fast each source is ingested: its test fixtures, blown up to a large input, through the whole pipeline.

    python benchmarks/sources.py [--mb 100] [--only REGEX]

Each copy of a fixture gets ids and times of its own, and each text about 1.5 kB of random words.
Logs, arrays and databases grow into one large file, so that a quadratic cost shows; other formats become many files.
"""

import argparse
import os
import random
import re
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
INPUTS = {
    "claude-code": "claude-code/**/*110.jsonl",
    "codex": "codex/**/*210.jsonl",
    "chatgpt": "chatgpt/**/2024/conversations.json",
    "claude-ai": "claude-ai/**/conversations.json",
    "gemini-cli log": "gemini-cli/**/*new.jsonl",
    "gemini-cli document": "gemini-cli/**/*old.json",
    "aistudio": "aistudio/**/Square box",
    "takeout html": "gemini-app/**/Gemini Apps/*.html",
    "takeout json": "gemini-app/**/Gemini Apps/*.json",
    "hermes database": "hermes/**/*.db.sql",
    "hermes atif": "hermes/**/*atif*",
    "hermes atof": "hermes/**/*atof*",
    "antigravity log": "antigravity/**/transcript.jsonl",
    "antigravity markdown": "antigravity/**/*.md",
    "browser capture": "browser-capture/**/native.json",
    "workflow": "claude-code-workflow/**/wf_*.json",
    "beads": "beads/**/issues.jsonl",
    "copilot-cli": "copilot-cli/**/events.jsonl",
    "opencode": "opencode/**/*.db.sql",
    "cursor": "cursor/**/*1000.jsonl",
    "pi": "pi/**/*910.jsonl",
    "grok": "grok/input/*.json",
}
WORDS_IN_A_TEXT = 200
LARGER_IN_A_DOCUMENT = 20  # A fixture's document has a few messages, where a real one has many.


def copies(text: str, size: int, words: int = WORDS_IN_A_TEXT) -> Iterator[str]:
    chance = random.Random(1)
    vocabulary = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(3, 10))) for _ in range(5000)]
    for number in range(size):
        copy = re.sub("parcel", lambda _: " ".join(chance.choices(vocabulary, k=words)), text)
        yield copy.replace("feed0000", f"{number:08x}").replace(".000Z", f".{number:06}Z")
        if (size := size - len(copy)) <= 0:
            return


def blow_up(fixture: Path, folder: Path, size: int) -> None:
    text, target = fixture.read_text("utf-8"), folder / fixture.name
    if fixture.suffix == ".sql":
        lines = text.splitlines(keepends=True)
        with closing(sqlite3.connect(target.with_suffix(""))) as db:
            db.executescript("".join(line for line in lines if line.startswith("CREATE")))
            inserts = "".join(copies("".join(line for line in lines if line.startswith("INSERT")), size))
            db.executescript(f"BEGIN; {inserts} COMMIT;")
    elif fixture.suffix == ".jsonl":
        target.write_text("".join(copies(text, size)), "utf-8")
    elif text.startswith(("{\n", "#")):
        for number, copy in enumerate(copies(text, size, WORDS_IN_A_TEXT * LARGER_IN_A_DOCUMENT)):
            target.with_stem(f"{target.stem}-{number}").write_text(copy, "utf-8")
    else:  # The first and last lines open and close a list.
        first, *middle, last = text.splitlines()
        between = "\n" if fixture.suffix == ".html" else ",\n"
        target.write_text("\n".join([first, between.join(copies("\n".join(middle), size)), last]), "utf-8")


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(work: Callable[[], object]) -> tuple[float, float]:
    began, spent = time.perf_counter(), cpu_seconds()
    work()
    return time.perf_counter() - began, cpu_seconds() - spent


def measure(pattern: str, size: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "input")
        folder.mkdir()
        blow_up(next(FIXTURES.glob(pattern)), folder, size)
        megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
        script = "import sys, threadkeep; done = threadkeep.Archive().sync(sys.argv[1])"
        script += "; sys.exit(bool(done.problems or done.failed or not any(s.rows for s in done.stages)))"
        environment = os.environ | {"THREADKEEP_ARCHIVE": str(Path(scratch, "archive"))}
        command = [sys.executable, "-c", script, str(folder)]
        wall, cpu = timed(lambda: subprocess.run(command, env=environment, check=True))
    return f"{megabytes:.0f} | {megabytes / wall:.0f} | {megabytes / cpu:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mb", type=float, default=100, help="the size of each input")
    parser.add_argument("--only", default="", help="a regular expression over the names")
    options = parser.parse_args()
    print("| Source | MB | MB/s | MB per CPU second |\n|---|--:|--:|--:|")
    for name, pattern in INPUTS.items():
        if re.search(options.only, name):
            print(f"| {name} | {measure(pattern, int(options.mb * 1e6))} |", flush=True)


if __name__ == "__main__":
    main()
