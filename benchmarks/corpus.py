#!/usr/bin/env python3
"""Write a synthetic AI history of a chosen size, with the right answers beside it.

    corpus.py OUT --mb 500 --seed 1              # OUT/.claude, OUT/.codex
    corpus.py OUT --mb 0 --chatgpt-mb 300        # OUT/chatgpt-export.zip
    corpus.py OUT --mb 0 --whale-mb 2000         # one very long Claude Code session

OUT serves as a home folder. OUT/truth.json holds, per origin, the counts that a right
reader reports, and words planted exactly once for search to find. Record shapes and byte
shares follow public transcripts; the text is cut from this Python's standard library.
"""

import argparse
import json
from pathlib import Path

from corpus_author import Author
from corpus_chatgpt import chatgpt_export
from corpus_claude import claude_family, claude_whale
from corpus_codex import codex_session


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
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
