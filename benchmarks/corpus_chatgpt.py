"""A generated ChatGPT export."""

import json
import zipfile
from pathlib import Path

from corpus_author import Author, Record


def _message(author: Author, node: str, role: str, text: str) -> Record:
    return {
        "id": node,
        "author": {"role": role, "name": None, "metadata": {}},
        "create_time": author.now.timestamp(),
        "update_time": None,
        "content": {"content_type": "text", "parts": [text]},
        "status": "finished_successfully",
        "end_turn": role == "assistant",
        "weight": 1.0,
        "metadata": {"model_slug": "gpt-4o"} if role == "assistant" else {},
        "recipient": "all",
        "channel": None,
    }


def chatgpt_conversation(author: Author) -> Record:
    """A message tree in which some answers were regenerated, leaving a side branch."""
    author.begin()
    conversation = author.id()
    tally = author.truth["chatgpt"]
    began = author.now.timestamp()
    mapping: dict[str, Record] = {}

    def add(parent: str | None, role: str | None, text: str = "") -> str:
        node = author.id()
        author.tick()
        mapping[node] = {
            "id": node,
            "parent": parent,
            "children": [],
            "message": _message(author, node, role, text) if role else None,
        }
        if parent:
            mapping[parent]["children"].append(node)
        return node

    tally["sessions"] += 1
    node = add(None, None)
    for _ in range(author.turns()):
        tally["human_prompts"] += 1
        node = add(node, "user", author.plant(author.prose(140), conversation, "prompt", 0.002))
        if author.rng.random() < 0.1:
            add(node, "assistant", author.plant(author.prose(900), conversation, "side_branch", 0.01))
        node = add(node, "assistant", author.plant(author.prose(900), conversation, "answer", 0.002))
    return {
        "title": author.prose(15),
        "create_time": began,
        "update_time": author.now.timestamp(),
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
