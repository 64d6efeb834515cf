import json
import os
import plistlib
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from builders import put
from faults.scenes import talk
from helpers import threadkeep

from threadkeep.archive import sources
from threadkeep.archive.admin import services
from threadkeep.archive.admin.service_definition import carried_variables, define
from threadkeep.archive.admin.service_launchd import Launchd
from threadkeep.archive.admin.service_systemd import Systemd
from threadkeep.archive.admin.service_windows import TaskScheduler
from threadkeep.archive.errors import ThreadkeepError, UsageError

AWKWARD = "my 100% <$pecial> & 'odd' café"


@pytest.fixture(params=[Systemd, Launchd, TaskScheduler])
def platform(request, monkeypatch):
    if request.param is Launchd and sys.platform == "win32":
        pytest.skip("launchd needs a user id")
    monkeypatch.setattr(services, "this_platforms_manager", request.param)


def test_install_is_done_once_and_uninstall_undoes_it(archive, manager, platform, monkeypatch, home):
    assert services.install(archive.root, "watch")
    assert manager.loaded == {"watch"} and services.is_in_order(services.state(archive.root, "watch"))
    assert not services.state(archive.root, "up").is_installed
    manager.changes.clear()
    assert not services.install(archive.root, "watch") and manager.changes == []

    monkeypatch.setenv("CODEX_HOME", str(home / "moved"))
    assert not services.state(archive.root, "watch").is_current
    assert services.install(archive.root, "watch") and manager.loaded == {"watch"}

    assert services.uninstall(archive.root, "watch") and not services.uninstall(archive.root, "watch")
    assert manager.loaded == set()
    assert [path for path in home.rglob("*") if path.is_file() and path.suffix != ".log"] == []


def test_a_file_of_the_users_own_stays(archive, manager, platform):
    path = put(Path(services.state(archive.root, "watch").file), b"mine")
    for change in (services.install, services.uninstall):
        with pytest.raises(UsageError, match="your own"):
            change(archive.root, "watch")
    assert path.read_bytes() == b"mine"


def test_with_no_manager_nothing_is_written(archive, manager, platform, home):
    manager.is_there = False
    with pytest.raises(ThreadkeepError, match="There is no `"):
        services.install(archive.root, "watch")
    assert list(home.iterdir()) == []


def test_each_archive_has_its_own_service(tmp_path):
    assert define(tmp_path / "a", "watch").name != define(tmp_path / "b", "watch").name


def test_what_any_finder_looks_up_is_carried_and_nothing_else(home, monkeypatch):
    def new_tool(home, environment):
        return [Path(environment.get("NEW_TOOL_DATA") or environment.get("NEW_TOOL_HOME") or home)]

    finders = [*sources.finders(), new_tool]
    monkeypatch.setattr(sources, "finders", lambda: finders)
    monkeypatch.chdir(home)
    wanted = {"NEW_TOOL_DATA": str(home / "a"), "NEW_TOOL_HOME": str(home / "b"), "OPENCODE_DB": "beta.db"}
    for name, value in (wanted | {"CLAUDE_CONFIG_DIR": "work", "OPENAI_API_KEY": "secret"}).items():
        monkeypatch.setenv(name, value)
    carried = carried_variables()
    assert carried.items() >= (wanted | {"CLAUDE_CONFIG_DIR": str(home / "work")}).items()
    assert "OPENAI_API_KEY" not in carried
    for find in finders:
        assert [*map(os.path.abspath, find(home, os.environ))] == [*map(os.path.abspath, find(home, carried))]


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / AWKWARD / ".claude"))
    return define(tmp_path / AWKWARD / "archive", "watch")


def test_systemd_accepts_the_unit(service, systemd_analyze):
    ((path, data),) = Systemd().files(service).items()
    checked = subprocess.run([systemd_analyze, "verify", put(path, data)], capture_output=True, text=True)
    assert checked.returncode == 0 and path.name not in checked.stderr
    assert "100%% <$$pecial>" in data.decode().partition("ExecStart=")[2].splitlines()[0]


def test_the_launch_agent_is_a_property_list(service):
    (data,) = Launchd().files(service).values()
    definition = plistlib.loads(data)
    assert definition["ProgramArguments"] == service.command
    assert definition["EnvironmentVariables"] == service.environment


def test_the_scheduled_task_starts_threadkeep_with_its_variables(service, tmp_path, monkeypatch):
    (_, task), (launch_file, launch) = TaskScheduler().files(service._replace(arguments=["sync", "--verbose"])).items()
    assert str(launch_file) in ElementTree.fromstring(task).findtext(".//{*}Arguments")
    talk("plan the menu").save(tmp_path / AWKWARD)
    monkeypatch.delenv("CLAUDE_CONFIG_DIR")
    threadkeep("service", "run", put(launch_file, launch))
    assert "1 files changed" in Path(json.loads(launch)["log"]).read_text()
