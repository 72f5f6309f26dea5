"""Fail what has died or stopped moving, so that people are told and its place in the queue is free."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import psutil
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from darpan.app import App
from darpan.runs import endings, workers
from darpan.runs.endings import Ending
from darpan.runs.workers import holder_of, is_held
from darpan.store.base import now
from darpan.store.runs import ACTIVE, Batch, Launcher, RunResult, Status

_WAITING = RunResult.status == Status.PENDING, RunResult.worker.is_(None)


@dataclass(frozen=True)
class Reaped:
    """What was ended. Their Dagster runs must be ended too, or they would hold their places in its queue."""

    results: list[RunResult] = field(default_factory=list)
    claimants: list[str] = field(default_factory=list)  # Dagster runs that held a batch, with a result or without


def fail_dead(app: App) -> Reaped:
    """Fail the runs whose process is gone, and kill any that works on after its end. This is cheap to repeat."""
    with app.db.read() as session:
        for batch in _lingering(session):
            _kill(batch)
        if not any(_dead(session)):
            return Reaped()
    with app.db.write() as session:
        dead, batches = _dead(session)
        claimants = [holder_of(batch)[0] for batch in batches]
        for batch in batches:
            batch.claimed_by = None
        for result in dead:
            endings.record(result, endings.DIED)
    return Reaped(_finished(app, dead), claimants)


def fail_stalled(app: App, minutes: float) -> Reaped:
    """Fail the runs that have made no progress for so long, and those that wait in a queue that does not move."""
    cutoff = now() - timedelta(minutes=minutes)
    with app.db.write() as session:
        silent = select(RunResult).where(RunResult.status.in_(ACTIVE), RunResult.updated_at < cutoff)
        taken_on = session.scalars(silent.where(RunResult.worker.is_not(None) | (RunResult.status == Status.RUNNING)))
        stuck = [each for each in taken_on if endings.record(each, endings.stalled(minutes))]
        # Ending those has freed their queues, and counts as movement in them.
        waiting = session.scalars(silent.where(*_WAITING, RunResult.launcher.not_in(_moving_queues(session, cutoff))))
        reason = f"Nothing started this run for {minutes:g} minutes. Check that Darpan is up."
        stuck += [each for each in waiting if endings.record(each, Ending(Status.FAILED, reason, retryable=True))]
        frozen = session.scalars(select(Batch).where(Batch.claimed_by.is_not(None), Batch.claimed_at < cutoff)).all()
    for batch in frozen:
        _kill(batch)
    endings.sweep(app, cutoff)
    return Reaped(_finished(app, stuck))


def restart_waiting(app: App) -> None:
    """When Darpan starts, the time for which it was down is not held against the runs that waited."""
    with app.db.write() as session:
        session.execute(update(RunResult).where(*_WAITING).values(updated_at=now()))


def _finished(app: App, ended: list[RunResult]) -> list[RunResult]:
    for result in ended:
        endings.finish(app, result.id)
    return ended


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


def _moving_queues(session: Session, cutoff: datetime) -> set[str]:
    """The launchers whose waiting runs are only queued: some run has made progress, or ended, since `cutoff`."""
    worked = select(RunResult.id).where(RunResult.stage.is_not(None), RunResult.updated_at >= cutoff)
    anywhere, served = (
        session.scalar(each.limit(1)) for each in (worked, worked.where(RunResult.launcher == Launcher.SERVER))
    )
    return {launcher for launcher, moves in ((Launcher.DAEMON, anywhere), (Launcher.SERVER, served)) if moves}
