"""The watcher's idle cost, and how soon an appended line is found: python benchmarks/watching.py"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil

from threadkeep import Archive

FOLDERS = 300
APPENDS = 10
SETTLING_SECONDS = 10


def append_prompt(path: Path, words: str) -> None:
    line = {
        "type": "user",
        "uuid": str(uuid.uuid4()),
        "parentUuid": None,
        "sessionId": path.stem,
        "cwd": "/work",
        "timestamp": "2026-03-01T09:00:00Z",
        "message": {"role": "user", "content": words},
    }
    with path.open("a") as file:
        file.write(json.dumps(line) + "\n")


def write_sessions(folder: Path, count: int) -> list[Path]:
    paths = []
    for number in range(count):
        path = folder / f"project-{number % FOLDERS}" / f"{uuid.uuid4()}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        append_prompt(path, f"question {number}")
        paths.append(path)
    return paths


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def seconds_until_found(archive: Archive, session: Path, word: str) -> float:
    began = time.perf_counter()
    append_prompt(session, word)
    while not archive.search(word):
        time.sleep(0.05)
    return time.perf_counter() - began


def measure(watcher: psutil.Process, archive: Archive, session: Path, idle_seconds: float) -> None:
    before = cpu_seconds(watcher)
    time.sleep(idle_seconds)
    print(f"idle: {(cpu_seconds(watcher) - before) / idle_seconds:.2%} of a core")
    print(f"first append: found in {seconds_until_found(archive, session, 'warming'):.2f} s")
    before = cpu_seconds(watcher)
    # Random words, so that a search cannot find one as a near match of an earlier one.
    waits = [seconds_until_found(archive, session, uuid.uuid4().hex) for _ in range(APPENDS)]
    print(f"later appends: found in {statistics.median(waits):.2f} s (median), {max(waits):.2f} s at most")
    print(f"each costs {(cpu_seconds(watcher) - before) / APPENDS * 1000:.0f} ms of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=15_000)
    parser.add_argument("--idle-seconds", type=float, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Archive(Path(scratch, "archive")) as archive:
        folder = Path(scratch, "projects")
        sessions = write_sessions(folder, options.files)
        archive.sync(folder)
        command = [
            sys.executable,
            "-m",
            "threadkeep",
            "--archive",
            archive.root,
            "sync",
            "--watch",
            folder,
        ]
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as watcher:
            try:
                watcher.stderr.readline()  # It says when it has begun to watch.
                time.sleep(SETTLING_SECONDS)
                measure(watcher, archive, sessions[-1], options.idle_seconds)
            finally:
                watcher.terminate()


if __name__ == "__main__":
    main()
