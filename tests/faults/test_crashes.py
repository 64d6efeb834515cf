"""However a run ends, the next one gives the archive that an undisturbed run would have."""

import errno
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count

import apsw
import pytest
from builders import Claude, append, put
from faults.scenes import everything, fresh, history, talk, texts, write
from helpers import found

from threadkeep.archive.store import catalog, commit

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")
KILLS = int(os.environ.get("THREADKEEP_TEST_KILLS", "4"))


@contextmanager
def at_each_write(act):
    """Calls `act` before every sync, rename and delete, and before every transaction's start and end."""

    def before(function):
        return lambda *arguments, **options: (act(), function(*arguments, **options))[1]

    def trace(sql):
        if sql.lstrip().startswith(("BEGIN IMMEDIATE", "COMMIT")):
            act()
        return True

    class Traced(sqlite3.Connection):
        def execute(self, sql, *arguments):
            trace(sql)
            return super().execute(sql, *arguments)

        def executescript(self, sql):
            for statement in sql.split(";"):
                trace(statement)
            return super().executescript(sql)

        def __exit__(self, kind, *rest):
            if kind is None:
                act()
            return super().__exit__(kind, *rest)

    connect = sqlite3.connect
    with pytest.MonkeyPatch.context() as patch:
        for name in ("fsync", "replace", "unlink"):
            patch.setattr(os, name, before(getattr(os, name)))
        patch.setattr(sqlite3, "connect", lambda *arguments, **options: connect(*arguments, **options, factory=Traced))
        patch.setattr(apsw, "connection_hooks", [lambda db: db.set_exec_trace(lambda _, sql, __: trace(sql))])
        yield


def killed_at(boundary, work):
    """False if the work ended before that boundary."""
    if not (child := os.fork()):
        passed, status = count(), 1
        try:
            with at_each_write(lambda: next(passed) == boundary and os.kill(os.getpid(), signal.SIGKILL)):
                work()
            status = 0
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def copy_of(archive, tmp_path):
    copy = fresh(tmp_path)
    shutil.copytree(archive.root, copy.root, dirs_exist_ok=True)
    return copy


@pytest.fixture
def start(home, tmp_path):
    """An archive that has seen the history, and files that have since grown, been rewritten and arrived."""
    files = history(home)
    grown, rewritten, *_, late = files
    write({path: data for path, data in files.items() if path != late} | {grown: files[grown][:1500]})
    archive = fresh(tmp_path, "chunk_bytes = 3000")
    archive.sync(home)
    write({grown: files[grown], late: files[late], rewritten: b"torn\n" + files[rewritten].replace(b"list", b"book")})
    return archive


@pytest.mark.parametrize("run", ["first", "later"])
def test_a_kill_at_each_write_boundary_loses_nothing(run, start, home, tmp_path):
    def begin():
        return fresh(tmp_path) if run == "first" else copy_of(start, tmp_path)

    source = home if run == "later" else home / ".codex"
    clean = begin()
    clean.sync(source)
    expected = everything(clean)
    for boundary in count():
        archive = begin()
        if not killed_at(boundary, lambda: archive.sync(source)):  # noqa: B023
            break
        archive.sync(source)
        assert everything(archive) == expected, boundary
    assert boundary > 10


def test_readers_keep_the_whole_archive_wherever_a_rebuild_is_killed(archive, home):
    talk("plan the menu").save(home)
    archive.sync()
    expected = everything(archive)
    for boundary in count():
        if not killed_at(boundary, archive.rebuild):
            break
        assert everything(archive) == expected, boundary
        archive.sync()
        assert everything(archive) == expected, boundary
    assert boundary > 10
    assert len(list((archive.root / "derived").glob("*/"))) == 1


def test_a_full_disk_at_each_write_boundary_stops_the_run_and_loses_nothing(start, home, tmp_path):
    clean = copy_of(start, tmp_path)
    clean.sync(home)
    expected, failures = everything(clean), 0
    for boundary in count():
        archive, passed = copy_of(start, tmp_path), count()

        def fill(passed=passed, boundary=boundary):
            if next(passed) >= boundary:
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with at_each_write(fill):
                assert not archive.sync(home).failed  # A fault of our disk is never blamed on a source file.
            break
        except OSError as error:
            failures += error.errno == errno.ENOSPC
        archive.sync(home)
        assert everything(archive) == expected, boundary
    assert failures == boundary > 10


