# Threadkeep's deployments. `threadkeep up` registers them in your time zone, and `prefect deploy --all` in UTC.
# One scheduled run does all that missed ones would have, so those are cancelled. Each backfill has paths of its own.
name: threadkeep
deployments:
- name: nightly
  description: Archive what is new in the tools' usual folders and the configured sources.
  entrypoint: threadkeep.flows.ingest.ingest
  work_pool:
    name: threadkeep
  schedules:
  - cron: 0 3 * * *
    timezone: UTC
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
- name: exports
  description: Archive every export ZIP under the given paths.
  entrypoint: threadkeep.flows.backfill.backfill
  work_pool:
    name: threadkeep
  schedules: []
  concurrency_limit:
    limit: 1
    collision_strategy: ENQUEUE
- name: weekly
  description: Back up, collect garbage, checkpoint, and prune the run history.
  entrypoint: threadkeep.flows.maintenance.maintenance
  work_pool:
    name: threadkeep
  schedules:
  - cron: 0 4 * * 0
    timezone: UTC
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
