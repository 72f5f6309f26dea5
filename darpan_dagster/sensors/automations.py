"""Fire automations, and launch whatever is pending."""

import dagster as dg

from darpan.app import App
from darpan.automations.firing import retry_failures
from darpan.automations.listing import Lister
from darpan.automations.watch import tick
from darpan.store.runs import Trigger
from darpan_dagster.assets.history import difference_history
from darpan_dagster.assets.jobs import reconcile
from darpan_dagster.assets.step import batches
from darpan_dagster.launching import dagster_runs

ON = dg.DefaultSensorStatus.RUNNING
_drops, _schedules = Lister(), Lister()  # these outlive a tick, as a slow host's listing may


@dg.sensor(minimum_interval_seconds=8, default_status=ON)
def file_drops() -> dg.SkipReason:
    """Makes an execution for each pair of files that has landed and stopped changing."""
    return dg.SkipReason(f"{tick(App.open(), _drops, Trigger.DROP)} executions made.")


@dg.sensor(minimum_interval_seconds=8, default_status=ON)
def due_automations() -> dg.SkipReason:
    """Makes an execution for each scheduled fire, missed ones included, and retries passing failures."""
    retry_failures(App.open())
    return dg.SkipReason(f"{tick(App.open(), _schedules, Trigger.SCHEDULE)} executions made.")


@dg.sensor(job=reconcile, minimum_interval_seconds=2, default_status=ON)
def pending_runs(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Launches a run for each pending run result, and the history of any output that lacks one."""
    app = App.open()
    wanted = [(each, None) for each in dagster_runs.pending(app)]
    wanted += [(each, [difference_history.key]) for each in dagster_runs.without_history(app)]  # type: ignore[misc]
    asked = dg.RunsFilter(tags={"dagster/run_key": [each.key for each, _ in wanted]})
    launched = (
        {run.tags["dagster/run_key"] for run in context.instance.get_runs(asked) if run.status.value != "NOT_STARTED"}
        if wanted
        else set()
    )
    wanted = [(each, assets) for each, assets in wanted if each.key not in launched][:100]
    return dg.SensorResult(
        run_requests=[
            dg.RunRequest(each.key, partition_key=each.partition, tags=each.tags, asset_selection=assets)
            for each, assets in wanted
        ],
        dynamic_partitions_requests=[batches.build_add_request(sorted({each.partition for each, _ in wanted}))]
        if wanted
        else [],
    )
