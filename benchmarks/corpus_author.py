"""What the generators of corpus.py share: seeded text, ids and times, and the right answers."""

import base64
import json
import random
import re
import sysconfig
import uuid
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

Record = dict[str, Any]
START = datetime(2026, 1, 5, tzinfo=UTC)
PROJECTS = ["shop-api", "infra", "my_notes", "ml.pipeline", "web-app", "compiler", "dotfiles"]
COMMANDS = ["pytest -q", "git status", "git diff", "rg -n TODO", "npm test", "ls -la", "make"]


class Author:
    """Seeded text, ids and clock, and the tally of what was written."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        self.code_pool = "".join(path.read_text("utf-8", "replace") for path in sources)
        self.prose_pool = re.sub(
            r"[\s*=+|-]{2,}",
            " ",
            " ".join(topics[name] for name in sorted(topics)),
        )
        self.now = START
        self.truth: dict[str, Counter[str]] = defaultdict(Counter)
        self.needles: list[Record] = []
        self.planted: set[str] = set()

    def cut(self, pool: str, median: int, spread: float) -> str:
        """Take a stretch of the pool, of a log-normal length, and make it unique."""
        size = min(int(self.rng.lognormvariate(0, spread) * median) + 8, 90_000)
        start = self.rng.randrange(len(pool) - size)
        return f"{pool[start : start + size]} {self.rng.getrandbits(32):08x}"

    def code(self, median: int) -> str:
        return self.cut(self.code_pool, median, 1.35)

    def prose(self, median: int) -> str:
        return "So " + self.cut(self.prose_pool, median, 1.0)

    def plant(self, text: str, session: str, place: str, chance: float) -> str:
        """Sometimes end the text with a word that occurs in no other message."""
        if self.rng.random() >= chance and place in self.planted:
            return text
        self.planted.add(place)
        if self.rng.random() < 0.2:
            word = "".join(chr(self.rng.randrange(0x4E00, 0x9FA5)) for _ in range(4))
            self.needles.append({"word": word, "session": session, "place": place, "cjk": True})
            return f"{text} 这里是{word}的问题"
        word = "zq" + "".join(self.rng.choices("abcdefghijklmnopqrstuvwxyz", k=10))
        self.needles.append({"word": word, "session": session, "place": place, "cjk": False})
        return f"{text} {word}"

    def id(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def token(self, prefix: str) -> str:
        return f"{prefix}_{self.rng.getrandbits(96):024x}"

    def noise(self, size: int) -> str:
        return base64.b64encode(self.rng.randbytes(size)).decode()

    def begin(self) -> None:
        """Set the clock to the start of a new session."""
        self.now = START + timedelta(seconds=self.rng.randrange(300 * 86400))

    def tick(self) -> str:
        """Move the clock on a little, and return the time."""
        self.now += timedelta(milliseconds=self.rng.randrange(50, 9000))
        return self.now.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def turns(self) -> int:
        """Choose how many turns a session has."""
        return min(1 + int(self.rng.lognormvariate(1.3, 1.2)), 300)


def write_lines(path: Path, records: list[Record], mode: str = "w") -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(record, ensure_ascii=False, separators=(",", ":")) for record in records)
    data = "".join(f"{line}\n" for line in lines)
    with path.open(mode + "b") as out:
        return out.write(data.encode())
