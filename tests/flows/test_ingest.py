"""`threadkeep ingest` on its temporary server."""

import json
import os
import re
import signal
import socket
import sqlite3
import sys
from contextlib import closing

import pytest
from builders import Claude, chatgpt, put, zipped
from helpers import found, views
from prefect_helpers import THREADKEEP, Family, eventually, failing_search, prefect_rows, run, script, upstream_tasks

from threadkeep import Archive
from threadkeep.flows import quick_start

SECRET = "zanzibar"
# Small inputs take the path of large ones: worker processes and many batches.
AS_IF_LARGE = """
from threadkeep.archive.pipeline import plan, pools
pools.PROCESSES_ABOVE = 0
plan.MIN_BATCH_BYTES = 256
"""


def session(home, words=SECRET):
    chat = Claude()
    chat.exchange(f"Tell me about {words}")
    chat.bash(f"echo {words}", words)
    chat.save(home)
    return chat


def prefect_state(root):
    return b"".join(path.read_bytes() for path in (root / "prefect").rglob("*") if path.is_file())


def test_a_first_ingest_is_a_quiet_private_flow_of_real_tasks(home, archive, tmp_path):
    chat = session(home)
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        url = f"http://127.0.0.1:{theirs.getsockname()[1]}"
        profile = f'active = "mine"\n[profiles.mine]\nPREFECT_API_URL = "{url}/api"\n'
        put(home / ".prefect/profiles.toml", profile.encode())
        put(tmp_path / ".env", f"PREFECT_API_URL={url}/api\nPREFECT_PROFILE=gone\n".encode())
        environment = {"PREFECT_API_URL": f"{url}/api", "PREFECT_API_KEY": "key", "HTTP_PROXY": url, "ALL_PROXY": url}
        with Family(*THREADKEEP, "ingest", "--json", cwd=tmp_path, environment=os.environ | environment) as process:
            output, errors = process.communicate()
            assert (process.returncode, errors, process.members()) == (0, "", [])
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.accept()

    stages = {stage["stage"]: stage for stage in json.loads(output)["stages"]}
    assert set(stages) == {"acquire", "parse", "staging", "commit", "lineage", "search", "insights"}
    tasks = prefect_rows(archive.root, "SELECT name, state_type FROM task_run")
    assert sorted(tasks) == sorted((f"{name} 1", "COMPLETED") for name in stages if name != "staging")
    assert prefect_rows(archive.root, "SELECT id, state_type FROM flow_run") == [
        (archive.runs()[0].flow_run_id, "COMPLETED")
    ]
    ((table,),) = prefect_rows(archive.root, "SELECT data FROM artifact WHERE key = 'stage-timings'")
    assert {row["stage"]: row["rows"] for row in json.loads(json.loads(table))} == {
        name: stage["rows"] for name, stage in stages.items()
    }
    assert set(found(archive, SECRET)) == {chat.id}
    assert SECRET.encode() not in prefect_state(archive.root)
    assert (archive.root / "prefect/server.log").read_text() == ""
    assert [path.name for path in (home / ".prefect").iterdir()] == ["profiles.toml"]


def test_a_backfill_needs_no_up_and_prints_a_line_for_each_export(archive, tmp_path):
    export = zipped({"conversations.json": [chatgpt(("q", "root", "user", SECRET))]})
    put(tmp_path / "zips/bad.zip", export[:40])
    put(tmp_path / "zips/good.zip", export)
    lines = run(*THREADKEEP, "backfill", tmp_path / "zips", status=1).stdout.splitlines()
    assert [" ".join(line.split()) for line in lines[1:3]] == ["bad.zip 0 0 0 0 1", "good.zip 1 0 0 0 0"]
    subflows = "SELECT name, state_type FROM flow_run WHERE parent_task_run_id NOTNULL ORDER BY 1"
    assert prefect_rows(archive.root, subflows) == [("bad.zip", "FAILED"), ("good.zip", "COMPLETED")]
    assert SECRET.encode() not in prefect_state(archive.root)


