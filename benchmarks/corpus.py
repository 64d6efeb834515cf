#!/usr/bin/env python3
"""Write a synthetic AI history of a chosen size, with the right answers beside it.

    corpus.py OUT --mb 500 --seed 1              # OUT/.claude, OUT/.codex
    corpus.py OUT --mb 0 --chatgpt-mb 300        # OUT/chatgpt-export.zip
    corpus.py OUT --mb 0 --whale-mb 2000         # one very long Claude Code session

OUT serves as a home folder. OUT/truth.json holds, per origin, the counts that a right
reader reports, and words planted exactly once for search to find. Record shapes and byte
shares follow public transcripts; the text is cut from this Python's standard library.
"""

from __future__ import annotations

import argparse
import base64
import json
import random
import re
import sysconfig
import uuid
import zipfile
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

Record = dict[str, Any]
START = datetime(2026, 1, 5, tzinfo=UTC)
PROJECTS = ["shop-api", "infra", "my_notes", "ml.pipeline", "web-app", "compiler", "dotfiles"]
COMMANDS = ["pytest -q", "git status", "git diff", "rg -n TODO", "npm test", "ls -la", "make"]
CLAUDE_MODELS = ["claude-sonnet-4-5-20250929", "claude-opus-4-6", "claude-haiku-4-5-20251001"]


