"""Past runs, backfills' books, workers and hosts: all that needs no Prefect."""

import json
import os
from concurrent.futures import BrokenExecutor
from contextlib import closing
from pathlib import Path

import pytest
from builders import chatgpt, put, zipped
from helpers import configure, found, one, rows, threadkeep, views
from prefect_helpers import chat_about

from threadkeep import Archive, ThreadkeepError
from threadkeep.archive import times
from threadkeep.archive.pipeline import backfills, plan
from threadkeep.archive.pipeline import run as pipeline_run
from threadkeep.archive.store import history
from threadkeep.archive.workers import Worker


def test_a_runs_timings_are_the_same_in_its_summary_the_command_and_sql(home, archive):
    assert archive.runs() == [] and not archive.root.exists()
    chat_about(home, "first")
    summary = archive.sync()
    archive.sync()
    archive.sync(put(home / "notes.txt", b"Not a transcript."))
    failed, first = archive.runs()
    assert (first.stages, first.new, first.failed, failed.failed) == (summary.stages, 1, 0, 1)
    assert archive.runs(limit=1) == [failed]
    assert rows(archive, "SELECT run_id, command, new FROM runs ORDER BY 1") == [(1, "sync", 1), (2, "sync", 0)]
    timed = rows(archive, "SELECT stage, bytes, busy_seconds FROM stage_timings WHERE run_id = 1")
    assert sorted(timed) == sorted((s.stage, s.bytes, s.busy_seconds) for s in summary.stages)
    assert json.loads(threadkeep("runs", 1, "--json").stdout)["stages"] == summary.model_dump()["stages"]
    assert b"1 unreadable" in threadkeep("runs").stdout and b"MB/s" in threadkeep("runs", 1).stdout
    assert b"no run 7" in threadkeep("runs", 7, status=1).stderr


def test_only_old_runs_are_pruned(home, archive, monkeypatch):
    chat_about(home, "first")
    archive.sync()
    later = times.now() + (history.KEPT_DAYS + 1) * 86_400_000_000
    monkeypatch.setattr(times, "now", lambda: later)
    chat_about(home, "second")
    archive.sync()
    assert history.prune(archive.root) == 1
    assert [run.run_id for run in archive.runs()] == [2] == [one(archive, "SELECT DISTINCT run_id FROM stage_timings")]


def test_env_prints_the_shipped_prefect_yaml():
    assert threadkeep("env", "--deployments").stdout == (Path(__file__).parents[2] / "prefect.yaml").read_bytes()


def test_env_says_when_up_is_not_running():
    refused = threadkeep("env", "--shell", "sh", status=1)
    assert b"not running" in refused.stderr and refused.stdout.strip() == b"false"


def test_a_backfill_of_a_folder_without_zips_is_refused_at_once(home, archive):
    assert b"no ZIP" in threadkeep("backfill", home, status=1).stderr and not archive.root.exists()


def test_an_interrupted_export_resumes_inside_its_zip_and_is_credited_with_its_sessions(archive, tmp_path, monkeypatch):
    class StopsAfterACommit:
        note = print

        def progress(self, stage, done, total):
            if stage == "commit":
                raise KeyboardInterrupt

    def export(name, count):
        chats = [chatgpt((f"{name}{n}", "root", "user", f"{name} {n} " * 40)) for n in range(count)]
        return put(tmp_path / f"{name}.zip", zipped({"conversations.json": chats}))

    small, large = export("small", 1), export("large", 60)
    monkeypatch.setattr(plan, "MIN_BATCH_BYTES", 256)
    configure(archive, "chunk_bytes = 1000")
    with pytest.raises(KeyboardInterrupt):
        archive.sync(large, observer=StopsAfterACommit())
    (interrupted,) = archive.runs()
    left = archive.status().owed.parse_bytes
    assert interrupted.error == "Interrupted." and 0 < left < interrupted.stages[0].bytes

    ledger, table, acquired, parsed = backfills.Ledger(), [], 0, 0
    for path in (small, large):
        with pipeline_run.begin(archive.root, "backfill", [path]) as current:
            current.run()
            table.append(ledger.row(current))
        acquired += current.context.timings.bytes_of("acquire")
        parsed += current.context.timings.bytes_of("parse")
    assert [(row.new, row.unchanged) for row in table] == [(1, 0), (60, 0)]
    assert acquired < 2000 and parsed <= acquired + left


def test_copies_from_two_hosts_are_counted_once(home, archive, tmp_path):
    chat = chat_about(tmp_path / "laptop", "shared")
    chat.save(tmp_path / "desktop")
    folders = ", ".join(f'{{path = {json.dumps(str(tmp_path / h))}, host = "{h}"}}' for h in ("laptop", "desktop"))
    configure(archive, f"sources = [{folders}]")
    archive.sync()
    with Archive(tmp_path / "single") as single:
        single.sync(tmp_path / "laptop")
        assert views(archive) == views(single)
    assert rows(archive, "SELECT DISTINCT host FROM tk_source.files ORDER BY 1") == [("desktop",), ("laptop",)]


def test_a_damaged_blob_is_mended_from_its_source_and_the_pass_goes_on(home, archive):
    chat = chat_about(home, "lyrebird")
    archive.sync()
    for blob in filter(Path.is_file, (archive.root / "blobs").rglob("*")):
        blob.write_bytes(bytes(blob.stat().st_size))
    assert archive.rebuild().new == 1 and found(archive, "lyrebird") == [chat.id]


def test_a_worker_returns_raises_and_reports_its_own_death():
    with closing(Worker()) as worker:
        assert worker.call(os.getpid) != os.getpid()
        with pytest.raises(ThreadkeepError, match="no ZIP"):
            worker.call(backfills.exports_in, [])
        with pytest.raises(BrokenExecutor, match="status 7"):
            worker.call(os._exit, 7)
        assert worker.exit_status == 7