def test_with_nothing_to_do_prefect_is_never_loaded(home, archive):
    session(home)
    archive.sync()
    done = run(sys.executable, "-X", "importtime", "-m", "threadkeep", "ingest", "--json")
    assert json.loads(done.stdout)["unchanged"] == 1
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "threadkeep.flows.launch" in imported and "prefect" not in imported
    assert not (archive.root / "prefect").exists()


def test_a_plain_script_ingests_twice_and_keeps_its_own_environment(home, archive, tmp_path):
    session(home)
    elsewhere = tmp_path / ("caf\udce9" if sys.platform == "linux" else "café")
    other = session(elsewhere, "narwhals")
    program = f"""
import os, sys
from threadkeep import Archive
{AS_IF_LARGE}
class Observer:
    stages = set()
    def progress(self, stage, done, total): self.stages.add(stage)

print("started")
before = dict(os.environ)
print(Archive().ingest().new, Archive().ingest({str(elsewhere)!a}, observer=Observer()).new)
print("search" in Observer.stages, "prefect" in sys.modules, before == dict(os.environ))
print(Archive().rebuild().new)
"""
    done = run(*script(tmp_path, program))
    assert (done.stdout, done.stderr) == ("started\n1 1\nTrue False True\n2\n", "")
    assert prefect_rows(archive.root, "SELECT state_type FROM flow_run") == [("COMPLETED",)] * 2
    assert set(found(archive, "narwhals")) == {other.id}


def test_every_batch_of_a_large_pass_is_a_numbered_task_with_its_edges(home, archive, tmp_path):
    for _ in range(6):
        session(home)
    done = run(*script(tmp_path, f"{AS_IF_LARGE}\nfrom threadkeep.app.cli import main\nmain()"), "ingest", "--json")
    summary = json.loads(done.stdout)
    assert summary["new"] == len(set(found(archive, SECRET, limit=100))) == 6

    follows = upstream_tasks(archive.root)
    batches = {stage["stage"]: stage["batches"] for stage in summary["stages"] if stage["stage"] != "staging"}
    assert set(follows) == {f"{stage} {number + 1}" for stage, count in batches.items() for number in range(count)}
    assert batches["commit"] >= 6
    edges = {(earlier.split()[0], name.split()[0]) for name, before in follows.items() for earlier in before}
    assert {(earlier, later) for earlier, later in edges if earlier != later} == {
        ("acquire", "parse"),
        ("parse", "commit"),
        ("commit", "search"),
        ("commit", "lineage"),
        ("lineage", "insights"),
    }
    assert all(before for name, before in follows.items() if not name.startswith("acquire"))
    assert all(f"commit {number}" in follows[f"commit {number + 1}"] for number in range(1, batches["commit"]))


def test_each_stage_is_retried_after_it_has_done_its_work(home, archive, tmp_path):
    session(home)
    with Archive(tmp_path / "plain") as plain:
        plain.sync()
        expected = views(plain)
    program = """
import apsw
from threadkeep.archive.pipeline.stages import Context
from threadkeep.app.cli import main

real = Context.call
failed = set()

def call(self, function, *arguments, **options):
    result = real(self, function, *arguments, **options)
    if function not in failed:
        failed.add(function)
        raise apsw.BusyError("locked")
    return result

Context.call = call
main()
"""
    run(*script(tmp_path, program), "ingest")
    stages = ["acquire", "commit", "insights", "lineage", "parse", "search"]
    tasks = prefect_rows(archive.root, "SELECT name, run_count, state_type FROM task_run ORDER BY name")
    assert tasks == [(f"{stage} 1", 2, "COMPLETED") for stage in stages]
    counted = {timing.stage: (timing.retries, timing.failures) for timing in archive.runs()[0].stages}
    assert counted == dict.fromkeys(stages, (1, 1)) | {"staging": (0, 0)}
    assert views(archive) == expected and found(archive, SECRET)