class Author:
    """Seeded text, ids and clock, and the tally of what was written."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        self.code_pool = "".join(p.read_text("utf-8", "replace") for p in sources)
        self.prose_pool = re.sub(r"[\s*=+|-]{2,}", " ", " ".join(topics[k] for k in sorted(topics)))
        self.now = START
        self.truth: dict[str, Counter[str]] = defaultdict(Counter)
        self.needles: list[Record] = []
        self.planted: set[str] = set()

    def cut(self, pool: str, median: int, spread: float) -> str:
        size = min(int(self.rng.lognormvariate(0, spread) * median) + 8, 90_000)
        at = self.rng.randrange(len(pool) - size)
        return f"{pool[at : at + size]} {self.rng.getrandbits(32):08x}"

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
        self.now = START + timedelta(seconds=self.rng.randrange(300 * 86400))

    def tick(self) -> str:
        self.now += timedelta(milliseconds=self.rng.randrange(50, 9000))
        return self.now.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def turns(self) -> int:
        return min(1 + int(self.rng.lognormvariate(1.3, 1.2)), 300)


def write_lines(path: Path, records: list[Record], mode: str = "w") -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    data = "".join(json.dumps(r, ensure_ascii=False, separators=(",", ":")) + "\n" for r in records)
    with path.open(mode + "b") as out:
        return out.write(data.encode())


class ClaudeSession:
    """One Claude Code transcript: a line per content block, usage repeated on each."""

    def __init__(self, author: Author, project: str, parent: ClaudeSession | None = None) -> None:
        self.a, self.project, self.tally = author, project, author.truth["claude-code"]
        self.id = parent.id if parent else author.id()
        self.agent = f"a{author.rng.getrandbits(64):016x}" if parent else None
        self.cwd = f"/home/dev/src/{project}"
        self.model = author.rng.choice(CLAUDE_MODELS)
        self.records: list[Record] = []
        self.subagents: list[ClaudeSession] = []
        self.last: str | None = None
        self.tally["sessions"] += 1

    def plant(self, text: str, place: str, chance: float) -> str:
        return text if self.agent else self.a.plant(text, self.id, place, chance)

    def add(self, kind: str, **fields: Any) -> None:
        record = {
            "parentUuid": self.last,
            "isSidechain": bool(self.agent),
            "userType": "external",
            "cwd": self.cwd,
            "sessionId": self.id,
            "version": "2.1.39",
            "gitBranch": "main",
            **({"agentId": self.agent} if self.agent else {}),
            "type": kind,
            **fields,
            "uuid": self.a.id(),
            "timestamp": self.a.tick(),
        }
        self.last = record["uuid"]
        self.records.append(record)

    def reply(self, blocks: list[Record], stop: str) -> None:
        rng = self.a.rng
        usage = {
            "input_tokens": rng.randrange(1, 40),
            "cache_creation_input_tokens": rng.randrange(9000),
            "cache_read_input_tokens": rng.randrange(150_000),
            "output_tokens": rng.randrange(20, 1500),
            "service_tier": "standard",
        }
        self.tally.update(
            input_tokens=usage["input_tokens"],
            output_tokens=usage["output_tokens"],
            cache_write_tokens=usage["cache_creation_input_tokens"],
            cache_read_tokens=usage["cache_read_input_tokens"],
        )
        message_id, request_id = self.a.token("msg"), self.a.token("req")
        for block in blocks:
            final = block is blocks[-1]  # earlier lines hold a partial output count
            self.add(
                "assistant",
                requestId=request_id,
                message={
                    "model": self.model,
                    "id": message_id,
                    "type": "message",
                    "role": "assistant",
                    "content": [block],
                    "stop_reason": stop if final else None,
                    "stop_sequence": None,
                    "usage": usage if final else {**usage, "output_tokens": 2},
                },
            )

    def tool(self) -> tuple[str, Record, Any, Record]:
        """A call's name and input, the output that the model saw, and the tool's own copy."""
        a, roll = self.a, self.a.rng.random()
        path = f"{self.cwd}/src/module_{a.rng.randrange(200)}.py"
        if roll < 0.38:
            out = self.plant(a.code(450), "tool_output", 0.001)
            command = {"command": a.rng.choice(COMMANDS), "description": a.prose(25)}
            return "Bash", command, out, {"stdout": out, "stderr": "", "interrupted": False}
        if roll < 0.72:
            body = a.code(2200)
            shown = "\n".join(f"{n:6}→{line}" for n, line in enumerate(body.split("\n"), 1))
            return "Read", {"file_path": path}, shown, {"file": {"filePath": path, "content": body}}
        if roll < 0.985 or self.agent:
            old, new = a.code(180), a.code(300)
            copy = {
                "filePath": path,
                "oldString": old,
                "newString": new,
                "originalFile": a.code(3000),
                "userModified": False,
            }
            edit = {"file_path": path, "old_string": old, "new_string": new}
            return "Edit", edit, f"The file {path} has been updated successfully.", copy
        if roll < 0.988:
            image = a.noise(a.rng.randrange(20_000, 160_000))
            source = {"type": "base64", "media_type": "image/png", "data": image}
            copy = {"type": "image", "file": {"base64": image, "type": "image/png"}}
            return "Read", {"file_path": path + ".png"}, [{"type": "image", "source": source}], copy
        child, prompt = ClaudeSession(a, self.project, self), a.prose(500)
        answer = child.turn(prompt)
        self.subagents.append(child)
        task = {"description": "Look into it", "subagent_type": "Explore", "prompt": prompt}
        copy = {"status": "completed", "agentId": child.agent, "prompt": prompt}
        return "Task", task, [{"type": "text", "text": answer}], copy

    def step(self) -> None:
        a, call = self.a, self.a.token("toolu")
        name, arguments, output, copy = self.tool()
        blocks: list[Record] = []
        if a.rng.random() < 0.25:
            thought = self.plant(a.prose(300), "thinking", 0.002)
            blocks.append({"type": "thinking", "thinking": thought, "signature": a.noise(500)})
        if a.rng.random() < 0.45:
            blocks.append({"type": "text", "text": a.prose(100)})
        blocks.append({"type": "tool_use", "id": call, "name": name, "input": arguments})
        self.reply(blocks, "tool_use")
        if a.rng.random() < 0.8:
            hook = {"type": "hook_progress", "hookEvent": "PostToolUse", "command": "callback"}
            self.add("progress", data=hook, toolUseID=call, parentToolUseID=call)
        result = {"tool_use_id": call, "type": "tool_result", "content": output}
        if name == "Bash":
            result["is_error"] = a.rng.random() < 0.12
        self.tally.update(tool_calls=1, failed_tool_calls=int(result.get("is_error", False)))
        self.add("user", message={"role": "user", "content": [result]}, toolUseResult=copy)

    def turn(self, delegated: str | None = None) -> str:
        prompt = delegated or self.plant(self.a.prose(140), "prompt", 0.01)
        self.tally["human_prompts"] += delegated is None
        self.add("user", message={"role": "user", "content": prompt})
        for _ in range(int(self.a.rng.expovariate(1 / 9))):
            self.step()
        answer = self.plant(self.a.prose(600), "answer", 0.01)
        self.reply([{"type": "text", "text": answer}], "end_turn")
        return answer

    def fork(self) -> ClaudeSession:
        """A new file that replays this one's lines, with their uuids, under a new session id."""
        child = ClaudeSession(self.a, self.project)
        child.records = [{**r, "sessionId": child.id} for r in self.records]
        child.last = self.last
        return child

    def flush(self, home: Path) -> int:
        folder = home / ".claude/projects" / re.sub(r"\W|_", "-", self.cwd)
        size = write_lines(folder / f"{self.id}.jsonl", self.records, "a")
        for child in self.subagents:
            path = folder / self.id / "subagents" / f"agent-{child.agent}.jsonl"
            size += write_lines(path, child.records)
        self.records, self.subagents = [], []
        return size


