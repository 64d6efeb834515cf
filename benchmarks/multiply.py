"""Make a larger history from a real one, as copies under other ids: python benchmarks/multiply.py HOME TARGET TIMES"""

import re
import sys
from pathlib import Path

# Two characters in the middle of a UUID, or at the start of a provider's id.
_ID = re.compile(rb'(-[0-9a-f]{4}-[0-9a-f]{4}-)[0-9a-f]{2}|("(?:msg|toolu|call|req|rs|fc)_)\w\w')


def multiply(home: Path, target: Path, times: int) -> None:
    for path in home.rglob("*.jsonl"):
        data = path.read_bytes()
        for number in range(times):
            replacement = rb"\g<1>\g<2>%02x" % number
            name = _ID.sub(replacement, bytes(path.relative_to(home))).decode()
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(_ID.sub(replacement, data))


if __name__ == "__main__":
    multiply(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
