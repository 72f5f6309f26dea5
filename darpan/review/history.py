"""Keep a saved run's ledgers in step with its outputs, in whatever order batches were run."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from darpan.review import annotations
from darpan.runs.attempt import Attempt
from darpan.sources.origins import as_json
from darpan.runs.kept import digest
from darpan.store.history import Ledger
from darpan.store.runs import Batch, Definition, GeneratedOutput, Status
from darpan_spark.engine import Engine
from darpan_spark.files import remove
from darpan_spark.history import ledger as files
from darpan_spark.history.advance import advance
from darpan_spark.model import Comparison, SavedRun
from darpan_spark.output import Output


@dataclass(frozen=True)
class _Link:
    """A batch's latest output, in the chain of batches ordered by the date that they cover."""

    batch: Batch
    output: GeneratedOutput
    ledger: Ledger | None


def update_history(attempt: Attempt, engine: Engine) -> Ledger | None:
    """Remake every ledger that does not follow from the one before it, and return this batch's.

    Runs of other batches may be doing the same. Each step is checked again when it is stored.
    """
    while True:
        with attempt.caller.read() as session:
            chain = _chain(attempt, session)
            if not (step := _first_stale(chain)):
                return next((link.ledger for link in chain if link.batch.id == attempt.batch.id), None)
            link, previous = step
            saved_run = SavedRun.model_validate(session.get_one(Definition, link.output.definition_id).document)
        storage, location = attempt.app.storage, attempt.new_location("history")
        ledger = advance(
            engine,
            saved_run,
            Comparison.model_validate(link.output.comparison),
            Output(storage / link.output.location),
            link.batch.covers.date(),
            files.Ledger(storage / previous.location) if previous else None,
            storage / location,
        )
        counts = annotations.counts_of(attempt.caller, link.batch, ledger)
        with attempt.app.db.write() as session:
            again = _first_stale(_chain(attempt, session))
            if unchanged := again and _identity(*again) == _identity(link, previous):
                if again and again[0].ledger:  # its files may be in use, so they are left to the reaper
                    session.delete(again[0].ledger)
                    session.flush()
                row = Ledger(id=_identity(link, previous), tenant=link.output.tenant, output_id=link.output.id)
                row.after, row.counts, row.location = (
                    previous.id if previous else None,
                    as_json(counts),
                    location,
                )
                session.add(row)
        if not unchanged:
            remove(ledger.folder)


def _chain(attempt: Attempt, session: Session) -> list[_Link]:
    mine = (
        GeneratedOutput.saved_run_id == attempt.batch.saved_run_id,
        GeneratedOutput.status == Status.SUCCESS,
    )
    rows = session.execute(
        attempt.caller.own(GeneratedOutput, *mine)
        .add_columns(Batch, Ledger)
        .join(Batch, Batch.id == GeneratedOutput.batch_id)
        .outerjoin(Ledger, Ledger.output_id == GeneratedOutput.id)
        .order_by(Batch.covers, Batch.created_at, GeneratedOutput.created_at)
    )
    latest = {b.id: _Link(b, output, ledger) for output, b, ledger in rows if b.members == attempt.batch.members}
    return list(latest.values())


def _first_stale(chain: list[_Link]) -> tuple[_Link, Ledger | None] | None:
    """The first ledger stays as it is when those before it are deleted, so ages outlive retention."""
    previous = None
    for link in chain:
        if not link.ledger or (previous and link.ledger.after != previous.id):
            return link, previous
        previous = link.ledger
    return None


def _identity(link: _Link, previous: Ledger | None) -> str:
    return digest([link.output.id, previous.id if previous else None])[:32]
