"""The reaper's job and schedule."""

import dagster as dg

from darpan.app import App
from darpan.runs import reaper


@dg.op
def reap_once(context: dg.OpExecutionContext) -> None:
    context.log.info(reaper.reap(App.open()))


@dg.job(description="Fail the runs that show no sign of life, and remove abandoned scratch files.")
def reap() -> None:
    reap_once()


every_ten_minutes = dg.ScheduleDefinition(
    name="reaper", job=reap, cron_schedule="*/10 * * * *", default_status=dg.DefaultScheduleStatus.RUNNING
)
