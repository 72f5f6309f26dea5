"""Page through an output's differences, each with its age and what people have said about it."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from darpan.review.annotations import Review, reviews
from darpan.access.caller import Caller
from darpan.runs.outputs import open_output, own_output
from darpan.store.paging import Page, Paging
from darpan.store.history import Ledger
from darpan.store.runs import Batch
from darpan_spark import browse
from darpan_spark.history import ledger as files
from darpan_spark.result import DifferenceType

_IDENTITY = ["type", "compare_id", "rule"]


@dataclass(frozen=True)
class Difference:
    fields: dict[str, Any]  # as in the JSON result
    state: files.State | None  # none until the history has been computed
    since: date | None
    age_days: int | None  # as of this output's batch
    review: Review


def page(
    caller: Caller,
    output_id: str,
    paging: Paging,
    kind: DifferenceType | None = None,
    rule: str | None = None,
    state: files.State | None = None,
) -> Page[Difference]:
    """With `state`, the page is of the history, which also holds differences of earlier batches."""
    output = open_output(caller, output_id)
    with caller.read() as session:
        row = own_output(caller, session, output_id)
        batch = session.get_one(Batch, row.batch_id)
        stored = caller.find(session, Ledger, Ledger.output_id == row.id)
    ledger = files.Ledger(caller.app.storage / stored.location) if stored else None
    if state:
        paths, span = (ledger.parts, ledger.span(state, kind, rule)) if ledger else ([], range(0))
    else:
        paths, span = [output.differences_file], output.span(kind, rule)
    rows, total = browse.page(paths, span, paging.query, paging.offset, paging.size)
    entries = rows
    if ledger and not state:
        entries = browse.with_keys(ledger.parts, {each["compare_id"] for each in rows}, [*_IDENTITY, "state", "since"])
    known = {_identity(each): (each["state"], date.fromisoformat(each["since"])) for each in entries if "state" in each}
    items = []
    for each, review in zip(rows, reviews(caller, batch, rows), strict=True):
        its_state, since = known.get(_identity(each), (None, None))
        fields = {name: value for name, value in each.items() if name not in ("state", "since")}
        items.append(
            Difference(fields, its_state, since, (batch.covers.date() - since).days if since else None, review)
        )
    return Page(items, total, paging)


def dropped(caller: Caller, output_id: str, paging: Paging) -> Page[dict[str, Any]]:
    """The records that had a blank key."""
    output = open_output(caller, output_id)
    everything = range(output.result.summary.dropped)
    return Page(*browse.page([output.dropped_file], everything, "", paging.offset, paging.size), paging)


def _identity(difference: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(map(difference.get, _IDENTITY))
