"""Find what people have done about a difference. It hangs on the record's identity, and never on its row."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from darpan.store.base import digest
from darpan.store.history import Annotation
from darpan.store.runs import Batch
from darpan_spark.model import Comparison
from darpan_spark.result import HistoryCounts

if TYPE_CHECKING:
    from darpan_spark.open_items.history import History

Row = Mapping[str, Any]  # a difference as in the JSON result, with `state` and `since` if it is of a history
_VERDICTS = ("accept", "reopen")
_UNMATCHED = ("ONLY_IN_LEFT", "ONLY_IN_RIGHT", "DUPLICATE_KEY")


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


def in_force(session: Session, tenant: str, saved_run: str) -> list[Annotation]:
    """The acceptances that nobody has withdrawn."""
    mine = Annotation.tenant == tenant, Annotation.saved_run_id == saved_run, Annotation.action.in_(_VERDICTS)
    verdicts = session.scalars(select(Annotation).where(*mine).order_by(Annotation.created_at))
    accepted: dict[tuple[str, str], list[Annotation]] = defaultdict(list)
    for each in verdicts:
        earlier = accepted[each.difference, each.values]
        earlier[:] = [*earlier, each] if each.action == "accept" else []
    return [each for its in accepted.values() for each in its]


class Reviews:
    """A saved run's annotations, as they apply to the differences after one batch."""

    def __init__(self, session: Session, batch: Batch, comparison: Comparison, history: "History | None") -> None:
        self._batch, self._history = batch, history
        self._amounts = history.contents.amounts if history else ()
        self.identified_by = digest(comparison.identified_by)[:16]
        mine = Annotation.tenant == batch.tenant, Annotation.saved_run_id == batch.saved_run_id
        self._all = session.scalars(select(Annotation).where(*mine)).all()
        self._by_difference, self._by_values = defaultdict(list), defaultdict(list)
        for each in self._all:
            self._by_difference[each.difference].append(each)
            if each.identified_by != self.identified_by and comparison.batches != "transactions":
                self._by_values[each.values].append(each)  # since the key was edited, only its values find a record

    def ids(self, row: Row) -> tuple[str, str]:
        """What makes it the same difference from day to day, and what its values are today."""
        kind = f"ONLY_IN_{row['side'].upper()}" if row["type"] in _UNMATCHED else row["type"]
        return self._difference(kind, known_as(row), row), _values(self._respelt(row))

    def of(self, row: Row) -> Review:
        difference, values = self.ids(row)
        annotations, accepted = self._about(row), self.acceptance(row)
        assignee = next((each.text or None for each in reversed(annotations) if each.action == "assign"), None)
        verdicts = {each.values: each.action for each in self._verdicts(row)}
        # The rows of a duplicated key share its identity, and another row's acceptance has not lapsed.
        shared = row["type"] == "DUPLICATE_KEY" and known_as(row) == row["compare_id"]
        lapsed = not (shared or {values, _values(row)} & verdicts.keys()) and "accept" in verdicts.values()
        events = tuple(map(_event, annotations))
        return Review(f"{difference}-{values}", events, assignee, _event(accepted) if accepted else None, lapsed)

    def acceptance(self, row: Row) -> Annotation | None:
        spellings = self.ids(row)[1], _values(row)
        last = next((each for each in reversed(self._verdicts(row)) if each.values in spellings), None)
        return last if last and last.action == "accept" else None

    def accepted(self, among: Sequence[Annotation] | None = None) -> Iterator[Row]:
        """The standing entries that some acceptances, or any, apply to. Each has its `position`."""
        from darpan_spark.open_items.history import STANDING
        from darpan_spark.output import browse

        wanted = [each for each in self._all if each.action == "accept"] if among is None else among
        if not (self._history and wanted):
            return
        parts, ids = self._history.parts, {each.id for each in wanted}
        if any(each.identified_by not in (None, self.identified_by) for each in wanted):
            rows = browse.numbered(parts, map(self._history.span, STANDING))
        else:
            rows = iter(browse.known_as(parts, {each.compare_id.decode() for each in wanted}))
        for row in rows:
            if row["state"] in STANDING and (acceptance := self.acceptance(row)) and acceptance.id in ids:
                yield row

    def counts(self) -> HistoryCounts:
        from darpan_spark.open_items.history import STATES

        assert self._history
        states = {state: len(self._history.span(state)) for state in STATES}
        return HistoryCounts(**states, accepted=sum(1 for _ in self.accepted()))

    def _about(self, row: Row) -> list[Annotation]:
        if not self._all:
            return []
        difference, values = self.ids(row)
        found = list(self._by_difference.get(difference, ()))
        if row["type"] == "DUPLICATE_KEY":  # as format 1 named it
            found += self._by_difference.get(self._difference("DUPLICATE_KEY", row["compare_id"], row), ())
        if row["type"] in _UNMATCHED:
            found += [each for spelling in (values, _values(row)) for each in self._by_values.get(spelling, ())]
        return sorted(set(found), key=lambda each: each.created_at)

    def _verdicts(self, row: Row) -> list[Annotation]:
        """Those on this spell of the difference: one that was resolved and has come back needs a new decision."""
        since, day = row.get("since") or "", self._batch.covers.date().isoformat()
        return [
            each
            for each in self._about(row)
            if each.action == "reopen"
            or (each.action == "accept" and since <= (each.place or since)[:10] and (each.since or day) <= day)
        ]

    def _difference(self, kind: str, identity: str, row: Row) -> str:
        side = [row["side"]] if kind == "CHANGED_RECORD" else []
        return digest([self._batch.members, kind, identity, row.get("rule"), *side])[:24]

    def _respelt(self, row: Row) -> Row:
        """With one spelling for the values that rules read as numbers."""
        respelt, record = dict(row), dict(row.get("record") or {})
        for amount in self._amounts:
            for side, field in amount.fields.items():
                if row.get("rule") == amount.rule:
                    respelt[f"{side}_value"] = _plain(row[f"{side}_value"], amount.decimals[side])
                elif row.get("side") == side and field in record:
                    record[field] = _plain(record[field], amount.decimals[side])
        return {**respelt, "record": record}


def known_as(row: Row) -> str:
    identity: str = row.get("identity") or row["compare_id"]
    return identity


def _values(row: Row) -> str:
    record = {name.casefold(): value for name, value in (row.get("record") or {}).items() if value}
    return digest([row.get("side"), record, row.get("left_value"), row.get("right_value")])[:24]


def _plain(text: str | None, decimal: str) -> str | None:
    """
    >>> _plain("1,600.50", "."), _plain("1600,5", ","), _plain("12,5", ".")
    ('1600.5', '1600.5', '12,5')
    """
    group = "," if decimal == "." else "."
    plain = rf"[+-]?([0-9]{{1,18}}|[0-9]{{1,3}}([{group}][0-9]{{3}}){{1,5}})([{decimal}][0-9]{{1,10}})?"
    if not (text and re.fullmatch(plain, text)):
        return text
    return f"{Decimal(text.replace(group, '').replace(decimal, '.')).normalize():f}"


def _event(annotation: Annotation) -> Event:
    return Event(annotation.action, annotation.text, annotation.created_by, annotation.created_at)
