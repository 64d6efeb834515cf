"""The deployments, as prefect.yaml defines them."""

from importlib.resources import files
from typing import Any

import yaml


def prefect_yaml() -> str:
    return files("threadkeep.deployments").joinpath("prefect.yaml").read_text("utf-8")


def project(timezone: str, command: str) -> dict[str, Any]:
    """The same, with its schedules in this zone. `command` is what a worker starts for each run."""
    defined: dict[str, Any] = yaml.safe_load(prefect_yaml())
    for deployment in defined["deployments"]:
        deployment["work_pool"]["job_variables"] = {"command": command}
        for schedule in deployment["schedules"]:
            schedule["timezone"] = timezone
    return defined
