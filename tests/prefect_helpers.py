"""Real processes for the tests that start Prefect, and ways to see what they left."""

import json
import os
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing, contextmanager, suppress

import psutil
from builders import Claude

THREADKEEP = (sys.executable, "-m", "threadkeep")
PATIENCE = 150


def eventually(check, what="it"):
    deadline = time.monotonic() + PATIENCE
    while not (value := check()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(0.05)
    return value


def chat_about(home, words):
    chat = Claude()
    chat.exchange(words)
    chat.save(home)
    return chat


def prefect_rows(root, query):
    with closing(sqlite3.connect(root / "prefect/prefect.db", timeout=60)) as db:
        return db.execute(query).fetchall()


def upstream_tasks(root):
    """For the name of each task run, the names of those that Prefect draws an arrow from."""
    rows = prefect_rows(root, "SELECT id, name, task_inputs FROM task_run")
    names = {task_id: name for task_id, name, _ in rows}
    return {
        name: {names[earlier["id"]] for given in json.loads(inputs).values() for earlier in given}
        for _, name, inputs in rows
    }


def script(folder, text):
    path = folder / f"script_{uuid.uuid4().hex}.py"
    path.write_text(text, "utf-8")
    return sys.executable, str(path)


def failing_search(folder, error, times):
    """The command line, with a search stage that raises `error` so many times."""
    return script(
        folder,
        f"""
import apsw
from threadkeep.archive.search import indexer
from threadkeep.app.cli import main

real, left = indexer.index_batch, {times}

def index_batch(generation):
    global left
    if (left := left - 1) >= 0:
        raise {error}
    return real(generation)

indexer.index_batch = index_batch
main()
""",
    )


def run(*command, status=0, cwd=None, **environment):
    done = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, cwd=cwd, env=os.environ | environment, timeout=PATIENCE
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


class Family(subprocess.Popen):
    """A process whose descendants can be found by a mark in their environment, even once they are orphans."""

    def __init__(self, *command, environment=None, **options):
        self.mark = uuid.uuid4().hex
        marked = (environment or os.environ) | {"THREADKEEP_TEST_FAMILY": self.mark}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        super().__init__([*map(str, command)], env=marked, **options)

    def members(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("THREADKEEP_TEST_FAMILY") == self.mark:
                    found.append(process)
        return found

    def has(self, words):
        with suppress(psutil.Error):
            return [member for member in self.members() if words in " ".join(member.cmdline())]

    def __exit__(self, *details):
        for member in self.members():
            with suppress(psutil.Error):
                member.kill()
        super().__exit__(*details)


@contextmanager
def up(root, environment=None):
    """`threadkeep up`, and the settings that `threadkeep env` gives for it."""
    with Family(*THREADKEEP, "--archive", root, "up", "--port", "0", environment=environment) as process:
        process.announcement = process.stdout.readline()
        assert process.announcement, process.stderr.read() + (root / "prefect/up.log").read_text()
        yield process, json.loads(run(*THREADKEEP, "--archive", root, "env", "--json").stdout)
