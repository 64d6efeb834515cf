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

from threadkeep.archive.pipeline import run

spent = Counter()


def run_and_count(stage, *arguments, wait_for):
    began = time.process_time()
    done = Future()
    done.set_result(stage(*arguments))
    spent[stage.__name__] += time.process_time() - began
    return done


run.PROCESSES_ABOVE = sys.maxsize
with tempfile.TemporaryDirectory() as scratch, run.begin(Path(scratch), "sync", [Path(sys.argv[1])]) as current:
    current.run(lambda _: nullcontext(run_and_count))
    gigabytes = current.context.timings.bytes_of("parse") / 1e9
print(f"{gigabytes:.2f} GB")
for stage, seconds in spent.items():
    print(f"{stage:<18}{seconds / gigabytes:6.2f} CPU s/GB")
