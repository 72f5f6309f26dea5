"""Fail what has died or stopped moving, so that people are told and its place in the queue is free."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import psutil
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from darpan.app import App
from darpan.automations.follow_up import follow_up
from darpan.runs import results, workers
from darpan.runs.attempt import holder_of, is_held, stalled
from darpan.runs.cleanup import clean_up
from darpan.store.base import now
from darpan.store.runs import ACTIVE, Batch, Launcher, RunResult, Status

_DIED = "The run's process died, as in a crash or a restart of its machine."
_WAITING = RunResult.status == Status.PENDING, RunResult.worker.is_(None)


@dataclass(frozen=True)
class Reaped:
    run_results: list[str]
    dagster_runs: list[str]
    removed: int = 0  # abandoned or expired files and folders


def reap(app: App, minutes: float | None = None) -> Reaped:
    """One whole pass: the dead, the stalled, what waits in vain, and the files that nothing needs."""
    minutes = app.settings.reap_after_minutes if minutes is None else minutes
    cutoff, dead = now() - timedelta(minutes=minutes), recover(app)
    with app.db.write() as session:
        silent = select(RunResult).where(RunResult.status.in_(ACTIVE), RunResult.updated_at < cutoff)
        taken_on = session.scalars(silent.where(RunResult.worker.is_not(None) | (RunResult.status == Status.RUNNING)))
        stuck = [each for each in taken_on if results.end(each, Status.FAILED, stalled(minutes), retryable=True)]
        # Ending those has freed their queues, and counts as movement in them.
        waiting = session.scalars(silent.where(*_WAITING, RunResult.launcher.not_in(_moving_queues(session, cutoff))))
        reason = f"Nothing started this run for {minutes:g} minutes. Check that Darpan is up."
        stuck += [each for each in waiting if results.end(each, Status.FAILED, reason, retryable=True)]
        frozen = session.scalars(select(Batch).where(Batch.claimed_by.is_not(None), Batch.claimed_at < cutoff)).all()
    for batch in frozen:
        _kill(batch)
    runs = _tell(app, stuck, [], stalled(minutes)) + fail_abandoned(app, cutoff)
    results.sweep(app, cutoff)
    follow_up(app)
    return Reaped(dead.run_results + [each.id for each in stuck], dead.dagster_runs + runs, clean_up(app))


def recover(app: App) -> Reaped:
    """Fail the runs whose process is gone, and kill any that works on after its end. This is cheap to repeat."""
    with app.db.read() as session:
        for batch in _lingering(session):
            _kill(batch)
        if not any(_dead(session)):
            return Reaped([], [])
    with app.db.write() as session:
        dead, batches = _dead(session)
        runs = [holder_of(batch)[0] for batch in batches]
        for batch in batches:
            batch.claimed_by = None
        for result in dead:
            results.end(result, Status.FAILED, _DIED, retryable=True)
    return Reaped([each.id for each in dead], _tell(app, dead, runs, _DIED))


def restart_waiting(app: App) -> None:
    """When Darpan starts, the time for which it was down is not held against the runs that waited."""
    with app.db.write() as session:
        session.execute(update(RunResult).where(*_WAITING).values(updated_at=now()))


def fail_abandoned(app: App, before: datetime) -> list[str]:
    """Fail the runs that Dagster launched before some time, and that no living process has taken on."""
    from darpan_dagster.launching import dagster_runs  # Dagster is slow to import

    abandoned = []
    for run in dagster_runs.started(app, before):
        info = dagster_runs.run_info(run)
        with app.db.read() as session:
            batch = session.scalars(select(Batch).where(Batch.key == info.partition)).first()
            worker = session.scalar(select(RunResult.worker).where(RunResult.dagster_run_id == run.run_id))
        if not (batch and is_held(batch)) and not (worker and workers.find(worker)):
            dagster_runs.run_ended(app, run, Status.FAILED, _DIED)
            abandoned.append(run.run_id)
    return dagster_runs.end_runs(app, abandoned, _DIED)


def _dead(session: Session) -> tuple[list[RunResult], list[Batch]]:
    """The run results, and the claims on batches, whose processes have died."""
    taken_on = RunResult.status.in_(ACTIVE), RunResult.worker.is_not(None) | RunResult.stage.is_not(None)
    beats = session.execute(select(RunResult, Batch.claimed_at).join(Batch).where(*taken_on))
    dead = [
        result
        for result, beat in beats
        if workers.is_dead(result.worker or "", max(result.updated_at, beat or result.updated_at))
    ]
    claimed = session.scalars(select(Batch).where(Batch.claimed_by.is_not(None)))
    return dead, [batch for batch in claimed if not is_held(batch)]


def _lingering(session: Session) -> list[Batch]:
    """The batches that are still held by a run that was cancelled or failed a while ago."""
    ended = RunResult.status.in_([Status.CANCELLED, Status.FAILED]), RunResult.finished_at < now() - workers.GRACE
    held = select(Batch, RunResult.dagster_run_id).join(RunResult).where(Batch.claimed_by.is_not(None), *ended)
    return [batch for batch, run_id in session.execute(held) if holder_of(batch)[0] == run_id]


def _kill(batch: Batch) -> None:
    if (process := workers.find(holder_of(batch)[1])) and process.pid != os.getpid():
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _tell(app: App, ended: Collection[RunResult], run_ids: Collection[str], reason: str) -> list[str]:
    """Queue the alerts, and end the Dagster runs, which would hold their places in its queue."""
    from darpan_dagster.launching import dagster_runs

    for result in ended:
        results.finish(app, result.id)
    return dagster_runs.end_runs(app, [*run_ids, *dagster_runs.runs_for(app, ended)], reason)


def _moving_queues(session: Session, cutoff: datetime) -> set[str]:
    """The launchers whose waiting runs are only queued: some run has made progress, or ended, since `cutoff`."""
    worked = select(RunResult.id).where(RunResult.stage.is_not(None), RunResult.updated_at >= cutoff)
    anywhere, served = (
        session.scalar(each.limit(1)) for each in (worked, worked.where(RunResult.launcher == Launcher.SERVER))
    )
    return {launcher for launcher, moves in ((Launcher.DAEMON, anywhere), (Launcher.SERVER, served)) if moves}
