"""Invented transcripts, in the shapes that the tools write."""

import io
import json
import uuid
import zipfile
from datetime import UTC, datetime, timedelta
from itertools import count

SONNET = "claude-sonnet-4-5-20250929"
_serial = count(1)


def new_id():
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(next(_serial))))


def jsonl(*records, escape=False):
    return b"".join(json.dumps(record, ensure_ascii=escape).encode() + b"\n" for record in records)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, value in members.items():
            bundle.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return buffer.getvalue()


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def text(words):
    return {"type": "text", "text": words}


class Transcript:
    def __init__(self, cwd="/home/dev/shop", start=datetime(2026, 3, 1, 9, tzinfo=UTC)):
        self.id, self.cwd, self.clock, self.records = new_id(), cwd, start, []

    def now(self):
        self.clock += timedelta(seconds=1)
        return self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    @property
    def data(self):
        return jsonl(*self.records)

    def save(self, home):
        return put(self.path(home), self.data)


class Claude(Transcript):
    """Each method adds lines and returns the last one."""

    last = agent = None
    model = SONNET

    def path(self, home):
        folder = home / ".claude/projects" / "".join(c if c.isalnum() else "-" for c in self.cwd)
        return folder / (f"{self.id}/subagents/agent-{self.agent}.jsonl" if self.agent else f"{self.id}.jsonl")

    def line(self, kind, **fields):
        record = {"parentUuid": self.last, "isSidechain": bool(self.agent), "cwd": self.cwd, "sessionId": self.id}
        record |= {"agentId": self.agent} if self.agent else {}
        record |= {"gitBranch": "main", "type": kind, "uuid": new_id(), "timestamp": self.now(), **fields}
        self.last = record["uuid"]
        self.records.append(record)
        return record

    def user(self, content, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, block, response=None, usage=None, stop="end_turn", **fields):
        usage = {"input_tokens": 10, "output_tokens": 5, **(usage or {})}
        content = [text(block) if isinstance(block, str) else block]
        message = {"id": f"msg_{response or new_id()}", "role": "assistant", "model": self.model, "content": content}
        return self.line("assistant", message=message | {"stop_reason": stop, "usage": usage}, **fields)

    def exchange(self, prompt, answer="Done.", **fields):
        self.user(prompt, **fields)
        return self.assistant(answer, **fields)

    def call(self, name, arguments, **options):
        """Returns the call's id."""
        call = f"toolu_{new_id()}"
        self.assistant({"type": "tool_use", "id": call, "name": name, "input": arguments}, **options)
        return call

    def result(self, call, output, failed=False, **fields):
        return self.user(
            [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}], **fields
        )

    def bash(self, command, output="ok", failed=False):
        return self.result(self.call("Bash", {"command": command}), output, failed)

    def fork(self):
        child = Claude(self.cwd, self.clock + timedelta(hours=1))
        child.records, child.last = [record | {"sessionId": child.id} for record in self.records], self.last
        return child

    def subagent(self, agent):
        child = Claude(self.cwd, self.clock)
        child.id, child.agent = self.id, agent
        return child


class Codex(Transcript):
    model = "gpt-5.3-codex"

    def __init__(self, cwd="/home/dev/shop", start=datetime(2026, 3, 1, 9, tzinfo=UTC), **header):
        super().__init__(cwd, start)
        self.total = {"input_tokens": 0, "cached_input_tokens": 0, "output_tokens": 0}
        self.add("session_meta", id=self.id, timestamp=self.now(), cwd=cwd, **header)

    def path(self, home):
        return home / f".codex/sessions/2026/03/01/rollout-2026-03-01T09-00-00-{self.id}.jsonl"

    def add(self, kind, /, **payload):
        self.records.append({"timestamp": self.now(), "type": kind, "payload": payload})
        return self.records[-1]

    def say(self, role, words):
        return self.add("response_item", type="message", role=role, content=[{"type": "input_text", "text": words}])

    def spend(self, prompt=1000, cached=900, output=20):
        last = {"input_tokens": prompt, "cached_input_tokens": cached, "output_tokens": output}
        self.total = {lane: self.total[lane] + last[lane] for lane in last}
        return self.add(
            "event_msg", type="token_count", info={"total_token_usage": self.total, "last_token_usage": last}
        )

    def ask(self, prompt):
        self.add("turn_context", turn_id=new_id(), model=self.model)
        self.say("user", prompt)
        self.add("event_msg", type="user_message", message=prompt)

    def exchange(self, prompt, answer="Done."):
        self.ask(prompt)
        self.say("assistant", answer)
        return self.spend()

    def run(self, command, output):
        call, arguments = f"call_{new_id()}", json.dumps({"cmd": command})
        self.add("response_item", type="function_call", name="exec_command", call_id=call, arguments=arguments)
        return self.add("response_item", type="function_call_output", call_id=call, output=output)

    def fork(self, **header):
        child = Codex(self.cwd, self.clock + timedelta(hours=1), forked_from_id=self.id, **header)
        child.records += [record | {"timestamp": child.records[0]["timestamp"]} for record in self.records]
        child.total = self.total
        return child


def chatgpt(*nodes, id=None, current=None, updated=1772355700.5, title="A chat"):
    """A chat from (name, parent, role, content[, further message fields]) rows. The top node is "root"."""
    mapping = {"root": {"id": "root", "message": None, "parent": None}}
    for number, (name, parent, role, content, *more) in enumerate(nodes):
        body = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
        message = {"id": name, "author": {"role": role}, "create_time": 1772355600.5 + number, "content": body}
        mapping[name] = {"id": name, "message": message | (more[0] if more else {}), "parent": parent}
    heading = {"id": id or new_id(), "title": title, "create_time": 1772355600.5, "update_time": updated}
    return heading | {"current_node": current or nodes[-1][0], "mapping": dict(sorted(mapping.items()))}


def claude_ai(*messages, id=None, **fields):
    when = "2026-03-01T09:00:00.000000Z"
    rows = [{"uuid": new_id(), "created_at": when, **message} for message in messages]
    return {
        "uuid": id or new_id(),
        "name": "A chat",
        "created_at": when,
        "updated_at": when,
        "chat_messages": rows,
        **fields,
    }
