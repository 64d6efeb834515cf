import os
import shutil
import subprocess

import pytest

from threadkeep.archive.admin import service_definition


class FakeManager:
    """Answers for systemctl, launchctl and schtasks, so that no test installs a real service."""

    def __init__(self):
        self.loaded = set()
        self.changes = []
        self.is_there = True

    def run(self, command, **_):
        if not self.is_there:
            raise FileNotFoundError
        verb = command[2] if command[0] == "systemctl" else command[1]
        job = next((job for job in ("watch", "up") if _names(job, command)), None)
        status = 0
        if verb in ("restart", "bootstrap", "/Create"):
            self.loaded.add(job)
        if verb in ("disable", "bootout", "/Delete"):
            self.loaded.discard(job)
        if verb in ("show", "is-enabled", "is-active", "print", "/Query"):
            status = int(job is not None and job not in self.loaded)
        else:
            self.changes.append(verb)
        return subprocess.CompletedProcess(command, status, 'state = running "267009"', "")


def _names(job, command):
    return any(name in os.path.basename(word) for word in command for name in (f"keep-{job}", f"keep.{job}"))


@pytest.fixture
def manager(monkeypatch):
    fake = FakeManager()
    real_run = subprocess.run

    def run(command, **options):
        is_ours = command[0] in ("systemctl", "launchctl", "schtasks")
        return (fake.run if is_ours else real_run)(command, **options)

    monkeypatch.setattr(service_definition.subprocess, "run", run)
    return fake


@pytest.fixture
def systemd_analyze():
    return shutil.which("systemd-analyze") or pytest.skip("systemd is not installed")