def claude_family(author: Author, home: Path) -> int:
    author.begin()
    session = ClaudeSession(author, author.rng.choice(PROJECTS))
    for _ in range(author.turns()):
        session.turn()
    family = [session]
    if author.rng.random() < 0.08:
        family.append(session.fork())
        session.turn()  # both go on, so neither is a mere prefix of the other
        for _ in range(author.turns()):
            family[1].turn()
    return sum(member.flush(home) for member in family)


def claude_whale(author: Author, home: Path, size: int) -> None:
    session = ClaudeSession(author, "whale")
    while size > 0:
        session.turn()
        size -= session.flush(home)


def codex_session(a: Author, home: Path) -> int:
    """One Codex rollout: prose is written twice, and token counters are cumulative and repeated."""
    a.begin()
    session, cwd, tally = a.id(), f"/home/dev/src/{a.rng.choice(PROJECTS)}", a.truth["codex"]
    path = home / f".codex/sessions/{a.now:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{session}.jsonl"
    records: list[Record] = []
    total: Counter[str] = Counter()
    rules = a.prose(2000)

    def add(kind: str, **payload: Any) -> None:
        records.append({"timestamp": a.tick(), "type": kind, "payload": payload})

    def say(role: str, text: str) -> None:
        part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
        add("response_item", type="message", role=role, content=[part])

    def count() -> None:
        cached, fresh, out = (a.rng.randrange(20, n) for n in (120_000, 6000, 900))
        last = {
            "input_tokens": cached + fresh,
            "cached_input_tokens": cached,
            "output_tokens": out,
            "reasoning_output_tokens": out // 3,
            "total_tokens": cached + fresh + out,
        }
        total.update(last)
        tally.update(input_tokens=fresh, cache_read_tokens=cached, output_tokens=out)
        info = {"total_token_usage": dict(total), "last_token_usage": last, "model_context_window": 258400}
        for _ in range(2):
            add("event_msg", type="token_count", info=info, rate_limits={"limit_id": "codex"})

    tally["sessions"] += 1
    add(
        "session_meta",
        id=session,
        timestamp=a.tick(),
        cwd=cwd,
        originator="codex_cli_rs",
        cli_version="0.106.0",
        source="cli",
        model_provider="openai",
        base_instructions={"text": a.prose_pool[:12000]},
    )
    say("user", f"<environment_context>\n  <cwd>{cwd}</cwd>\n</environment_context>")
    for _ in range(a.turns()):
        prompt = a.plant(a.prose(140), session, "prompt", 0.01)
        tally["human_prompts"] += 1
        add("turn_context", turn_id=a.id(), cwd=cwd, model="gpt-5.3-codex", user_instructions=rules)
        say("user", prompt)
        add("event_msg", type="user_message", message=prompt, images=[])
        for _ in range(int(a.rng.expovariate(1 / 9))):
            call, failed, thought = a.token("call"), a.rng.random() < 0.1, a.prose(50)
            tally.update(tool_calls=1, failed_tool_calls=int(failed))
            add("event_msg", type="agent_reasoning", text=thought)
            add(
                "response_item",
                type="reasoning",
                content=None,
                encrypted_content=a.noise(1200),
                summary=[{"type": "summary_text", "text": thought}],
            )
            add(
                "response_item",
                type="function_call",
                name="exec_command",
                call_id=call,
                arguments=json.dumps({"cmd": a.rng.choice(COMMANDS), "workdir": cwd}),
            )
            output = a.plant(a.code(1200), session, "tool_output", 0.001)
            add(
                "response_item",
                type="function_call_output",
                call_id=call,
                output=(
                    f"Chunk ID: {call[-6:]}\nWall time: 0.05 seconds\nProcess exited with code "
                    f"{int(failed)}\nOriginal token count: {len(output) // 4}\nOutput:\n{output}"
                ),
            )
            count()
        answer = a.plant(a.prose(600), session, "answer", 0.01)
        add("event_msg", type="agent_message", message=answer)
        say("assistant", answer)
        count()
    return write_lines(path, records)


