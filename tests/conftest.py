import os

import pytest
from hypothesis import HealthCheck, settings

from threadkeep import Archive

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

_REDIRECTS = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "CURSOR_DATA_DIR",
    "OPENCODE_",
    "GEMINI_CLI_HOME",
    "HERMES_HOME",
    "PI_CODING",
    "COPILOT_",
    "XDG_",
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
