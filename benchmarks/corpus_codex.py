"""Generated Codex rollouts."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from corpus_author import COMMANDS, PROJECTS, Author, Record, write_lines


def codex_session(author: Author, home: Path) -> int:
    """One Codex rollout: prose is written twice, and token counters are cumulative and repeated."""
    author.begin()
    session = author.id()
    cwd = f"/home/dev/src/{author.rng.choice(PROJECTS)}"
    tally = author.truth["codex"]
    path = home / f".codex/sessions/{author.now:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{session}.jsonl"
    records: list[Record] = []
    total: Counter[str] = Counter()
    rules = author.prose(2000)

    def add(kind: str, **payload: Any) -> None:
        records.append({"timestamp": author.tick(), "type": kind, "payload": payload})

    def say(role: str, text: str) -> None:
        part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
        add("response_item", type="message", role=role, content=[part])

    def count_tokens() -> None:
        cached = author.rng.randrange(20, 120_000)
        fresh = author.rng.randrange(20, 6000)
        out = author.rng.randrange(20, 900)
        last = {
            "input_tokens": cached + fresh,
            "cached_input_tokens": cached,
            "output_tokens": out,
            "reasoning_output_tokens": out // 3,
            "total_tokens": cached + fresh + out,
        }
        total.update(last)
        tally.update(input_tokens=fresh, cache_read_tokens=cached, output_tokens=out)
        info = {
            "total_token_usage": dict(total),
            "last_token_usage": last,
            "model_context_window": 258400,
        }
        for _ in range(2):
            add("event_msg", type="token_count", info=info, rate_limits={"limit_id": "codex"})

    tally["sessions"] += 1
    add(
        "session_meta",
        id=session,
        timestamp=author.tick(),
        cwd=cwd,
        originator="codex_cli_rs",
        cli_version="0.106.0",
        source="cli",
        model_provider="openai",
        base_instructions={"text": author.prose_pool[:12000]},
    )
    say("user", f"<environment_context>\n  <cwd>{cwd}</cwd>\n</environment_context>")
    for _ in range(author.turns()):
        prompt = author.plant(author.prose(140), session, "prompt", 0.01)
        tally["human_prompts"] += 1
        add(
            "turn_context",
            turn_id=author.id(),
            cwd=cwd,
            model="gpt-5.3-codex",
            user_instructions=rules,
        )
        say("user", prompt)
        add("event_msg", type="user_message", message=prompt, images=[])
        for _ in range(int(author.rng.expovariate(1 / 9))):
            call = author.token("call")
            failed = author.rng.random() < 0.1
            thought = author.prose(50)
            tally.update(tool_calls=1, failed_tool_calls=int(failed))
            add("event_msg", type="agent_reasoning", text=thought)
            add(
                "response_item",
                type="reasoning",
                content=None,
                encrypted_content=author.noise(1200),
                summary=[{"type": "summary_text", "text": thought}],
            )
            add(
                "response_item",
                type="function_call",
                name="exec_command",
                call_id=call,
                arguments=json.dumps({"cmd": author.rng.choice(COMMANDS), "workdir": cwd}),
            )
            output = author.plant(author.code(1200), session, "tool_output", 0.001)
            add(
                "response_item",
                type="function_call_output",
                call_id=call,
                output=(
                    f"Chunk ID: {call[-6:]}\nWall time: 0.05 seconds\nProcess exited with code "
                    f"{int(failed)}\nOriginal token count: {len(output) // 4}\nOutput:\n{output}"
                ),
            )
            count_tokens()
        answer = author.plant(author.prose(600), session, "answer", 0.01)
        add("event_msg", type="agent_message", message=answer)
        say("assistant", answer)
        count_tokens()
    return write_lines(path, records)