def test_a_run_that_cannot_write_exits_1_and_names_the_cause(archive, home):
    import resource

    session = talk("small")
    session.save(home)
    archive.sync()
    session.exchange(f"large {random.Random(1).randbytes(1 << 20).hex()}")
    session.save(home)
    done = subprocess.run(
        [sys.executable, "-B", "-m", "threadkeep", "sync"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
    )
    assert (done.returncode, "File too large" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert found(archive, "small") and not found(archive, "large")
    archive.sync()
    assert found(archive, "large")


@pytest.mark.parametrize(("module", "statement"), [(commit, "usage"), (commit, "receipts"), (catalog, "resize")])
def test_an_error_in_mid_transaction_leaves_none_of_it(module, statement, archive, home, monkeypatch):
    session = talk("first")
    path = session.save(home)
    archive.sync()
    before, size = everything(archive), len(session.data)
    session.exchange("second")
    append(path, session.data[size:])
    with monkeypatch.context() as patch, pytest.raises((apsw.SQLError, sqlite3.Error)):
        patch.setitem(module.SQL, statement, "SELECT no_such_column")
        archive.sync()
    assert everything(archive) | {"originals": None} == before | {"originals": None}
    archive.sync()
    assert texts(archive) == ["first", "About first.", "second", "Done."]


def test_bytes_reach_the_disk_before_a_row_refers_to_them(archive, home, monkeypatch):
    synced, checked, fsync, record = {}, [], os.fsync, catalog.record

    def note(descriptor):
        fsync(descriptor)
        status = os.fstat(descriptor)
        synced[status.st_ino] = (status.st_size, status.st_mtime_ns)

    def check(*arguments):
        for path in (archive.root / "blobs").glob("*/*"):
            for each in (path, path.parent, path.parent.parent):
                assert synced.get(each.stat().st_ino) == (each.stat().st_size, each.stat().st_mtime_ns)
            checked.append(path)
        return record(*arguments)

    monkeypatch.setattr(os, "fsync", note)
    monkeypatch.setattr(catalog, "record", check)
    talk("keep this").save(home)
    archive.sync()
    assert checked


def test_what_was_copied_before_a_crash_arrives_though_its_file_is_gone(archive, home, monkeypatch):
    path = talk("fleeting").save(home)
    with monkeypatch.context() as patch, pytest.raises(apsw.SQLError):
        patch.setitem(commit.SQL, "receipts", "SELECT no_such_column")
        archive.sync()
    path.unlink()
    archive.sync()
    assert found(archive, "fleeting")


# The command line, once it is loaded. With "workers" it starts processes however small the work is.
_SYNC = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
from threadkeep.archive.pipeline import pools, run
from threadkeep.app.cli import main
if sys.argv.pop() == "workers":
    pools.PROCESSES_ABOVE = 0
print(flush=True)
main()
"""


def start_sync(archive, mode):
    command = [sys.executable, "-c", _SYNC, "--archive", archive.root, "sync", mode]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True)
    process.stdout.readline()
    return process


def test_random_kills_lose_nothing(home, tmp_path):
    """THREADKEEP_TEST_KILLS sets how many. An archive takes up to three in a row."""
    chance, settings = random.Random(KILLS), "chunk_bytes = 100000\nworkers = 2"
    write(history(home))
    for _ in range(min(KILLS, 12)):
        session = Claude()
        for _ in range(100):
            session.exchange(chance.randbytes(30).hex(" ", 3))
            session.bash("make", chance.randbytes(500).hex(" ", 20))
        put(session.path(home), session.data)
    spans = {}
    for mode in ("alone", "workers"):
        clean = fresh(tmp_path, settings)
        with start_sync(clean, mode) as process:
            began = time.monotonic()
            assert process.wait() == 0
            spans[mode] = time.monotonic() - began
    expected, kills = everything(clean), 0
    while kills < KILLS:
        archive = fresh(tmp_path, settings)
        for _ in range(min(chance.randint(1, 3), KILLS - kills)):
            mode, interrupt = ("alone", "workers")[kills % 2], kills % 4 > 1
            with start_sync(archive, mode) as process:
                time.sleep(chance.random() * spans[mode])
                with suppress(ProcessLookupError):
                    # A terminal sends Ctrl-C to the whole group. A kill hits one process, and orphans the rest.
                    os.killpg(process.pid, signal.SIGINT) if interrupt else process.kill()
                # Workers hold the pipes too, so this returns only once every one has ended.
                errors = process.communicate(timeout=120)[1]
            spans[mode] *= 1.05 if process.returncode else 0.85  # It follows the machine's load.
            if not process.returncode:
                break
            kills += 1
            # Python itself remarks on a clean-up that Ctrl-C cut into.
            assert errors.count(b"Traceback") <= errors.count(b"Exception ignored"), errors.decode()
        archive.sync()
        assert everything(archive) == expected
        shutil.rmtree(archive.root)


def test_workers_end_with_a_pass_that_is_killed(archive, home):
    """The lock dies with the pass, so nothing that writes may outlive it."""
    talk("hello").save(home)
    script = """if True:
        import os, psutil, threadkeep, types
        from threadkeep.archive.pipeline import pools
        def die(*_):
            print(*(child.pid for child in psutil.Process().children()), flush=True)
            os.kill(os.getpid(), 9)
        pools.PROCESSES_ABOVE = 0
        threadkeep.Archive().sync(observer=types.SimpleNamespace(note=print, progress=die))
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        workers = process.stdout.readline().split()
        try:
            process.communicate(timeout=30)  # Every worker holds standard error open.
        except subprocess.TimeoutExpired:
            for worker in workers:
                os.kill(int(worker), signal.SIGKILL)
            raise
    assert workers and process.returncode == -signal.SIGKILL
