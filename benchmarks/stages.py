"""CPU seconds that each stage spends on a GB: python benchmarks/stages.py FOLDER

All batches run in this process, one at a time, so a busy machine changes the figures little.
"""

import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import nullcontext
from pathlib import Path

from threadkeep.archive.pipeline import pools, run


def main(history: Path) -> None:
    cpu_seconds = Counter()

    def run_at_once(stage, *arguments, wait_for):
        """A `submit` for the graph that runs each task straight away, so none has to wait."""
        began = time.process_time()
        task = Future()
        task.set_result(stage(*arguments))
        cpu_seconds[stage.__name__] += time.process_time() - began
        return task

    pools.PROCESSES_ABOVE = sys.maxsize
    with (
        tempfile.TemporaryDirectory() as scratch,
        run.begin(Path(scratch), "sync", [history]) as current,
    ):
        current.run(lambda tasks_at_once: nullcontext(run_at_once))
        timings = current.summary().stages
    gigabytes = sum(timing.bytes for timing in timings if timing.stage == "parse") / 1e9
    if not gigabytes:
        sys.exit(f"There is no history in {history}.")
    print(f"{gigabytes:.2f} GB")
    for stage, seconds in cpu_seconds.items():
        print(f"{stage:<18}{seconds / gigabytes:6.2f} CPU s/GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
