"""`threadkeep up`: one real server and worker, shared by these tests."""

import json
import os
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest
from builders import chatgpt, claude_ai, put, zipped
from helpers import configure, found
from prefect_helpers import THREADKEEP, Family, chat_about, eventually, failing_search, prefect_rows, run, script, up

from threadkeep import Archive
from threadkeep.archive.merge import keys
from threadkeep.archive.store.lock import pipeline_lock

PREFECT = (sys.executable, "-m", "prefect", "--no-prompt")
SCHEDULER_SECONDS = 8  # A time that has passed when the scheduler sees it gets no run.


def bare_environment(home):
    kept = ("PATH", "PYTHONPATH", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "LANG")
    return {name: os.environ[name] for name in kept if name in os.environ} | dict.fromkeys(
        ("HOME", "USERPROFILE"), str(home)
    )


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("up")
    (folder / "home").mkdir()
    with Archive(folder / "archive") as archive, up(archive.root, bare_environment(folder / "home")) as (_, settings):
        login = tuple(settings["PREFECT_API_AUTH_STRING"].split(":"))
        with httpx.Client(base_url=settings["PREFECT_API_URL"], auth=login, trust_env=False, timeout=120) as api:
            yield SimpleNamespace(archive=archive, home=folder / "home", settings=settings, api=api)


def threadkeep_in(served, *words, command=THREADKEEP, status=0):
    return run(*command, "--archive", served.archive.root, *words, status=status, HOME=str(served.home))


def environment_of(served):
    return os.environ | {"HOME": str(served.home), "THREADKEEP_ARCHIVE": str(served.archive.root)}


def start(api, deployment, **parameters):
    deployment_id = api.get(f"/deployments/name/{deployment}").json()["id"]
    created = api.post(f"/deployments/{deployment_id}/create_flow_run", json={"parameters": parameters})
    assert created.is_success, created.text
    return created.json()["id"]


def state(api, run_id):
    return api.get(f"/flow_runs/{run_id}").json()["state_type"]


def outcome(api, run_id):
    eventually(lambda: state(api, run_id) not in ("SCHEDULED", "PENDING", "RUNNING"), "the run to end")
    return state(api, run_id)


def task(api, run_id, name):
    """It is recorded a moment after it ends."""
    wanted = {"flow_runs": {"id": {"any_": [run_id]}}, "task_runs": {"name": {"any_": [f"{name} 1"]}}}

    def ended():
        return [
            t
            for t in api.post("/task_runs/filter", json=wanted).json()
            if t["end_time"] and t["state_type"] != "RUNNING"
        ]

    return eventually(ended, f"the task {name}")[0]


def table(api, key):
    return json.loads(api.get(f"/artifacts/{key}/latest").json()["data"])


def test_only_the_password_opens_the_server_and_no_web_page_can(served):
    api = served.api
    assert api.base_url.host == "127.0.0.1"
    assert api.post("/deployments/filter").status_code == 200
    assert api.post("/deployments/filter", auth=None).status_code == 401
    assert api.post("/deployments/filter", auth=("threadkeep", "wrong")).status_code == 401
    asking = {"Origin": "https://example.com", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in api.options("/deployments/filter", headers=asking).headers
    page = api.get(served.archive.prefect_server().ui_url, auth=None)
    assert page.status_code == 200 and "<html" in page.text
    assert api.get("/admin/settings").json()["server"]["analytics_enabled"] is False


def test_the_nightly_deployment_runs_from_the_prefect_command(served, tmp_path, monkeypatch):
    chat = chat_about(served.home, "nightjar")
    shared = tmp_path / "shared"
    shared.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(served.home))
    keys.make_key()
    configure(served.archive, f"shared_folder = {json.dumps(str(shared))}")
    run(*PREFECT, "deployment", "run", "ingest/nightly", "--watch", **served.settings)
    configure(served.archive, "")
    assert found(served.archive, "nightjar") == [chat.id]
    latest = served.archive.runs()[0]
    (busy,) = (stage.busy_seconds for stage in latest.stages if stage.stage == "parse")
    assert task(served.api, latest.flow_run_id, "parse")["state_type"] == "COMPLETED"
    assert [row["busy s"] for row in table(served.api, "stage-timings") if row["stage"] == "parse"] == [round(busy, 3)]
    assert table(served.api, "sessions")[0]["new sessions"] == 1
    assert len(list(shared.glob("*/*.age"))) == 2  # A pack and the catalog.


