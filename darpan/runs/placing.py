"""One day, one answer: whether a new batch replaces an earlier one."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Literal

from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import Session

from darpan.errors import Refused
from darpan.history.chain import counts_in_history
from darpan.store.base import now
from darpan.store.runs import ACTIVE, Batch, RunResult
from darpan_spark.model import SavedRun

SameDay = Literal["replace", "add", "ask", "correct"]  # the last replaces the latest, without asking which
_FIRST_DAY, _DAYS_AHEAD = date(1970, 1, 1), 366


@dataclass(frozen=True)
class Slot:
    covers: datetime
    same_day: SameDay  # a snapshot always replaces one of the same day and name
    name: str = ""
    among: ColumnElement[bool] = field(default_factory=true)  # the batches that it could replace


class SecondBatch(Refused):
    """The day has a batch, and only the user knows whether these files correct it or add to it."""


def implausible(day: date) -> str | None:
    """A mistyped year would stand first or last among the batches for good."""
    last = now().date() + timedelta(_DAYS_AHEAD)
    return None if _FIRST_DAY <= day <= last else f"a batch cannot cover {day}. Days run from {_FIRST_DAY} to {last}."


def place_of(session: Session, batch: Batch, saved_run: SavedRun, slot: Slot) -> str:
    """Where a batch stands in date order."""
    day, same_day, among = slot.covers.date().isoformat(), slot.same_day, slot.among
    if saved_run.batches == "snapshot":
        same_day, among = "correct", Batch.name == slot.name
    under_way = Batch.id.in_(select(RunResult.batch_id).where(RunResult.status.in_(ACTIVE)))
    mine = Batch.tenant == batch.tenant, Batch.saved_run_id == batch.saved_run_id, Batch.place.startswith(day)
    rivals = Batch.id != batch.id, counts_in_history() | under_way, among
    others = session.execute(select(Batch.place, Batch.members).where(*mine, *rivals))
    places = sorted({place for place, members in others if members == batch.members})
    if not places or same_day == "add":
        return f"{day} {now():%Y%m%d%H%M%S%f}"
    if same_day == "ask":
        raise SecondBatch(
            f'"{saved_run.id}" already has a batch for {day}. Give --replace if these files correct it, or --add if '
            "they hold further records. In the API, that is `sameDay`."
        )
    if places[1:] and same_day == "replace":
        raise Refused(f"{day} has {len(places)} batches. Withdraw the wrong one, then add these files.")
    place: str = places[-1]
    return place
