"""Recall of search by words, by meaning and by both: python benchmarks/meaning.py [MODEL]

meaning.tsv holds invented exchanges, each with two queries that should find it: a paraphrase, and a word from its
text. All are model-written and model-labelled. The demo history is ingested too, as further wrong answers.
"""

import csv
import json
import sys
import tempfile
from pathlib import Path

from threadkeep import Archive

HERE = Path(__file__).parent


def chat(number, case):
    """Make a case into a conversation of a Claude.ai export."""
    messages = [
        {
            "uuid": f"{number}-{sender}",
            "sender": sender,
            "text": case[part],
            "created_at": "2026-03-01T09:00:00Z",
        }
        for sender, part in (("human", "prompt"), ("assistant", "answer"))
    ]
    return {
        "uuid": f"case-{number}",
        "name": "",
        "created_at": "2026-03-01T09:00:00Z",
        "chat_messages": messages,
    }


def recall(rankings, top):
    """Return the share of cases whose own conversation is among their first `top` hits."""
    found = [f"case-{number}" in ranking[:top] for number, ranking in enumerate(rankings)]
    return sum(found) / len(found)


def main(model="Xenova/all-MiniLM-L6-v2"):
    with (HERE / "meaning.tsv").open(encoding="utf-8") as file:
        cases = list(csv.DictReader(file, delimiter="\t"))
    with tempfile.TemporaryDirectory() as scratch, Archive(Path(scratch, "archive")) as archive:
        archive.root.mkdir()
        (archive.root / "settings.toml").write_text(f"embedding_model = '{model}'", "utf-8")
        export = Path(scratch, "conversations.json")
        chats = [chat(number, case) for number, case in enumerate(cases)]
        export.write_text(json.dumps(chats), "utf-8")
        summary = archive.sync(export, HERE.parent / "data" / "history")
        if summary.failed:
            sys.exit(summary.failed[0].error)
        searches = {
            "`search`": archive.search,
            "`search --semantic`": archive.semantic_search,
            "`search --hybrid`": lambda query: archive.semantic_search(query, hybrid=True),
        }
        print(f"{len(cases)} queries of each kind, {summary.new} sessions, {model}\n")
        print("| Search | Paraphrase, first | Paraphrase, top 5 | Keyword, first | Keyword, top 5 |")
        print("|---|--:|--:|--:|--:|")
        for name, search in searches.items():
            recalls = []
            for kind in ("paraphrase", "keyword"):
                rankings = [[hit.native_id for hit in search(case[kind])] for case in cases]
                recalls += [f"{recall(rankings, top):.0%}" for top in (1, 5)]
            print(f"| {name} | {' | '.join(recalls)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
