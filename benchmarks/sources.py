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
from collections.abc import Iterator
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
# A fixture's document has few messages, where a real one has many, so its texts are made longer.
WORDS_IN_A_DOCUMENT_TEXT = 20 * WORDS_IN_A_TEXT
SYNC_SCRIPT = """
import sys
import threadkeep

done = threadkeep.Archive().sync(sys.argv[1])
if done.problems or done.failed or not any(stage.rows for stage in done.stages):
    sys.exit(f"The input was not read cleanly: {done}")
"""


def copies(text: str, size: int, words: int = WORDS_IN_A_TEXT) -> Iterator[str]:
    """Yield copies of a fixture until they add up to `size`, each with its own ids, times and words."""
    chance = random.Random(1)
    vocabulary = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(3, 10))) for _ in range(5000)]
    written = 0
    number = 0
    while written < size:
        copy = re.sub("parcel", lambda _: " ".join(chance.choices(vocabulary, k=words)), text)
        yield copy.replace("feed0000", f"{number:08x}").replace(".000Z", f".{number:06}Z")
        written += len(copy)
        number += 1


def write_large_input(fixture: Path, folder: Path, size: int) -> None:
    text = fixture.read_text("utf-8")
    target = folder / fixture.name
    if fixture.suffix == ".sql":
        write_database(text, target.with_suffix(""), size)
    elif fixture.suffix == ".jsonl":
        target.write_text("".join(copies(text, size)), "utf-8")
    elif text.startswith(("{\n", "#")):
        for number, copy in enumerate(copies(text, size, WORDS_IN_A_DOCUMENT_TEXT)):
            target.with_stem(f"{target.stem}-{number}").write_text(copy, "utf-8")
    else:  # The first and last lines open and close a list.
        first, *middle, last = text.splitlines()
        separator = "\n" if fixture.suffix == ".html" else ",\n"
        items = separator.join(copies("\n".join(middle), size))
        target.write_text(f"{first}\n{items}\n{last}", "utf-8")


def write_database(script: str, path: Path, size: int) -> None:
    lines = script.splitlines(keepends=True)
    schema = "".join(line for line in lines if line.startswith("CREATE"))
    inserts = "".join(line for line in lines if line.startswith("INSERT"))
    with closing(sqlite3.connect(path)) as db:
        db.executescript(schema)
        db.executescript(f"BEGIN; {''.join(copies(inserts, size))} COMMIT;")


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(pattern: str, size: int) -> str:
    """Sync one large input, and return its cells of the table."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "input")
        folder.mkdir()
        write_large_input(next(FIXTURES.glob(pattern)), folder, size)
        megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
        environment = os.environ | {"THREADKEEP_ARCHIVE": str(Path(scratch, "archive"))}
        began = time.perf_counter()
        cpu_before = children_cpu_seconds()
        subprocess.run([sys.executable, "-c", SYNC_SCRIPT, folder], env=environment, check=True)
        seconds = time.perf_counter() - began
        cpu_seconds = children_cpu_seconds() - cpu_before
    return f"{megabytes:.0f} | {megabytes / seconds:.0f} | {megabytes / cpu_seconds:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--mb", type=float, default=100, help="the size of each input")
    parser.add_argument("--only", default="", help="a regular expression over the names")
    options = parser.parse_args()
    print("| Source | MB | MB/s | MB per CPU second |\n|---|--:|--:|--:|")
    for name, pattern in INPUTS.items():
        if re.search(options.only, name):
            print(f"| {name} | {measure(pattern, int(options.mb * 1e6))} |", flush=True)


if __name__ == "__main__":
    main()
