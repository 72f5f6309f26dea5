"""Run a pending run result in this process, without the daemon. The server starts `python -m` of this."""

import os
import sys
from contextlib import suppress

from darpan.alerts.delivery import deliver
from darpan.app import App
from darpan.process import tune_process
from darpan.runs import results
from darpan.store.runs import Status
from darpan_dagster.definitions import defs
from darpan_dagster.launching import dagster_runs
from darpan_dagster.launching.instance import PARTITIONS

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}  # the event log still has it all


def execute(app: App, result_id: str, job: str = "reconcile") -> None:
    """When this returns, the run result has ended and its alerts are queued."""
    status, message = Status.FAILED, "The run ended without an output."
    try:
        launch = dagster_runs.launch_of(app, result_id)
        app.dagster.add_dynamic_partitions(PARTITIONS, [launch.partition])
        defs.resolve_job_def(job).execute_in_process(
            _QUIET, app.dagster, partition_key=launch.partition, tags=launch.tags, raise_on_error=False
        )
    except Exception as error:
        message = f"The run could not be carried out: {type(error).__name__}: {error}"
    except BaseException:
        status, message = Status.CANCELLED, "The run was cancelled."
    results.finish(app, result_id, status, message)


def execute_and_alert(app: App, result_id: str, job: str = "reconcile") -> None:
    execute(app, result_id, job)
    with suppress(KeyboardInterrupt):  # what is not sent stays queued
        deliver(app, seconds=20, result_id=result_id)


if __name__ == "__main__":
    tune_process()
    if line := sys.stdin.readline().strip():  # the server starts this ahead of need, since importing takes seconds
        execute(App.open(), line)
    os._exit(0)