def test_a_schedule_starts_a_run(served):
    chat = chat_about(served.home, "clockwork")
    nightly = served.api.get("/deployments/name/ingest/nightly").json()
    assert [each["schedule"]["cron"] for each in nightly["schedules"]] == ["0 3 * * *"]
    soon = datetime.now(UTC) + timedelta(seconds=SCHEDULER_SECONDS)
    once = {"rrule": f"DTSTART:{soon:%Y%m%dT%H%M%S}\nRRULE:FREQ=DAILY;COUNT=1", "timezone": "UTC"}
    assert served.api.post(f"/deployments/{nightly['id']}/schedules", json=[{"schedule": once}]).is_success
    assert served.api.post(f"/deployments/{nightly['id']}/schedule", json={}).is_success
    eventually(lambda: found(served.archive, "clockwork") == [chat.id], "the scheduled run")
    run_id = served.archive.runs()[0].flow_run_id
    assert outcome(served.api, run_id) == "COMPLETED"
    assert served.api.get(f"/flow_runs/{run_id}").json()["auto_scheduled"]


def test_each_parameter_has_help(served):
    for deployment in served.api.post("/deployments/filter").json():
        parameters = deployment["parameter_openapi_schema"]["properties"]
        assert parameters and all(parameter["description"] for parameter in parameters.values())


def test_the_ui_calls_the_api_at_the_name_that_it_was_opened_by(served):
    at_localhost = served.api.base_url.copy_with(host="localhost", path="/ui-settings")
    api_url = at_localhost.join(served.api.get(at_localhost).json()["api_url"])
    assert api_url.host == "localhost" and served.api.get(f"{api_url}/admin/version").is_success


def test_a_relative_archive_is_refused(served):
    run_id = start(served.api, "ingest/nightly", archive="mine")
    assert outcome(served.api, run_id) == "FAILED"
    assert "relative path" in served.api.get(f"/flow_runs/{run_id}").json()["state"]["message"]
    assert not list(served.archive.root.rglob("mine"))


def test_a_run_names_each_input_that_failed(served, tmp_path):
    page = put(tmp_path / "export.zip", b"<!doctype html><title>Sign in</title>")
    run_id = start(served.api, "ingest/nightly", paths=[str(page), "downloads/export.zip"])
    assert outcome(served.api, run_id) == "FAILED"
    assert str(page) in served.api.get(f"/flow_runs/{run_id}").json()["state"]["message"]
    reasons = {row["input"]: row["reason"] for row in table(served.api, "failed-inputs")}
    assert "web page" in reasons.pop(str(page))
    assert ["was relative" in reason for reason in reasons.values()] == [True]


def test_a_run_whose_process_is_killed_leaves_no_task_running_and_is_listed(served, tmp_path):
    chat_about(served.home, "mayfly")
    program = """
import time
from threadkeep.archive.search import indexer
from threadkeep.app.cli import main

indexer.index_batch = lambda generation: time.sleep(600)
main()
"""
    running = "SELECT flow_run_id FROM task_run WHERE name = 'search 1' AND state_type = 'RUNNING'"
    with Family(*script(tmp_path, program), "ingest", environment=environment_of(served)) as process:
        ((run_id,),) = eventually(lambda: prefect_rows(served.archive.root, running), "the search task")
        process.kill()
    assert outcome(served.api, run_id) == "CRASHED"
    assert task(served.api, run_id, "search")["state_type"] == "CRASHED"
    killed = served.archive.runs()[0]
    assert (killed.flow_run_id, killed.error) == (run_id, "Interrupted.")
    threadkeep_in(served, "sync")


def test_a_stage_that_fails_for_a_while_is_retried(served, tmp_path):
    chat = chat_about(served.home, "retriever")
    threadkeep_in(served, "ingest", command=failing_search(tmp_path, "apsw.BusyError('locked')", 2))
    assert found(served.archive, "retriever") == [chat.id]
    search = task(served.api, served.archive.runs()[0].flow_run_id, "search")
    assert (search["run_count"], search["state_type"]) == (3, "COMPLETED")


def test_a_stage_that_outlasts_its_retries_fails_the_run_and_is_finished_by_the_next(served, tmp_path):
    chat, archive = chat_about(served.home, "debtor"), served.archive
    done = threadkeep_in(served, "ingest", command=failing_search(tmp_path, "apsw.BusyError('locked')", 99), status=1)
    assert "The search stage failed" in done.stderr and "Traceback" not in done.stderr
    failed = archive.runs()[0]
    assert (state(served.api, failed.flow_run_id), failed.new) == ("FAILED", 1) and "locked" in failed.error
    assert task(served.api, failed.flow_run_id, "search")["run_count"] == 4
    assert "search.db" in failed.error
    assert [
        (row["retries"], row["failures"]) for row in table(served.api, "stage-timings") if row["stage"] == "search"
    ] == [(3, 4)]
    owed = archive.status().owed
    assert (owed.search_messages, owed.lineage_sessions, owed.insight_sessions) == (2, 0, 0)

    summary = json.loads(threadkeep_in(served, "ingest", "--json").stdout)
    assert [stage["stage"] for stage in summary["stages"]] == ["search"]
    assert found(archive, "debtor") == [chat.id] and not archive.status().owed.search_messages


