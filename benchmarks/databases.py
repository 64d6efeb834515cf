"""What one new message costs in a tool's large database.

    python benchmarks/databases.py [--mb 1000] [--only REGEX] [--messages 5]

It builds each database with the tool's own tables and indexes, and syncs it. Then it adds a message to an old session
and runs `threadkeep sync` in a new process, several times. It exits with 1 if the median is a second or more.
"""

import argparse
import json
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

START = 1_772_355_600_000
MESSAGES_IN_A_SESSION = 200
WORDS_IN_A_MESSAGE = 500  # About 4 kB.
LIMIT_SECONDS = 1.0


class Tool:
    """Writes rows as the tool does."""

    name: str
    place: str
    schema: str

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.now = START
        db.executescript(self.schema)

    def begin(self, session: str) -> None:
        raise NotImplementedError

    def say(self, session: str, role: str, text: str) -> None:
        raise NotImplementedError


class OpenCode(Tool):
    name = "opencode"
    place = ".local/share/opencode/opencode.db"
    schema = """
        CREATE TABLE session_v2 (id TEXT PRIMARY KEY, project_id, directory, title, time_created, time_updated);
        CREATE TABLE session_message (id TEXT PRIMARY KEY, session_id TEXT, type, seq, time_updated, data);
        CREATE UNIQUE INDEX session_message_session_seq_idx ON session_message (session_id, seq);
    """

    def begin(self, session: str) -> None:
        self.db.execute("INSERT INTO session_v2 VALUES (?1, 'p', '/work', ?1, ?2, ?2)", (session, self.now))

    def say(self, session: str, role: str, text: str) -> None:
        words = {"text": text} if role == "user" else {"content": [{"type": "text", "text": text}]}
        data = json.dumps({"time": {"created": self.now, "completed": self.now}, **words})
        add = "INSERT INTO session_message VALUES ('msg_' || ?3, ?1, ?2, ?3, ?3, ?4)"
        self.db.execute(add, (session, role, self.now, data))
        self.db.execute("UPDATE session_v2 SET time_updated = ? WHERE id = ?", (self.now, session))


class Hermes(Tool):
    name = "hermes"
    place = ".hermes/state.db"
    schema = """
        CREATE TABLE sessions (id TEXT PRIMARY KEY, source, started_at, message_count);
        CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, role, content, timestamp);
        CREATE INDEX idx_messages_session ON messages (session_id, timestamp);
    """

    def begin(self, session: str) -> None:
        self.db.execute("INSERT INTO sessions VALUES (?, 'cli', ?, 0)", (session, self.now / 1000))

    def say(self, session: str, role: str, text: str) -> None:
        self.db.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?)", (session, role, text, self.now / 1000))
        self.db.execute("UPDATE sessions SET message_count = message_count + 1 WHERE id = ?", (session,))


class Cursor(Tool):
    name = "cursor-editor"
    place = ".config/Cursor/User/globalStorage/state.vscdb"
    schema = """
        CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
        CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__(db)
        self.headers: dict[str, list[str]] = {}

    def begin(self, session: str) -> None:
        self.headers[session] = []

    def say(self, session: str, role: str, text: str) -> None:
        bubble_id = uuid.uuid5(uuid.NAMESPACE_OID, str(self.now))
        bubble = json.dumps({"type": 1 if role == "user" else 2, "text": text, "createdAt": self.now})
        self.headers[session].append(f'{{"bubbleId": "{bubble_id}"}}')
        chat = f'{{"lastUpdatedAt": {self.now}, "fullConversationHeadersOnly": [{", ".join(self.headers[session])}]}}'
        values = [(f"bubbleId:{session}:{bubble_id}", bubble), (f"composerData:{session}", chat)]
        self.db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", values)


def fill(tool: Tool, megabytes: float) -> list[str]:
    """Add sessions until the database has this size, and return their ids."""
    chance = random.Random(1)
    words = [chance.randbytes(chance.randint(2, 5)).hex() for _ in range(5000)]
    size_query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    sessions = []
    while tool.db.execute(size_query).fetchone() < (megabytes * 1e6,):
        session = str(uuid.UUID(int=chance.getrandbits(128)))
        sessions.append(session)
        with tool.db:
            tool.begin(session)
            for number in range(MESSAGES_IN_A_SESSION):
                tool.now += 1000
                text = " ".join(chance.choices(words, k=WORDS_IN_A_MESSAGE))
                tool.say(session, "assistant" if number % 2 else "user", text)
    return sessions


def sync(home: Path) -> tuple[float, int]:
    """Run `threadkeep sync`. Returns its time, and how many bytes it parsed."""
    kept = {name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPATH", "SYSTEMROOT")}
    environment = kept | {"HOME": str(home), "USERPROFILE": str(home), "THREADKEEP_ARCHIVE": str(home / "archive")}
    began = time.perf_counter()
    command = [sys.executable, "-m", "threadkeep", "sync", "--json"]
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    seconds = time.perf_counter() - began
    summary = json.loads(output)
    if summary["problems"] or summary["failed"] or not summary["new"] + summary["updated"]:
        sys.exit(f"The change was not read cleanly: {summary}")
    return seconds, sum(stage["bytes"] for stage in summary["stages"] if stage["stage"] == "parse")


def measure(kind: type[Tool], megabytes: float, messages: int) -> float:
    """Print the tool's figures, and return the median time of one message."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        path = home / kind.place
        path.parent.mkdir(parents=True)
        with closing(sqlite3.connect(path)) as db:
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
            tool = kind(db)
            sessions = fill(tool, megabytes)
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            first_seconds, _ = sync(home)
            print(
                f"{kind.name}: {path.stat().st_size / 1e6:,.0f} MB, {len(sessions):,} sessions, {first_seconds:.1f} s"
            )
            times = []
            for number in range(1, messages + 1):
                tool.now += 1000
                with db:
                    tool.say(sessions[len(sessions) // 2], "user", f"New message {number}")
                seconds, parsed = sync(home)
                times.append(seconds)
                print(f"  message {number}: {seconds:.2f} s, {parsed:,} bytes parsed")
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mb", type=float, default=1000)
    parser.add_argument("--only", default="")
    parser.add_argument("--messages", type=int, default=5)
    options = parser.parse_args()
    chosen = [kind for kind in (OpenCode, Hermes, Cursor) if re.search(options.only, kind.name)]
    medians = [measure(kind, options.mb, options.messages) for kind in chosen]
    sys.exit(1 if max(medians) >= LIMIT_SECONDS else 0)


if __name__ == "__main__":
    main()
