"""The reaper's job and schedule."""

from datetime import timedelta

import dagster as dg

from darpan.app import App
from darpan_dagster.instance import reaping


@dg.op
def reap_once(context: dg.OpExecutionContext, app: dg.ResourceParam[App]) -> None:
    context.log.info(reaping.reap_all(app))


@dg.job(name=reaping.REAPER_JOB, description="Fail the runs that have died or stalled, and remove abandoned files.")
def reap() -> None:
    reap_once()


@dg.schedule(name="reaper", job=reap, cron_schedule="*/10 * * * *", default_status=dg.DefaultScheduleStatus.RUNNING)
def every_ten_minutes(app: dg.ResourceParam[App]) -> dg.RunRequest | dg.SkipReason:
    """Reaps when no server does, as under `dagster dev`."""
    if reaping.reaped_within(app, timedelta(minutes=15)):
        return dg.SkipReason("The reaper has run lately.")
    return dg.RunRequest()
