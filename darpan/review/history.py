"""Keep a saved run's histories in step with its outputs, in whatever order batches were run."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from darpan.review import annotations
from darpan.runs.attempt import Attempt
from darpan.store.base import as_json, digest
from darpan.store.history import StoredHistory
from darpan.store.runs import Batch, Definition, GeneratedOutput, Status
from darpan_spark.model import Comparison, SavedRun
from darpan_spark.open_items.advance import advance
from darpan_spark.open_items.history import History
from darpan_spark.output.published import Output
from darpan_spark.runtime.engine import Engine
from darpan_spark.runtime.files import remove


@dataclass(frozen=True)
class _Link:
    """A batch's latest output, in the chain of batches ordered by the date that they cover."""

    batch: Batch
    output: GeneratedOutput
    history: StoredHistory | None


def update_history(attempt: Attempt, engine: Engine) -> StoredHistory | None:
    """Remake every history that does not follow from the one before it, and return this batch's.

    Runs of other batches may be doing the same. Each step is checked again when it is stored.
    """
    while True:
        with attempt.caller.read() as session:
            chain = _chain(attempt, session)
            if not (step := _first_stale(chain)):
                return next((link.history for link in chain if link.batch.id == attempt.batch.id), None)
            link, previous = step
            saved_run = SavedRun.model_validate(session.get_one(Definition, link.output.definition_id).document)
        storage, location = attempt.app.storage, attempt.batch.new_location("history")
        history = advance(
            engine,
            saved_run,
            Comparison.model_validate(link.output.comparison),
            Output(storage / link.output.location),
            link.batch.covers.date(),
            History(storage / previous.location) if previous else None,
            storage / location,
        )
        counts = annotations.counts_of(attempt.caller, link.batch, history)
        with attempt.app.db.write() as session:
            again = _first_stale(_chain(attempt, session))
            if unchanged := again and _identity(*again) == _identity(link, previous):
                if again and again[0].history:  # its files may be in use, so they are left to the reaper
                    session.delete(again[0].history)
                    session.flush()
                row = StoredHistory(id=_identity(link, previous), tenant=link.output.tenant, output_id=link.output.id)
                row.after, row.counts, row.location = (
                    previous.id if previous else None,
                    as_json(counts),
                    location,
                )
                session.add(row)
        if not unchanged:
            remove(history.folder)


def _chain(attempt: Attempt, session: Session) -> list[_Link]:
    mine = (
        GeneratedOutput.saved_run_id == attempt.batch.saved_run_id,
        GeneratedOutput.status == Status.SUCCESS,
    )
    rows = session.execute(
        attempt.caller.own(GeneratedOutput, *mine)
        .add_columns(Batch, StoredHistory)
        .join(Batch, Batch.id == GeneratedOutput.batch_id)
        .outerjoin(StoredHistory, StoredHistory.output_id == GeneratedOutput.id)
        .order_by(Batch.covers, Batch.created_at, GeneratedOutput.created_at)
    )
    latest = {b.id: _Link(b, output, history) for output, b, history in rows if b.members == attempt.batch.members}
    return list(latest.values())


def _first_stale(chain: list[_Link]) -> tuple[_Link, StoredHistory | None] | None:
    """The first history stays as it is when those before it are deleted, so ages outlive retention."""
    previous = None
    for link in chain:
        if not link.history or (previous and link.history.after != previous.id):
            return link, previous
        previous = link.history
    return None


def _identity(link: _Link, previous: StoredHistory | None) -> str:
    return digest([link.output.id, previous.id if previous else None])[:32]
