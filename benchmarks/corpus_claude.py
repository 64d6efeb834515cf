"""Generated Claude Code transcripts."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from corpus_author import COMMANDS, PROJECTS, Author, Record, write_lines

CLAUDE_MODELS = ["claude-sonnet-4-5-20250929", "claude-opus-4-6", "claude-haiku-4-5-20251001"]


class ClaudeSession:
    """One Claude Code transcript: a line per content block, usage repeated on each."""

    def __init__(self, author: Author, project: str, parent: ClaudeSession | None = None) -> None:
        self.author = author
        self.project = project
        self.tally = author.truth["claude-code"]
        self.id = parent.id if parent else author.id()
        self.agent = f"a{author.rng.getrandbits(64):016x}" if parent else None
        self.cwd = f"/home/dev/src/{project}"
        self.model = author.rng.choice(CLAUDE_MODELS)
        self.records: list[Record] = []
        self.subagents: list[ClaudeSession] = []
        self.last: str | None = None
        self.tally["sessions"] += 1

    def plant(self, text: str, place: str, chance: float) -> str:
        return text if self.agent else self.author.plant(text, self.id, place, chance)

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
            "uuid": self.author.id(),
            "timestamp": self.author.tick(),
        }
        self.last = record["uuid"]
        self.records.append(record)

    def reply(self, blocks: list[Record], stop: str) -> None:
        rng = self.author.rng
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
        message_id = self.author.token("msg")
        request_id = self.author.token("req")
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
        """Invent a call. Returns its name and input, the output that the model saw, and the tool's own copy."""
        author = self.author
        roll = author.rng.random()
        path = f"{self.cwd}/src/module_{author.rng.randrange(200)}.py"
        if roll < 0.38:
            out = self.plant(author.code(450), "tool_output", 0.001)
            command = {"command": author.rng.choice(COMMANDS), "description": author.prose(25)}
            return "Bash", command, out, {"stdout": out, "stderr": "", "interrupted": False}
        if roll < 0.72:
            body = author.code(2200)
            shown = "\n".join(f"{n:6}→{line}" for n, line in enumerate(body.split("\n"), 1))
            return "Read", {"file_path": path}, shown, {"file": {"filePath": path, "content": body}}
        if roll < 0.985 or self.agent:
            old = author.code(180)
            new = author.code(300)
            copy = {
                "filePath": path,
                "oldString": old,
                "newString": new,
                "originalFile": author.code(3000),
                "userModified": False,
            }
            edit = {"file_path": path, "old_string": old, "new_string": new}
            return "Edit", edit, f"The file {path} has been updated successfully.", copy
        if roll < 0.988:
            image = author.noise(author.rng.randrange(20_000, 160_000))
            source = {"type": "base64", "media_type": "image/png", "data": image}
            copy = {"type": "image", "file": {"base64": image, "type": "image/png"}}
            return "Read", {"file_path": path + ".png"}, [{"type": "image", "source": source}], copy
        child = ClaudeSession(author, self.project, self)
        prompt = author.prose(500)
        answer = child.turn(prompt)
        self.subagents.append(child)
        task = {"description": "Look into it", "subagent_type": "Explore", "prompt": prompt}
        copy = {"status": "completed", "agentId": child.agent, "prompt": prompt}
        return "Task", task, [{"type": "text", "text": answer}], copy

    def step(self) -> None:
        """Add one tool call with its result."""
        author = self.author
        call = author.token("toolu")
        name, arguments, output, copy = self.tool()
        blocks: list[Record] = []
        if author.rng.random() < 0.25:
            thought = self.plant(author.prose(300), "thinking", 0.002)
            blocks.append({"type": "thinking", "thinking": thought, "signature": author.noise(500)})
        if author.rng.random() < 0.45:
            blocks.append({"type": "text", "text": author.prose(100)})
        blocks.append({"type": "tool_use", "id": call, "name": name, "input": arguments})
        self.reply(blocks, "tool_use")
        if author.rng.random() < 0.8:
            hook = {"type": "hook_progress", "hookEvent": "PostToolUse", "command": "callback"}
            self.add("progress", data=hook, toolUseID=call, parentToolUseID=call)
        result = {"tool_use_id": call, "type": "tool_result", "content": output}
        if name == "Bash":
            result["is_error"] = author.rng.random() < 0.12
        self.tally.update(tool_calls=1, failed_tool_calls=int(result.get("is_error", False)))
        self.add("user", message={"role": "user", "content": [result]}, toolUseResult=copy)

    def turn(self, delegated: str | None = None) -> str:
        """Add a prompt, some tool calls and an answer. `delegated` is the task of a subagent."""
        prompt = delegated or self.plant(self.author.prose(140), "prompt", 0.01)
        if delegated is None:
            self.tally["human_prompts"] += 1
        self.add("user", message={"role": "user", "content": prompt})
        for _ in range(int(self.author.rng.expovariate(1 / 9))):
            self.step()
        answer = self.plant(self.author.prose(600), "answer", 0.01)
        self.reply([{"type": "text", "text": answer}], "end_turn")
        return answer

    def fork(self) -> ClaudeSession:
        """Start a file that replays this one's lines, with their uuids, under a new session id."""
        child = ClaudeSession(self.author, self.project)
        child.records = [{**record, "sessionId": child.id} for record in self.records]
        child.last = self.last
        return child

    def flush(self, home: Path) -> int:
        """Append the new records to the session's files, and return the bytes written."""
        folder = home / ".claude/projects" / re.sub(r"\W|_", "-", self.cwd)
        size = write_lines(folder / f"{self.id}.jsonl", self.records, "a")
        for child in self.subagents:
            path = folder / self.id / "subagents" / f"agent-{child.agent}.jsonl"
            size += write_lines(path, child.records)
        self.records = []
        self.subagents = []
        return size


def claude_family(author: Author, home: Path) -> int:
    author.begin()
    session = ClaudeSession(author, author.rng.choice(PROJECTS))
    for _ in range(author.turns()):
        session.turn()
    family = [session]
    if author.rng.random() < 0.08:
        fork = session.fork()
        family.append(fork)
        session.turn()  # both go on, so neither is a mere prefix of the other
        for _ in range(author.turns()):
            fork.turn()
    return sum(member.flush(home) for member in family)


def claude_whale(author: Author, home: Path, size: int) -> None:
    session = ClaudeSession(author, "whale")
    while size > 0:
        session.turn()
        size -= session.flush(home)
