"""Hear that runs have ended, and deliver their alerts."""

from datetime import timedelta

import dagster as dg

from darpan.alerts.delivery import deliver
from darpan.app import App
from darpan.runs import results
from darpan.store.base import now
from darpan.store.runs import Status
from darpan_dagster.launching import dagster_runs
from darpan_dagster.sensors.automations import ON


def _on_end(name: str, ended: dg.DagsterRunStatus, status: Status, message: str) -> dg.SensorDefinition:
    @dg.run_status_sensor(
        run_status=ended,
        name=name,
        description=f"Finishes the run result of each run that ends in {ended.value}.",
        monitor_all_code_locations=True,  # or runs from the command line and the API are missed
        minimum_interval_seconds=5,
        default_status=ON,
    )
    def sensor(context: dg.RunStatusSensorContext) -> None:
        dagster_runs.run_ended(App.open(), context.dagster_run, status, message)

    return sensor


RUN_STATUS = [
    _on_end("run_succeeded", dg.DagsterRunStatus.SUCCESS, Status.FAILED, "The run ended without an output."),
    _on_end(
        "run_failed",
        dg.DagsterRunStatus.FAILURE,
        Status.FAILED,
        "The run's process died, or could not start.",
    ),
    _on_end("run_cancelled", dg.DagsterRunStatus.CANCELED, Status.CANCELLED, "The run was cancelled in Dagster."),
]


@dg.sensor(minimum_interval_seconds=2, default_status=ON)
def alert_delivery() -> None:
    """Sends the queued alerts, after finishing any ended run result that nobody else did."""
    app = App.open()
    results.sweep(app, now() - timedelta(minutes=1))
    deliver(app, seconds=10)
