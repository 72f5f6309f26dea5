"""Read run results."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import Select
from sqlalchemy.orm import Session

from darpan.access.caller import Caller
from darpan.store.history import StoredHistory
from darpan.store.paging import EVERYTHING, Page, Paging, page_of
from darpan.store.runs import Batch, GeneratedOutput, RunResult, Status
from darpan_spark.result import HistoryCounts, Summary

LONGEST_WAIT = 3600  # seconds


@dataclass(frozen=True)
class ResultView:
    id: str
    saved_run: str
    status: str
    message: str | None
    batch: str
    partition: str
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
            partition=batch.partition,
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
