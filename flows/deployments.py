"""The deployments, defined once. `threadkeep up` registers them, and prefect.yaml is a copy."""

from typing import Any

POOL = "threadkeep"
# Flow, deployment, schedule, description.
DEPLOYMENTS: tuple[tuple[str, str, str | None, str], ...] = (
    ("ingest", "nightly", "0 3 * * *", "Archive what is new in the tools' usual folders and the configured sources."),
    ("backfill", "exports", None, "Archive every export ZIP under the given paths."),
    ("maintenance", "weekly", "0 4 * * 0", "Back up, collect garbage, checkpoint, and prune the run history."),
)


def prefect_yaml(timezone: str = "UTC", command: str | None = None) -> str:
    """`command` is what a worker starts for each run, in place of its own choice."""
    import yaml

    deployments = [_deployment(timezone, *defined) for defined in DEPLOYMENTS]
    for deployment in deployments if command else ():
        deployment["work_pool"]["job_variables"] = {"command": command}
    project = {"name": "threadkeep", "deployments": deployments}
    return f"# Written by: threadkeep env --deployments\n{yaml.safe_dump(project, sort_keys=False, width=120)}"


def _deployment(timezone: str, flow: str, name: str, cron: str | None, description: str) -> dict[str, Any]:
    return {
        "name": name,
        "description": description,
        "entrypoint": f"threadkeep.flows.{flow}.{flow}",
        "work_pool": {"name": POOL},
        "schedules": [{"cron": cron, "timezone": timezone}] if cron else [],
        # One scheduled run does all that the missed ones would have. Each backfill has paths of its own.
        "concurrency_limit": {"limit": 1, "collision_strategy": "CANCEL_NEW" if cron else "ENQUEUE"},
    }
