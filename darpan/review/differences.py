"""Page through an output's differences, each with its age and what people have said about it."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from darpan.access.caller import Caller
from darpan.review.annotations import Review, reviews
from darpan.runs.outputs import open_output, own_output
from darpan.store.history import StoredHistory
from darpan.store.paging import Page, Paging
from darpan.store.runs import Batch
from darpan_spark.open_items.history import History, State, known_as
from darpan_spark.output import browse
from darpan_spark.output.matches import with_candidates
from darpan_spark.result import DifferenceType

_IDENTITY = ["type", "compare_id", "rule", "side", "identity"]


@dataclass(frozen=True)
class Difference:
    fields: dict[str, Any]  # as in the JSON result
    state: State | None  # none until the history has been computed
    since: date | None
    age_days: int | None  # as of this output's batch
    review: Review


def page(
    caller: Caller,
    output_id: str,
    paging: Paging,
    kind: DifferenceType | None = None,
    rule: str | None = None,
    state: State | None = None,
) -> Page[Difference]:
    """With `state`, the page is of the history, which also holds differences of earlier batches."""
    output = open_output(caller, output_id)
    with caller.read() as session:
        row = own_output(caller, session, output_id)
        batch = session.get_one(Batch, row.batch_id)
        stored = caller.find(session, StoredHistory, StoredHistory.output_id == row.id)
    history = History(caller.app.storage / stored.location) if stored else None
    if state:
        paths, span = (history.parts, history.span(state, kind, rule)) if history else ([], range(0))
    else:
        paths, span = [output.differences_file], output.span(kind, rule)
    rows, total = browse.page(paths, span, paging.query, paging.offset, paging.size)
    for each in rows:  # the candidates of an earlier batch's difference are rows of other files
        if "candidates" in each and (each["batch"] != output.result.batch or each.get("state") == "resolved"):
            del each["candidates"]
    with_candidates(output, rows)
    entries = rows
    if history and not state:
        entries = browse.with_keys(history.parts, {each["compare_id"] for each in rows}, [*_IDENTITY, "state", "since"])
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
    return difference["type"], difference.get("rule"), known_as(difference)
