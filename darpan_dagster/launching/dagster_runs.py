"""What the sensors launch, and how they hear that a Dagster run has ended."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from dagster import DagsterRun, DagsterRunStatus, RunsFilter
from sqlalchemy import exists, select
from sqlalchemy.orm import aliased

from darpan.app import App
from darpan.errors import NotFound
from darpan.runs import results
from darpan.runs.attempt import RunInfo, batch_of, result_of
from darpan.store.base import now
from darpan.store.history import StoredHistory
from darpan.store.runs import Batch, GeneratedOutput, Launcher, RunResult, Status
from darpan_dagster.launching.instance import AUTOMATION_TAG, PARTITION_TAG, RESULT_TAG

_STARTED = [DagsterRunStatus.STARTING, DagsterRunStatus.STARTED, DagsterRunStatus.CANCELING]


@dataclass(frozen=True)
class Launch:
    key: str  # the same for as long as the same launch is wanted
    partition: str
    tags: dict[str, str]

    @classmethod
    def of(cls, result: RunResult, partition: str) -> "Launch":
        automation = {AUTOMATION_TAG: f"{result.tenant}/{result.automation_id}"} if result.automation_id else {}
        return cls(result.id, partition, {RESULT_TAG: result.id, **automation})


def launch_of(app: App, result_id: str) -> Launch:
    with app.db.read() as session:
        result = session.get_one(RunResult, result_id)
        return Launch.of(result, session.get_one(Batch, result.batch_id).key)


def pending(app: App) -> list[Launch]:
    """The daemon's run results that have not started, oldest first."""
    waiting = RunResult.status == Status.PENDING, RunResult.launcher == Launcher.DAEMON
    with app.db.read() as session:
        rows = session.execute(select(RunResult, Batch.key).join(Batch).where(*waiting).order_by(RunResult.created_at))
        return [Launch.of(result, key) for result, key in rows]


def without_history(app: App) -> list[Launch]:
    """Batches whose latest output was lately made by a run that left out `difference_history`."""
    later = aliased(GeneratedOutput)
    unfollowed = (
        select(GeneratedOutput.id, Batch.key)
        .join(Batch, Batch.id == GeneratedOutput.batch_id)
        .join(RunResult, RunResult.id == GeneratedOutput.run_result_id)
        .where(RunResult.status == Status.SUCCESS, RunResult.notified_at > now() - timedelta(7))
        .where(~exists().where(StoredHistory.output_id == GeneratedOutput.id))
        .where(~exists().where(later.batch_id == Batch.id, later.created_at > GeneratedOutput.created_at))
    )
    with app.db.read() as session:
        return [Launch(f"history-{output_id}", key, {}) for output_id, key in session.execute(unfollowed)]


def run_info(run: DagsterRun) -> RunInfo:
    selected = run.step_keys_to_execute or [key.path[-1] for key in run.asset_selection or ()]
    publishes = "generated_outputs" in selected or not (selected or run.asset_check_selection)
    return RunInfo(run.run_id, run.tags.get(PARTITION_TAG, ""), run.tags.get(RESULT_TAG), publishes)


def run_ended(app: App, run: DagsterRun, status: Status, message: str) -> None:
    """Finish a Dagster run's result. The status counts only if the run did not get to end it itself."""
    info = run_info(run)
    try:
        with app.db.write() as session:
            result = result_of(app, session, info, batch_of(session, info.partition))
    except NotFound:
        return  # not a run of a batch
    if result:
        results.finish(app, result.id, status, message, retryable=status == Status.FAILED)


def started(app: App, before: datetime) -> list[DagsterRun]:
    """The runs of batches that Dagster takes to be under way since before some time."""
    runs = app.dagster.get_runs(RunsFilter(statuses=_STARTED, updated_before=before))
    return [run for run in runs if PARTITION_TAG in run.tags]


def runs_for(app: App, ended: Collection[RunResult]) -> list[str]:
    """The Dagster runs that work on some run results, or are queued for them."""
    unstarted = [result.id for result in ended if not result.dagster_run_id]
    queued = app.dagster.get_run_ids(RunsFilter(tags={RESULT_TAG: unstarted})) if unstarted else []
    return [*queued, *(result.dagster_run_id for result in ended if result.dagster_run_id)]


def end_runs(app: App, run_ids: Collection[str], reason: str) -> list[str]:
    """End the Dagster runs that cannot end themselves, and say which had not."""
    found = map(app.dagster.get_run_by_id, dict.fromkeys(run_ids))
    runs = [run for run in found if run and not run.is_finished]
    for run in runs:
        cancelled = run.status == DagsterRunStatus.CANCELING
        (app.dagster.report_run_canceled if cancelled else app.dagster.report_run_failed)(run, reason)
    return [run.run_id for run in runs]
