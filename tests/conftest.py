import os

import pytest
from hypothesis import HealthCheck, settings

from threadkeep import Archive
from threadkeep.archive import workers
from threadkeep.archive.analytics import sql_process

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

_OF_EACH_TEST = ("HOME", "USERPROFILE", "THREADKEEP_ARCHIVE", "PYTEST_CURRENT_TEST")
_REDIRECTS = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "CURSOR_DATA_DIR",
    "OPENCODE_",
    "GEMINI_CLI_HOME",
    "HERMES_HOME",
    "PI_CODING",
    "COPILOT_",
    "QWEN_",
    "KIMI_",
    "GROK_HOME",
    "VIBE_HOME",
    "DSH_HOME",
    "OPENCLAW_",
    "AIDER_",
    "CLINE_",
    "CONTINUE_",
    "FACTORY_",
    "KIRO_",
    "KILO_",
    "GOOSE_",
    "FLATPAK_",
    "VSCODE_",
    "XDG_",
    "APPDATA",
    "LOCALAPPDATA",
    "PREFECT_",
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the real home folder or archive."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in [name for name in os.environ if name.startswith(_REDIRECTS)]:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("THREADKEEP_ARCHIVE", str(tmp_path / "archive"))
    return folder


@pytest.fixture
def archive(home):
    with Archive() as opened:
        yield opened


class _LentWorker:
    """Starting DuckDB's process takes longer than most tests, so they share one. It keeps nothing between queries."""

    kept = None

    def __init__(self):
        environment = {name: value for name, value in os.environ.items() if name not in _OF_EACH_TEST}
        self._worker, started_with = _LentWorker.kept or (None, None)
        _LentWorker.kept = None
        if self._worker and (started_with != environment or self._worker.exit_status is not None):
            self._worker.close()
            self._worker = None
        self._worker = self._worker or workers.Worker()
        self._environment = environment

    def __getattr__(self, name):
        return getattr(self._worker, name)

    def close(self):
        if _LentWorker.kept:
            self._worker.close()
        else:
            _LentWorker.kept = (self._worker, self._environment)


@pytest.fixture(autouse=True)
def shared_sql_process(request, monkeypatch):
    if not request.node.get_closest_marker("own_sql_process"):
        monkeypatch.setattr(sql_process, "Worker", _LentWorker)