def chatgpt_conversation(a: Author) -> Record:
    """A message tree in which some answers were regenerated, leaving a side branch."""
    a.begin()
    conversation, tally, began = a.id(), a.truth["chatgpt"], a.now.timestamp()
    mapping: dict[str, Record] = {}

    def add(parent: str | None, role: str | None, text: str = "") -> str:
        node = a.id()
        a.tick()
        mapping[node] = {
            "id": node,
            "parent": parent,
            "children": [],
            "message": role
            and {
                "id": node,
                "author": {"role": role, "name": None, "metadata": {}},
                "create_time": a.now.timestamp(),
                "update_time": None,
                "content": {"content_type": "text", "parts": [text]},
                "status": "finished_successfully",
                "end_turn": role == "assistant",
                "weight": 1.0,
                "metadata": {"model_slug": "gpt-4o"} if role == "assistant" else {},
                "recipient": "all",
                "channel": None,
            },
        }
        if parent:
            mapping[parent]["children"].append(node)
        return node

    tally["sessions"] += 1
    node = add(None, None)
    for _ in range(a.turns()):
        tally["human_prompts"] += 1
        node = add(node, "user", a.plant(a.prose(140), conversation, "prompt", 0.002))
        if a.rng.random() < 0.1:
            add(node, "assistant", a.plant(a.prose(900), conversation, "side_branch", 0.01))
        node = add(node, "assistant", a.plant(a.prose(900), conversation, "answer", 0.002))
    return {
        "title": a.prose(15),
        "create_time": began,
        "update_time": a.now.timestamp(),
        "mapping": mapping,
        "current_node": node,
        "conversation_id": conversation,
        "id": conversation,
        "default_model_slug": "gpt-4o",
        "is_archived": False,
    }


def chatgpt_export(author: Author, path: Path, size: int) -> None:
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle,
        bundle.open("conversations.json", "w", force_zip64=True) as out,
    ):
        separator = b"["
        while size > 0:
            size -= out.write(separator + json.dumps(chatgpt_conversation(author)).encode())
            separator = b", "
        out.write(b"]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--mb", type=float, default=100, help="agent transcripts, 70%% Claude Code")
    parser.add_argument("--chatgpt-mb", type=float, default=0, help="unzipped size of the export")
    parser.add_argument("--whale-mb", type=float, default=0, help="size of the one long session")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.out.exists() and any(args.out.iterdir()):
        parser.error(f"{args.out} is not empty")
    args.out.mkdir(parents=True, exist_ok=True)
    author = Author(args.seed)
    for write, share in ((claude_family, 0.7), (codex_session, 0.3)):
        left = args.mb * 1e6 * share
        while left > 0:
            left -= write(author, args.out)
    if args.whale_mb:
        claude_whale(author, args.out, int(args.whale_mb * 1e6))
    if args.chatgpt_mb:
        chatgpt_export(author, args.out / "chatgpt-export.zip", int(args.chatgpt_mb * 1e6))
    truth = {"origins": author.truth, "needles": author.needles}
    (args.out / "truth.json").write_text(json.dumps(truth, indent=1), "utf-8")
    print(json.dumps(author.truth))


if __name__ == "__main__":
    main()
