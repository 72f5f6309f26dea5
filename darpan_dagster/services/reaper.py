"""Fail what has stopped moving, so that people are told and its place in the queue is free."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from dagster import DagsterRun, DagsterRunStatus, RunsFilter
from sqlalchemy import select
from sqlalchemy.orm import Session

from darpan_dagster.services import results
from darpan_dagster.services.app import App
from darpan_dagster.services.automation.follow_up import follow_up
from darpan_dagster.services.cleanup import clean_up
from darpan_dagster.services.dagster_home import PARTITION_TAG, RESULT_TAG
from darpan_dagster.store.base import now
from darpan_dagster.store.runs import ACTIVE, Batch, Launcher, RunResult, Status

_STARTED = [DagsterRunStatus.STARTING, DagsterRunStatus.STARTED, DagsterRunStatus.CANCELING]
_UNFINISHED = [DagsterRunStatus.QUEUED, DagsterRunStatus.NOT_STARTED, *_STARTED]


@dataclass(frozen=True)
class Reaped:
    run_results: list[str]
    dagster_runs: list[str]
    removed: int  # abandoned or expired files and folders


def reap(app: App, minutes: float | None = None) -> Reaped:
    minutes = app.settings.reap_after_minutes if minutes is None else minutes
    cutoff = now() - timedelta(minutes=minutes)
    reason = f"No sign of life for over {minutes:g} minutes, so the reaper ended it. Its process probably died."
    records = app.dagster.get_run_records(RunsFilter(statuses=_UNFINISHED))
    runs = [record.dagster_run for record in records]
    started = {run.tags.get(RESULT_TAG) for run in runs if run.status in _STARTED}
    with app.db.write() as session:
        silent = session.scalars(select(RunResult).where(RunResult.status.in_(ACTIVE), RunResult.updated_at < cutoff))
        fresh = {
            r.dagster_run.tags.get(RESULT_TAG) for r in records if r.update_timestamp.timestamp() >= cutoff.timestamp()
        }
        moving = _moving_queues(session, cutoff)
        dead = [
            result
            for result in silent
            if not (result.status == Status.PENDING and result.launcher in moving and result.id not in started - fresh)
        ]
        for result in dead:
            results.end(result, Status.FAILED, reason, retryable=True)
        beating = session.scalars(select(Batch.claimed_by).where(Batch.claimed_at >= cutoff))
        alive = {holder.split()[0] for holder in beating if holder}
    for result in dead:
        results.finish(app, result.id)
    results.sweep(app, cutoff)
    ended = {name for result in dead for name in (result.id, result.dagster_run_id) if name}
    stuck = [
        record.dagster_run
        for record in records
        if {record.dagster_run.run_id, record.dagster_run.tags.get(RESULT_TAG)} & ended
        or (record.update_timestamp.timestamp() < cutoff.timestamp() and _abandoned(record.dagster_run, alive))
    ]
    for run in stuck:
        app.dagster.report_run_failed(run, reason)
    follow_up(app)
    return Reaped([result.id for result in dead], [run.run_id for run in stuck], clean_up(app))


def _moving_queues(session: Session, cutoff: datetime) -> set[str]:
    """Waiting is no fault while another run has lately worked."""
    worked = select(RunResult.id).where(RunResult.stage.is_not(None), RunResult.updated_at >= cutoff)
    anywhere, served = (
        session.scalar(each.limit(1)) for each in (worked, worked.where(RunResult.launcher == Launcher.SERVER))
    )
    return {launcher for launcher, moves in ((Launcher.DAEMON, anywhere), (Launcher.SERVER, served)) if moves}


def _abandoned(run: DagsterRun, alive: set[str]) -> bool:
    """A started run of a batch that has no heartbeat, with or without a run result."""
    return run.status in _STARTED and PARTITION_TAG in run.tags and run.run_id not in alive
