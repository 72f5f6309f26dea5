"""Assign a difference, leave a note on it, or accept it. Outputs themselves never change."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from darpan.access.caller import Caller, Role
from darpan.errors import NotFound, Refused
from darpan.runs.outputs import own_output
from darpan.store.access import Membership
from darpan.store.base import as_json, digest
from darpan.store.history import Annotation, StoredHistory
from darpan.store.runs import Batch, GeneratedOutput
from darpan_spark.open_items.history import STATES, History, known_as
from darpan_spark.output import browse
from darpan_spark.output.published import Output
from darpan_spark.result import HistoryCounts

Action = Literal["assign", "note", "accept", "reopen"]
MAX_TEXT = 2000


@dataclass(frozen=True)
class Event:
    action: str
    text: str
    by: str
    at: datetime


@dataclass(frozen=True)
class Review:
    """What people have done about one difference, oldest first, and how that leaves it."""

    id: str  # of the difference with these values
    events: tuple[Event, ...]
    assignee: str | None
    accepted: Event | None
    lapsed: bool  # it was accepted with other values


def annotate(caller: Caller, output_id: str, compare_id: str, difference_id: str, action: Action, text: str) -> Review:
    """`text` is the user to assign (blank for nobody), the note, or the reason for accepting."""
    caller.require(Role.MEMBER)
    text = text.replace("\0", "").strip()
    if len(text) > MAX_TEXT or (action in ("note", "accept") and not text):
        raise Refused(f"{'a reason' if action == 'accept' else 'a note'} needs 1 to {MAX_TEXT:,} characters.")
    with caller.read() as session:
        output = own_output(caller, session, output_id)
        batch = session.get_one(Batch, output.batch_id)
        history = caller.find(session, StoredHistory, StoredHistory.output_id == output.id)
    storage = caller.app.storage
    paths = (
        History(storage / history.location).parts if history else [Output(storage / output.location).differences_file]
    )
    row = next((r for r in browse.with_keys(paths, [compare_id]) if "-".join(_ids(batch, r)) == difference_id), None)
    if not row:
        raise NotFound(f'there is no difference "{difference_id}" in this output.')
    with caller.write(Role.MEMBER) as session:
        if action == "assign" and text:
            caller.get(session, Membership, f'user "{text}" in this tenant', Membership.user == text)
        annotation = Annotation(tenant=caller.tenant, saved_run_id=batch.saved_run_id, created_by=caller.name)
        annotation.difference, annotation.values = _ids(batch, row)
        annotation.compare_id = (row.get("identity") or compare_id).encode()  # by which `counts_of` finds it
        annotation.action, annotation.text = action, text
        session.add(annotation)
    if action in ("accept", "reopen"):
        _recount(caller, batch, output)
    return reviews(caller, batch, [row])[0]


def reviews(caller: Caller, batch: Batch, differences: Sequence[Mapping[str, Any]]) -> list[Review]:
    ids = [_ids(batch, each) for each in differences]
    mine = caller.own(Annotation, Annotation.saved_run_id == batch.saved_run_id).order_by(Annotation.created_at)
    if len(ids) <= 1000:
        mine = mine.where(Annotation.difference.in_({difference for difference, _ in ids}))
    by_difference = defaultdict(list)
    with caller.read() as session:
        for annotation in session.scalars(mine):
            by_difference[annotation.difference].append(annotation)
    return [_review(difference, values, by_difference[difference]) for difference, values in ids]


def counts_of(caller: Caller, batch: Batch, history: History) -> HistoryCounts:
    with caller.read() as session:
        accepts = caller.own(Annotation, Annotation.saved_run_id == batch.saved_run_id, Annotation.action == "accept")
        keys = {annotation.compare_id.decode() for annotation in session.scalars(accepts)}
    found = [row for row in browse.with_keys(history.parts, keys) if "identity" not in row]
    found += browse.with_keys(history.parts, keys, by="identity")
    standing = [row for row in found if row["state"] in ("new", "open")]
    accepted = sum(bool(review.accepted) for review in reviews(caller, batch, standing))
    return HistoryCounts(**{state: len(history.span(state)) for state in STATES}, accepted=accepted)


def _recount(caller: Caller, batch: Batch, output: GeneratedOutput) -> None:
    """Bring the counts of this output, and of the saved run's latest, up to date."""
    histories = (
        caller.own(StoredHistory)
        .add_columns(Batch)
        .join_from(StoredHistory, GeneratedOutput)
        .join(Batch, Batch.id == GeneratedOutput.batch_id)
    )
    latest = histories.where(Batch.saved_run_id == batch.saved_run_id).order_by(
        Batch.covers.desc(), StoredHistory.created_at.desc()
    )
    with caller.read() as session:
        rows = {
            *session.execute(histories.where(StoredHistory.output_id == output.id)),
            *session.execute(latest.limit(1)),
        }
    for history, its_batch in rows:
        counts = counts_of(caller, its_batch, History(caller.app.storage / history.location))
        with caller.write(Role.MEMBER) as session:
            if row := session.get(StoredHistory, history.id):
                row.counts = as_json(counts)


def _ids(batch: Batch, difference: Mapping[str, Any]) -> tuple[str, str]:
    """What makes it the same difference from day to day, and what its values are today."""
    record = {name.casefold(): value for name, value in (difference.get("record") or {}).items() if value}
    values = [difference.get("side"), record, difference.get("left_value"), difference.get("right_value")]
    identity = [batch.members, difference["type"], known_as(difference), difference.get("rule")]
    return digest(identity)[:24], digest(values)[:24]


def _review(difference: str, values: str, annotations: Sequence[Annotation]) -> Review:
    events = tuple(Event(each.action, each.text, each.created_by, each.created_at) for each in annotations)
    assignee, verdicts = None, {}
    for annotation, event in zip(annotations, events, strict=True):
        if event.action == "assign":
            assignee = event.text or None
        elif event.action != "note":
            verdicts[annotation.values] = event if event.action == "accept" else None
    lapsed = values not in verdicts and any(verdicts.values())
    return Review(f"{difference}-{values}", events, assignee, verdicts.get(values), lapsed)