def test_a_backfill_counts_each_export_and_a_bad_one_fails_alone(served, tmp_path):
    asked = ("b1", "root", "user", "heron")
    kept, grown = chatgpt(("a1", "root", "user", "egret")), chatgpt(asked)
    later = chatgpt(asked, ("b2", "b1", "assistant", "stork"), id=grown["id"], updated=1772455700.5)
    march = zipped({"conversations.json": [kept, grown]})
    put(tmp_path / "zips/1-march.zip", march)
    put(tmp_path / "zips/2-torn.zip", march[:40])
    put(tmp_path / "zips/3/april.ZIP", zipped({"conversations.json": [kept, later]}))
    put(tmp_path / "zips/4-march again.zip", march)
    put(
        tmp_path / "zips/5-claude.zip", zipped({"conversations.json": [claude_ai({"sender": "human", "text": "ibis"})]})
    )

    done = threadkeep_in(served, "backfill", tmp_path / "zips", "--json", status=1)
    rows = [(e["new"], e["updated"], e["unchanged"], len(e["errors"])) for e in json.loads(done.stdout)]
    assert rows == [(2, 0, 0, 0), (0, 0, 0, 1), (0, 1, 1, 0), (0, 0, 2, 0), (1, 0, 0, 0)]
    assert "2-torn.zip" in done.stderr and len(done.stderr.splitlines()) == 1
    assert [(r["new"], r["updated"], r["unchanged"], r["failed"]) for r in table(served.api, "backfill")] == rows
    assert found(served.archive, "stork") == [grown["id"]]

    assert outcome(served.api, start(served.api, "backfill/exports", paths=[str(tmp_path / "zips/3")])) == "COMPLETED"
    assert [(r["export"], r["unchanged"]) for r in table(served.api, "backfill")] == [("april.ZIP", 2)]


def test_maintenance_backs_up_and_overlapping_runs_do_not_pile_up(served, tmp_path):
    served.archive.sync(put(tmp_path / "chat.json", json.dumps([chatgpt(("m", "root", "user", "moa"))]).encode()))
    configure(served.archive, f"backup_folder = {json.dumps(str(tmp_path / 'backup'))}")
    with pipeline_lock(served.archive.root):
        runs = [start(served.api, "maintenance/weekly") for _ in range(3)]
        eventually(lambda: [state(served.api, run_id) for run_id in runs].count("CANCELLED") == 2, "two to give way")
    assert sorted(outcome(served.api, run_id) for run_id in runs) == ["CANCELLED", "CANCELLED", "COMPLETED"]
    assert [row["step"] for row in table(served.api, "maintenance")] == ["backup", "gc", "prune history", "checkpoint"]
    assert list((tmp_path / "backup").rglob("source.db"))
    assert [row["of"] for row in table(served.api, "digest")][:8] == ["prompts"] * 8  # The week, then each day.


def test_a_second_up_is_refused(served):
    assert "already runs" in threadkeep_in(served, "up", "--port", "0", status=1).stderr


def test_a_killed_up_leaves_no_process_and_no_run_that_blocks_the_next(home, archive):
    chat = chat_about(home, "phoenix")
    with pipeline_lock(archive.root), up(archive.root) as (process, settings):
        run(*PREFECT, "deployment", "run", "ingest/nightly", **settings)
        running = "SELECT id FROM flow_run WHERE state_type = 'RUNNING'"
        ((abandoned,),) = eventually(lambda: prefect_rows(archive.root, running), "the run to start")
        process.kill()
        eventually(lambda: not process.members(), "its processes to end")
    assert archive.prefect_server() is None

    with up(archive.root) as (process, settings):
        assert prefect_rows(archive.root, f"SELECT state_type FROM flow_run WHERE id = '{abandoned}'") == [("CRASHED",)]
        assert [(listed.flow_run_id, listed.error) for listed in archive.runs()] == [(abandoned, "Interrupted.")]
        run(*PREFECT, "deployment", "run", "ingest/nightly", "--watch", **settings)
        process.terminate()
        output, errors = process.communicate(timeout=120)
        assert (process.returncode, errors, process.members()) == (0, "Starting Prefect…\n", [])
        assert settings["PREFECT_API_AUTH_STRING"] not in output
    assert found(archive, "phoenix") == [chat.id]
