"""One Dagster run's hold on a batch: its claim, its heartbeat, and how it ends."""

import errno
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from threading import Event, Thread

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from darpan.access.caller import Caller, Role
from darpan.app import App
from darpan.errors import NotFound, Refused
from darpan.runs import batches, results, workers
from darpan.saved_runs import versions as saved_runs
from darpan.sources.errors import ConnectionRefused
from darpan.store.automations import Execution
from darpan.store.base import new_id, now
from darpan.store.runs import ACTIVE, Batch, Launcher, RunResult, Status, Trigger
from darpan_spark.errors import BadInput, DarpanError, InvalidDefinition, MissingFiles, RuleFailed, private
from darpan_spark.model import Comparison
from darpan_spark.runtime import progress

# Another try would end the same way.
_LASTING = (BadInput, InvalidDefinition, RuleFailed, MissingFiles, NotFound, Refused, ConnectionRefused)


class Superseded(Refused):
    """The run result has ended, or another run has taken the batch."""


@dataclass(frozen=True)
class RunInfo:
    """What a Dagster run says about itself."""

    run_id: str
    partition: str
    result_id: str | None  # if the run was launched for a pending run result
    publishes: bool  # it includes generated_outputs


class Attempt:
    def __init__(self, app: App, run: RunInfo) -> None:
        self.app, self.run = app, run
        self.outcome: tuple[Status, str] | None = None  # NO_DATA or SKIP_DUP, found before any parsing
        self._done, self._closed = Event(), Event()
        self._holder = f"{run.run_id} {workers.this_process()}"
        with app.db.write() as session:
            self.batch = batch_of(session, run.partition)
            if result := result_of(app, session, run, self.batch):
                result.worker, result.updated_at = workers.this_process(), now()
        self.caller = Caller(app, self.batch.tenant, Role.OPERATOR, result.requested_by if result else "operator")
        self.result_id = result.id if result else None
        self._attended = not result or result.launcher == Launcher.CALLER
        self._claimed = False

    @cached_property
    def resolved(self) -> saved_runs.Resolved:
        """Read once, so that an edit during the run cannot give its stages different definitions."""
        with self.app.db.read() as session:
            return batches.resolve(self.caller, session, self.batch)

    @property
    def comparison(self) -> Comparison:
        return self.resolved.comparison

    def new_location(self, area: str) -> str:
        """A fresh name in storage. It starts with the batch, by which the reaper knows if it is in use."""
        return f"{self.batch.tenant}/{area}/{self.batch.id}-{new_id()}"

    @contextmanager
    def stage(self, asset: str) -> Iterator[None]:
        """Run an asset's work. If that fails or is interrupted, the run result ends with the reason."""
        try:
            self._claim()
            progress.mark()
            with self.app.db.write() as session:
                session.execute(update(RunResult).where(RunResult.id == self.result_id).values(stage=asset))
            yield
        except Exception as error:
            self._end(Status.FAILED, self._explained(error, asset), retryable=not isinstance(error, _LASTING))
            raise
        except BaseException:
            self._interrupted()
            raise

    @contextmanager
    def committing(self) -> Iterator[tuple[Session, RunResult | None]]:
        """A write to `batch` and the run result, refused unless both are still this run's."""
        with self.app.db.write() as session:
            batch = session.get_one(Batch, self.batch.id)
            result = session.get(RunResult, self.result_id) if self.result_id else None
            if batch.claimed_by != self._holder or (result and result.status != Status.RUNNING):
                raise Superseded("the run result has already ended, so this run's work is discarded.")
            self.batch = batch
            yield session, result

    def close(self) -> None:
        self._done.set()
        self._closed.set()
        with self.app.db.write() as session:
            mine = update(Batch).where(Batch.id == self.batch.id, Batch.claimed_by == self._holder)
            session.execute(mine.values(claimed_by=None))
        if self.result_id:
            results.finish(self.app, self.result_id)

    def _claim(self) -> None:
        """Wait until no other run holds the batch."""
        while not self._claimed:
            with self.app.db.write() as session:
                self.batch = session.get_one(Batch, self.batch.id)
                result = session.get(RunResult, self.result_id) if self.result_id else None
                if result and result.status == Status.CANCELLED:
                    raise KeyboardInterrupt
                if result and result.status not in ACTIVE:
                    raise Superseded(f"the run result has already ended, as {result.status}.")
                self._claimed = not is_held(self.batch)
                if self._claimed:
                    self.batch.claimed_by, self.batch.claimed_at = self._holder, now()
                if result:
                    result.status, result.updated_at = (
                        Status.RUNNING if self._claimed else result.status,
                        now(),
                    )
            if self._claimed:
                progress.mark()
                Thread(target=self._beat, daemon=True).start()
            else:
                time.sleep(0.5)

    def _beat(self) -> None:
        while not self._done.wait(workers.HEARTBEAT.seconds):
            with suppress(Exception):  # the database may come back
                if (self._must_stop() or self._cancelled_in_dagster()) and not self._done.is_set():
                    self._stop()

    def _must_stop(self) -> bool:
        """Record a heartbeat and the last progress, unless the result was ended elsewhere or the run has stalled."""
        idle, minutes = timedelta(seconds=progress.idle_seconds()), self.app.settings.reap_after_minutes
        stuck = idle > timedelta(minutes=minutes)
        with self.app.db.write() as session:
            result = session.get(RunResult, self.result_id) if self.result_id else None
            if result and result.status in (Status.CANCELLED, Status.FAILED):
                return True
            if result and not (stuck and results.end(result, Status.FAILED, stalled(minutes), retryable=True)):
                result.updated_at = max(result.updated_at, now() - idle)
            mine = update(Batch).where(Batch.id == self.batch.id, Batch.claimed_by == self._holder)
            session.execute(mine.values(claimed_at=now()))
        return stuck

    def _stop(self) -> None:
        """Interrupt the run, as Dagster itself does. Work that takes no notice ends with its process."""
        os.kill(os.getpid(), signal.SIGINT)
        if self._closed.wait(workers.GRACE.seconds / 2):
            return
        from darpan_dagster.launching.dagster_runs import end_runs

        try:
            self._interrupted()
            self.close()
            end_runs(self.app, [self.run.run_id], "The run did not stop when asked to, so its process was ended.")
        finally:
            os._exit(2)

    def _interrupted(self) -> None:
        if self._attended or self._cancelled_in_dagster():
            self._end(Status.CANCELLED, "The run was cancelled.")
        else:
            self._end(Status.FAILED, "The run was interrupted, as by a shutdown.", retryable=True)
        self._cancel_in_dagster()

    def _cancelled_in_dagster(self) -> bool:
        run = self.app.dagster.get_run_by_id(self.run.run_id)
        return bool(run and run.status.value in ("CANCELING", "CANCELED"))

    def _cancel_in_dagster(self) -> None:
        """Dagster calls an interrupted run failed, unless it was told first."""
        cancelled = not self.result_id or results.get_result(self.caller, self.result_id).status == Status.CANCELLED
        if cancelled and not self._cancelled_in_dagster() and (run := self.app.dagster.get_run_by_id(self.run.run_id)):
            self.app.dagster.report_run_canceling(run)

    def _end(self, status: Status, message: str, *, retryable: bool = False) -> None:
        self._done.set()
        if self.result_id:
            results.finish(self.app, self.result_id, status, message, retryable=retryable)

    def _explained(self, error: Exception, asset: str) -> str:
        message = explained(error, asset)
        if getattr(error, "errno", None) == errno.ENOSPC or "No space left" in message:
            return f"The disk is full: {asset} could not write its files. Free some space, then rerun."
        if asset == "rule_diffs" and self.result_id:
            message += f"\nThe base diffs are kept: darpan outputs base {self.result_id}"
        return message


