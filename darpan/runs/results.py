"""Run results: reading them, and ending them exactly once."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from darpan.access.caller import Caller, Role
from darpan.alerts import outbox
from darpan.app import App
from darpan.errors import Refused
from darpan.store.base import now
from darpan.store.history import StoredHistory
from darpan.store.paging import EVERYTHING, Page, Paging, page_of
from darpan.store.runs import ACTIVE, Batch, GeneratedOutput, RunResult, Status
from darpan_spark.errors import redacted, unmarked
from darpan_spark.result import HistoryCounts, Summary

LONGEST_WAIT = 3600  # seconds


@dataclass(frozen=True)
class ResultView:
    id: str
    saved_run: str
    status: str
    message: str | None
    batch: str
    covers: datetime
    trigger: str
    automation: str | None
    requested_by: str
    created_at: datetime
    finished_at: datetime | None
    stage: str | None  # the asset that it is in, or ended in
    finished: bool  # it has ended, and its history and alerts are written
    differences: int | None
    summary: Summary | None
    output_id: str | None
    history: HistoryCounts | None

    @classmethod
    def of(cls, result: RunResult, batch: Batch, output_id: str | None, counts: dict[str, Any] | None) -> "ResultView":
        summary = msgspec.convert(result.summary, Summary) if result.summary else None
        return cls(
            id=result.id,
            saved_run=result.saved_run_id,
            status=result.status,
            message=result.message,
            batch=batch.key,
            covers=batch.covers,
            trigger=result.trigger,
            automation=result.automation_id,
            requested_by=result.requested_by,
            created_at=result.created_at,
            finished_at=result.finished_at,
            stage=result.stage,
            finished=result.notified_at is not None,
            differences=summary.total_differences if summary else None,
            summary=summary,
            output_id=output_id,
            history=msgspec.convert(counts, HistoryCounts) if counts else None,
        )


def list_results(caller: Caller, saved_run_id: str | None = None, paging: Paging = EVERYTHING) -> Page[ResultView]:
    """Newest first."""
    wanted = viewed(caller).order_by(RunResult.created_at.desc())
    if saved_run_id:
        wanted = wanted.where(RunResult.saved_run_id == saved_run_id)
    with caller.read() as session:
        searched = [RunResult.id, RunResult.saved_run_id, RunResult.status, RunResult.message]
        return page_of(session, wanted, paging, searched, ResultView.of)


def get_result(caller: Caller, result_id: str) -> ResultView:
    with caller.read() as session:
        return view_result(caller, session, result_id)


def repeated_by(caller: Caller, result_id: str) -> ResultView:
    """The run result that had already reconciled what a SKIP_DUP one was given."""
    with caller.read() as session:
        result = own_result(caller, session, result_id)
        same = RunResult.automation_id == result.automation_id, RunResult.content == result.content
        earlier = caller.get(session, RunResult, "earlier run result", *same, RunResult.status == Status.SUCCESS)
        return view_result(caller, session, earlier.id)


def wait_for(caller: Caller, result_id: str) -> ResultView:
    """The result once it is finished, or as it stands after `LONGEST_WAIT`."""
    deadline = time.monotonic() + LONGEST_WAIT
    while not (result := get_result(caller, result_id)).finished and time.monotonic() < deadline:
        time.sleep(0.1 if result.status == Status.RUNNING else 0.25)
    return result


def view_result(caller: Caller, session: Session, result_id: str) -> ResultView:
    own_result(caller, session, result_id)
    return ResultView.of(*session.execute(viewed(caller).where(RunResult.id == result_id)).one())


def cancel(caller: Caller, result_id: str) -> ResultView:
    """End the result now. Its worker notices at its next heartbeat, and stops."""
    with caller.write(Role.MEMBER) as session:
        result = own_result(caller, session, result_id)
        if not end(result, Status.CANCELLED, f"Cancelled by {caller.name}.") and result.status != Status.CANCELLED:
            raise Refused(f"the run has already ended, as {result.status}.")
    finish(caller.app, result_id)
    return get_result(caller, result_id)


def end(result: RunResult, status: Status, message: str | None, *, retryable: bool = False) -> bool:
    """Within a write, move a result to a terminal state, unless it is in one: those are final."""
    if result.status not in ACTIVE:
        return False
    message = message and message.replace("\0", "")
    result.message, result.alert_message = message and unmarked(message), message and redacted(message)
    result.status, result.retryable = status, retryable
    result.finished_at = result.updated_at = now()
    return True


def finish(
    app: App,
    result_id: str,
    status: Status | None = None,
    message: str | None = None,
    *,
    retryable: bool = False,
) -> bool:
    """End a result if it has not ended, and queue its alerts if nobody has. True for the one call that does.

    The claim, the delivery rows and the purge of subscriptions are one transaction.
    """
    with app.db.write() as session:
        result = session.get_one(RunResult, result_id)
        if status:
            end(result, status, message, retryable=retryable)
        if result.status in ACTIVE or result.notified_at:
            return False
        result.notified_at = now()
        caller = Caller(app, result.tenant, Role.OPERATOR, "darpan")
        outbox.queue(caller, session, result, view_result(caller, session, result_id))
        return True


def own_result(caller: Caller, session: Session, result_id: str) -> RunResult:
    return caller.get(session, RunResult, f'run result "{result_id}"', RunResult.id == result_id)


def viewed(caller: Caller) -> Select[RunResult, Batch, str, dict[str, Any]]:
    """The arguments of `ResultView.of`."""
    return (
        caller.own(RunResult)
        .add_columns(Batch, GeneratedOutput.id, StoredHistory.counts)
        .join(Batch, Batch.id == RunResult.batch_id)
        .outerjoin(GeneratedOutput, GeneratedOutput.run_result_id == RunResult.id)
        .outerjoin(StoredHistory, StoredHistory.output_id == GeneratedOutput.id)
    )


def sweep(app: App, silent_since: datetime) -> None:
    """Finish the results that ended without anyone queueing their alerts, as when a worker died just then."""
    unclaimed = select(RunResult.id).where(RunResult.notified_at.is_(None), RunResult.status.not_in(ACTIVE))
    with app.db.read() as session:
        ids = session.scalars(unclaimed.where((RunResult.updated_at < silent_since) | RunResult.stage.is_(None))).all()
    for result_id in ids:
        finish(app, result_id)
