"""The watcher's idle cost, and how soon an appended line is found, over 15,000 files: python benchmarks/watching.py"""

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

FILES, APPENDS, IDLE_SECONDS = 15_000, 10, 30


def append(path, words):
    line = {"type": "user", "uuid": str(uuid.uuid4()), "parentUuid": None, "sessionId": path.stem, "cwd": "/work"}
    line |= {"timestamp": "2026-03-01T09:00:00Z", "message": {"role": "user", "content": words}}
    with path.open("a") as file:
        file.write(json.dumps(line) + "\n")


with tempfile.TemporaryDirectory() as scratch:
    folder, archive = Path(scratch, "projects"), Archive(Path(scratch, "archive"))
    for number in range(FILES):
        path = folder / f"project-{number % 300}" / f"{uuid.uuid4()}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        append(path, f"question {number}")
    archive.sync(folder)
    command = [sys.executable, "-m", "threadkeep", "--archive", archive.root, "sync", "--watch", folder]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as watcher:

        def cpu_seconds():
            return sum(watcher.cpu_times()[:2])

        def seconds_until_found(word):
            began = time.perf_counter()
            append(path, word)
            while not archive.search(word):
                time.sleep(0.05)
            return time.perf_counter() - began

        try:
            watcher.stderr.readline()
            time.sleep(10)
            before = cpu_seconds()
            time.sleep(IDLE_SECONDS)
            print(f"idle: {(cpu_seconds() - before) / IDLE_SECONDS:.2%} of a core")
            print(f"first append: found in {seconds_until_found('warming'):.2f} s")
            before = cpu_seconds()
            waits = [seconds_until_found(f"needle{number}") for number in range(APPENDS)]
            print(f"later appends: found in {statistics.median(waits):.2f} s (median), {max(waits):.2f} s at most")
            print(f"each costs {(cpu_seconds() - before) / APPENDS * 1000:.0f} ms of CPU")
        finally:
            watcher.terminate()