def test_an_unknown_release_of_prefect_is_started_through_its_public_api(home, archive, tmp_path):
    chat = session(home)
    # Every process of the run loads this, the server's too.
    unknown = """
from threadkeep.flows import quick_start

quick_start.KNOWN_RELEASES = ("0.",)
for shortcut in ("prepare_database", "temporary_app", "load_client", "send_events"):
    setattr(quick_start, shortcut, None)
"""
    put(tmp_path / "site/sitecustomize.py", unknown.encode())
    search_path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    assert run(*THREADKEEP, "ingest", PYTHONPATH=search_path).stderr == ""
    assert set(found(archive, SECRET)) == {chat.id}
    assert prefect_rows(archive.root, "SELECT state_type, count(*) FROM task_run GROUP BY 1") == [("COMPLETED", 6)]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=lambda s: s.name)
def test_no_process_outlives_an_ingest_that_is_stopped(home, archive, tmp_path, ending):
    chat = session(home)
    stalls = """
import time
from threadkeep.archive.pipeline import stages
from threadkeep.app.cli import main
real = stages.Context.call

def call(self, function, *arguments, **options):
    if function.__name__ == 'settle':
        print(flush=True)
        return real(self, time.sleep, 600)
    return real(self, function, *arguments, **options)

stages.Context.call = call
main()
"""
    with Family(*script(tmp_path, AS_IF_LARGE + stalls), "ingest") as process:
        process.stdout.readline()
        eventually(lambda: len(process.has("import serve") or ()) > 1)
        process.send_signal(ending)
        _, errors = process.communicate(timeout=200)
        assert process.returncode and "Traceback" not in errors, errors
        eventually(lambda: not process.members(), "its processes to end")
    archive.sync()
    assert set(found(archive, SECRET)) == {chat.id}


def test_a_server_that_dies_is_an_error_and_loses_nothing(home, archive, tmp_path):
    chat = session(home)
    program = """
import psutil
from threadkeep.archive.search import indexer
from threadkeep.app.cli import main
real = indexer.index_batch
indexer.index_batch = lambda *arguments: [child.kill() for child in psutil.Process().children()] and real(*arguments)
main()
"""
    done = run(*script(tmp_path, program), "ingest", status=1)
    assert done.stderr.startswith("Error: Prefect's server") and len(done.stderr.splitlines()) == 1
    assert set(found(archive, SECRET)) == {chat.id}


def test_the_snapshot_is_what_prefects_migrations_make(tmp_path):
    def contents(path):
        with closing(sqlite3.connect(path)) as db:
            # Alembic writes a table's constraints in any order.
            return sorted(sorted(re.split(r", | \);", " ".join(statement.split()))) for statement in db.iterdump())

    is_current = quick_start.prepare_database(tmp_path / "ours.db")
    (tmp_path / "theirs").mkdir()
    if not is_current:
        pytest.skip("Another release of Prefect is installed, which migrates the snapshot itself.")
    assert contents(tmp_path / "ours.db") == contents(quick_start.migrate_anew(tmp_path / "theirs", os.environ))


def test_a_database_of_another_release_is_migrated_and_a_bugs_message_stays_out_of_it(home, archive, tmp_path):
    session(home)
    (archive.root / "prefect").mkdir(parents=True)
    quick_start.prepare_database(archive.root / "prefect/prefect.db")
    prefect_rows(archive.root, "PRAGMA user_version = 1")

    done = run(*failing_search(tmp_path, "KeyError('zanz' + 'ibar')", 1), "ingest", status=1)
    assert f"KeyError: '{SECRET}'" in done.stderr and SECRET in archive.runs()[0].error
    assert prefect_rows(archive.root, "SELECT run_count, state_type FROM task_run WHERE name = 'search 1'") == [
        (1, "FAILED")
    ]
    assert b"KeyError at" in prefect_state(archive.root) and SECRET.encode() not in prefect_state(archive.root)
    assert prefect_rows(archive.root, "PRAGMA user_version") == [(quick_start.installed_release(),)]
