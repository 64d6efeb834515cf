name: threadkeep

deployments:
  - name: nightly
    description: Archive everything new in the tools' usual folders and the configured sources.
    entrypoint: threadkeep.flows.ingest.ingest
    work_pool:
      name: threadkeep
    schedules:
      - cron: "0 3 * * *"
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