def explained(error: Exception, asset: str) -> str:
    """An error's message. The text of one that nobody foresaw may hold anything, so it is marked private."""
    if isinstance(error, DarpanError):
        return error.marked
    return f"{asset} failed with {type(error).__name__}.{private(f' {error}')}"


def stalled(minutes: float) -> str:
    return f"The run made no progress for {minutes:g} minutes, so it was ended."


def batch_of(session: Session, partition: str) -> Batch:
    """Dagster does not validate partition keys, so one is only ever looked up."""
    if batch := session.scalars(select(Batch).where(Batch.key == partition)).first():
        return batch
    raise NotFound(f'"{partition}" is not a batch. The job start_batch makes one.')


def result_of(app: App, session: Session, run: RunInfo, batch: Batch) -> RunResult | None:
    """The run's result. A run that an operator started in Dagster gets a new one, if it publishes."""
    result = session.scalars(select(RunResult).where(RunResult.dagster_run_id == run.run_id)).first()
    if not result and run.result_id:  # a re-execution inherits the tag, but the result is then taken
        unstarted = RunResult.batch_id == batch.id, RunResult.dagster_run_id.is_(None)
        result = session.scalars(select(RunResult).where(RunResult.id == run.result_id, *unstarted)).first()
    if not result and run.publishes:
        result = batches.new_result(
            Caller(app, batch.tenant, Role.OPERATOR, "operator"),
            session,
            batch,
            Trigger.RERUN,
            Launcher.CALLER,
        )
    if result:
        result.dagster_run_id = run.run_id
        fired = select(Execution.automation_id).join(RunResult).where(RunResult.batch_id == batch.id)
        result.automation_id = session.scalar(fired.limit(1))
    return result


def holder_of(batch: Batch) -> tuple[str, str]:
    """The Dagster run that has claimed a batch, and its worker."""
    run_id, _, worker = (batch.claimed_by or "").partition(" ")
    return run_id, worker


def is_held(batch: Batch) -> bool:
    return bool(batch.claimed_by and batch.claimed_at and not workers.is_dead(holder_of(batch)[1], batch.claimed_at))
