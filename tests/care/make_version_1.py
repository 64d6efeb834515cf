"""Makes released_1.zip: an archive with its index, and a verified backup, as commit 934f766 writes them.

Run it with that commit installed, and name a new folder to serve as the home: `make_version_1.py /home/dev`.
"""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from builders import Claude, Codex, chatgpt, put
from helpers import configure

from threadkeep import Archive


def write_history(home):
    session = Claude()
    session.exchange("Why is the wombat test slow?", "It sleeps.")
    session.bash("pytest -q", "1 failed", failed=True)
    rollout = Codex()
    rollout.exchange("Rename the bilby module")
    gone = Claude()
    gone.exchange("Shared opening")
    fork = gone.fork()
    fork.exchange("The fork goes on")
    gone.exchange("The private dunnart")
    for transcript in (session, rollout, gone, fork):
        transcript.save(home)
    chats = [chatgpt(("q", "root", "user", f"What is a {name}?"), id=name) for name in ("quokka", "numbat")]
    put(home / "exports/conversations.json", json.dumps(chats).encode())
    for name, question in (("Garden (1)", "Will an echidna dig?"), ("Private potoroo", "Is a potoroo a pet?")):
        chunks = [{"role": "user", "text": question}, {"role": "model", "text": "It may."}]
        put(home / "exports" / name, json.dumps({"chunkedPrompt": {"chunks": chunks}}).encode())
    return session, gone


def make(home, target):
    archive = Archive(home / "archive")
    configure(archive, 'host = "laptop"\n')
    session, gone = write_history(home)
    archive.sync(home)
    del session.records[-2:]  # A second version of the file.
    session.exchange("Then wake it.")
    archive.sync(session.save(home))
    citations = {}
    for word in ("wombat", "bilby", "quokka", "echidna"):
        (hit,) = archive.search(word)
        citations[word] = archive.cite(hit.message_id).model_dump(include={"citation", "session_id", "text"})
        archive.note(hit.session_id, f"A remark of {len(word)} letters.", message=hit.message_id)
        archive.tag(hit.session_id, "animals")
    for name in ("numbat", gone.id, "Private potoroo"):
        archive.forget(name, dry_run=False)
    archive.backup(home / "backup")
    archive.verify_backup(home / "backup")
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("citations.json", json.dumps(citations, indent=1))
        for folder in ("archive", "backup", "exports", ".claude"):
            for path in sorted((home / folder).rglob("*")):
                if path.is_file() and not path.name.startswith(("pipeline.", "upgrade.")):
                    bundle.write(path, path.relative_to(home))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(folder)
    try:
        make(folder, Path(__file__).with_name("released_1.zip"))
    finally:
        shutil.rmtree(folder)
