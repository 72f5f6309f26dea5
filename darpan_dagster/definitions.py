"""Wiring only."""

import dagster as dg

from darpan_dagster.assets import jobs
from darpan_dagster.resources.attempt import attempt
from darpan_dagster.resources.spark import engine
from darpan_dagster.schedules import reaper
from darpan_dagster.sensors import alerts, automations

defs = dg.Definitions(
    assets=jobs.ASSETS,
    jobs=[jobs.reconcile, jobs.reapply_rules, jobs.start_batch, reaper.reap],
    sensors=[
        automations.file_drops,
        automations.due_automations,
        automations.pending_runs,
        *alerts.RUN_STATUS,
        alerts.alert_delivery,
    ],
    schedules=[reaper.every_ten_minutes],
    resources={"attempt": attempt, "engine": engine},
    executor=dg.in_process_executor,  # or each asset would start an engine of its own
)
