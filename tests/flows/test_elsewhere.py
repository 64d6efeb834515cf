"""On the user's own Prefect server, and on a Dask cluster."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from builders import Claude, Codex, chatgpt, put, zipped
from helpers import configure, found, views
from prefect_helpers import THREADKEEP, Family, eventually, run, script

from threadkeep import Archive
from threadkeep.flows import quick_start

PREFECT = (sys.executable, "-m", "prefect", "--no-prompt")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
# Loaded by each Dask worker. The first one to stage a package dies right after, with its batch unfinished.
DIES_ONCE = """
import os, pathlib, sys
from threadkeep.archive.store import staging

real, here = vars(staging).setdefault("real", staging.write_package), pathlib.Path.cwd()  # Dask loads this twice.

def write_package(*arguments):
    package = real(*arguments)
    try:
        (here / "died").touch(exist_ok=False)
    except FileExistsError:
        (here / "went-on").touch()
        return package
    os._exit(9)

def no_databases(event, arguments):
    assert event != "sqlite3.connect" or arguments[0] == ":memory:", "A worker may be on another machine."

staging.write_package = write_package
sys.addaudithook(no_databases)
"""


def test_the_stock_route_runs_the_nightly_deployment(home, archive, tmp_path):
    chat = Claude()
    chat.exchange("stockade")
    chat.save(home)
    project = tmp_path / "project"
    put(project / "prefect.yaml", (Path(__file__).parents[2] / "prefect.yaml").read_bytes())
    (home / ".prefect").mkdir()
    quick_start.prepare_database(home / ".prefect/prefect.db")  # Only to save the seconds of its migrations.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "DO_NOT_TRACK": "1",
        "NO_PROXY": "127.0.0.1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_API_AUTH_STRING": f"me:{os.urandom(9).hex()}",
    }
    settings["PREFECT_API_AUTH_STRING"] = settings["PREFECT_SERVER_API_AUTH_STRING"]

    def is_healthy():
        try:
            return httpx.get(f"{settings['PREFECT_API_URL']}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with Family(*PREFECT, "server", "start", "--port", port, environment=os.environ | settings, **QUIET):
        eventually(is_healthy, "the server")
        run(*PREFECT, "work-pool", "create", "threadkeep", "--type", "process", **settings)
        run(*PREFECT, "deploy", "--all", cwd=project, **settings)
        run(*PREFECT, "deployment", "run", "ingest/nightly", **settings)
        run(*PREFECT, "worker", "start", "--pool", "threadkeep", "--run-once", **settings)
    assert found(archive, "stockade") == [chat.id] and archive.runs()[0].flow_run_id


def test_a_dask_cluster_that_loses_a_worker_gives_the_views_of_a_plain_run(home, archive, tmp_path):
    pytest.importorskip("prefect_dask")
    for number in range(6):
        chat, rollout = Claude(), Codex()
        for turn in range(8):
            chat.exchange(f"question {number} {turn}")
            chat.bash(f"make {turn}", "built " * 50)
            rollout.exchange(f"task {number} {turn}")
        fork = chat.fork()
        fork.exchange("another way")
        for transcript in (chat, fork, rollout):
            transcript.save(home)
    put(home / "export.zip", zipped({"conversations.json": [chatgpt(("q", "root", "user", "hello"))]}))
    with Archive(tmp_path / "plain") as plain:
        plain.sync(home)
        expected = views(plain)

    preload, address_file = put(tmp_path / "dies_once.py", DIES_ONCE.encode()), tmp_path / "scheduler.json"
    dask, shared = (sys.executable, "-m", "dask"), ("--scheduler-file", address_file, "--host", "127.0.0.1")
    shared += ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    worker = (
        *dask,
        "worker",
        *shared,
        "--nthreads",
        "1",
        "--no-nanny",
        "--preload",
        preload,
        "--local-directory",
        tmp_path,
    )
    with (
        Family(*dask, "scheduler", *shared, "--port", "0", **QUIET),
        Family(*worker, cwd=tmp_path, **QUIET) as one,
        Family(*worker, cwd=tmp_path, **QUIET) as other,
    ):
        eventually(lambda: address_file.exists() and address_file.read_text().rstrip().endswith("}"), "the scheduler")
        address = json.loads(address_file.read_text())["address"]
        configure(archive, f'dask_scheduler = "{address}"\nchunk_bytes = 4000')
        small_batches = "from threadkeep.archive.pipeline import plan\nplan.MIN_BATCH_BYTES = 32768"
        done = run(*script(tmp_path, f"{small_batches}\nfrom threadkeep.app.cli import main\nmain()"), "ingest", home)
        assert done.stderr == "" and {one.poll(), other.poll()} == {9, None}
    assert (tmp_path / "went-on").exists() and views(archive) == expected

    chat.exchange("one more")
    chat.save(home)
    refused = run(*THREADKEEP, "ingest", status=1).stderr
    assert refused.startswith(f"Error: No Dask scheduler answers at {address}") and "Traceback" not in refused
