"""Suggest a saved run for files that share no key: derived fields, and passes that match by them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import compress
from typing import Any

from darpan_spark.errors import counted
from darpan_spark.sides import SIDES
from darpan_spark.suggest.agreement import names, scopes
from darpan_spark.suggest.amounts import Amount, likely_amounts
from darpan_spark.suggest.column import Column
from darpan_spark.suggest.days import Dates, likely_dates
from darpan_spark.suggest.evidence import Anchors
from darpan_spark.suggest.groups import groupings
from darpan_spark.suggest.months import MONTH_NUMBERS
from darpan_spark.suggest.passes import Clues, Plan, planned
from darpan_spark.suggest.references import Reference, likely_references, text_fields
from darpan_spark.suggest.sample import Samples, unused_name
from darpan_spark.suggest.sql import quoted
from darpan_spark.suggest.suggestion import Suggestion, begun, paired
from darpan_spark.suggest.trial import Books, Condition, Part, Pass, Trial, Window

_LEAST_SHARE = 0.25  # of one side's records. Files that share less are probably the wrong ones.


@dataclass(frozen=True)
class Keyless:
    both: Samples
    amounts: tuple[Amount, Amount]
    dates: tuple[Dates, Dates] | None
    spare: set[Column]  # the fields that no condition reads
    plan: Plan

    @property
    def paired_rows(self) -> list[int]:
        return [sample.rows - len(free) for sample, free in zip(self.both, self.plan.free, strict=True)]

    def suggestion(self) -> Suggestion:
        made = begun(self.both)
        if self.dates:
            made.document["batches"] = "transactions"
            made.note(("batches",), "These are dated movements, so what stays unmatched is brought forward.")
        for side in (0, 1):
            self._describe(side, made)
        made.document["match"] = []
        made.note(("match",), f"No key serves. In all, these passes matched {self._shares(self.paired_rows)}.")
        ids: Counter[str] = Counter()
        for place, (step, trial) in enumerate(self.plan.steps):
            ids[step.id] += 1
            name = f"{step.id}-{ids[step.id]}" if ids[step.id] > 1 else step.id
            made.document["match"].append({"id": name} | self._written(step, made))
            made.note(("match", place), self._outcome(step, trial))
        made.document["rules"] = [self._amount]
        made.note(("rules",), "This gives the control totals.")
        return made

    @property
    def _amount(self) -> dict[str, Any]:
        return paired(*(_amount_name(each, self.both) for each in self.amounts)) | {"as": "number"}

    def _describe(self, side: int, made: Suggestion) -> None:
        amount = self.amounts[side]
        if amount.numerals.decimal == ",":
            made.set(side, "decimal", ",")
        if self.dates:
            dates = self.dates[side]
            if dates.date_format:
                doubts = (f'Its dates could also be "{each}". This spans less time.' for each in dates.rivals)
                made.set(side, "date_format", dates.date_format, *doubts)
            if dates.zone and "timezone" not in self.both[side].settings:
                made.set_zone(side, dates.zone)
        made.identify(side, [column for column in self.both[side].columns if column in self.spare])
        made.derive(side, name := _amount_name(amount, self.both), amount.expression)
        if amount.unsigned:
            made.note((SIDES[side], "fields", name), f"Nothing shows the sign of {', '.join(amount.unsigned)}: add it.")
        if self.dates and (column := self.dates[side].column).expression:
            made.derive(side, column.name, column.expression)
            made.document.setdefault("lookups", {})["months"] = dict(MONTH_NUMBERS)

    def _written(self, step: Pass, made: Suggestion) -> dict[str, Any]:
        written: dict[str, Any] = {}
        if step.suggest:
            written["suggest"] = True
        elif not any(part.group_by for part in step.parts):
            written["sets"] = True
        for side, part in enumerate(step.parts):
            if part.where:
                written[SIDES[side]] = {"where": part.where}
            if self.dates and self.dates[side].has_times:
                dates = self.dates[side]
                if (name := _day_name(dates, self.both)) in dict(part.group_by):
                    noon = f"{date.fromordinal(min(filter(None, dates.days)) - 365)} 12:00"
                    made.derive(side, name, f"round((timestamp({dates.column.sql}) - timestamp('{noon}')) / 86400)")
            if part.group_by:
                summed = [_amount_name(self.amounts[side], self.both)]
                written.setdefault(SIDES[side], {}).update(group_by=[name for name, _ in part.group_by], sum=summed)
        for condition in step.conditions:
            for side, fields in enumerate(condition.fields):
                for name, expression in fields.items():
                    made.derive(side, name, expression)
            if condition.lookups:
                made.document.setdefault("lookups", {}).update(condition.lookups)
        when = [self._amount] * step.by_amount + ([self._days(step.window, made)] if step.window else [])
        when += [each.written for each in step.conditions]
        return written | {"when": [each["field"] if each.keys() == {"field"} else dict(each) for each in when]}

    def _days(self, window: Window, made: Suggestion) -> dict[str, Any]:
        """A window that is not centred on the same day moves one side's days to its middle."""
        assert self.dates
        fields = [each.column.name for each in self.dates]
        middle, reach = sum(window) // 2, (window[1] - window[0]) // 2
        if middle:
            # Not the side that has a time zone, where a day is not always 24 hours.
            side = int(bool(self.dates[0].zone) or (middle < 0 and not self.dates[1].zone))
            word, sign = ("later", "+") if (middle > 0) != side else ("earlier", "-")
            fields[side] = unused_name(f"day_{abs(middle)}_{word}", self.both)
            moved = f"timestamp({quoted(self.dates[side].column.name)}) {sign} INTERVAL '{abs(middle)}' DAY"
            made.derive(side, fields[side], moved)
        return paired(*fields) | {"as": "date"} | ({"tolerance": f"{reach}d"} if reach else {})

    def _outcome(self, step: Pass, trial: Trial) -> str:
        if step.suggest:
            offered = sum(len(own) for own, others in trial.candidates[0].items() if others)
            why = "Chance could satisfy this" if step.by_amount else "The amounts may differ"
            return f"{why}, so it only offers candidates: for {counted(offered, 'record')} on the left."
        return f"Matched {self._shares([len(trial.rows(side)) for side in (0, 1)])}."

    def _shares(self, rows: list[int]) -> str:
        left, right = (f"{n / sample.rows:.0%}" for n, sample in zip(rows, self.both, strict=True))
        return f"{counted(rows[0], 'record')} on the left ({left}) and {rows[1]:,} on the right ({right})"


def by_passes(both: Samples) -> Keyless | None:
    """Amounts single out some pairs of records. Those show the dates, references and names, and those the passes."""
    if not (found := likely_amounts(both)):
        return None
    left, right, anchors = found
    taken = left.columns | right.columns
    dates = likely_dates(both, anchors, taken)
    taken |= {each.column.origin or each.column for each in dates or ()}
    scoped = list(scopes(both, anchors, taken))
    taken = taken.union(*(columns for _, columns in scoped))
    references = likely_references(both, anchors, taken)
    coded = [_condition(each, place, both) for place, each in enumerate(references)]
    unique = [condition for condition, each in zip(coded, references, strict=True) if each.is_unique]
    named = list(names(both, anchors, taken))
    vetoing = coded + [each for each in named if _never_differs(each, anchors)]
    ones, others = ([amount.at(row) for row in range(s.rows)] for amount, s in zip((left, right), both, strict=True))
    days = (dates[0].days, dates[1].days) if dates else ([None] * both[0].rows, [None] * both[1].rows)
    books = Books((ones, others), days)
    daily = [((_day_name(each, both), each.days),) for each in dates] if dates else [(), ()]
    grouped = [(s, part, ()) for s in (0, 1) for part in groupings(text_fields(both[s], taken), daily[s])]
    by_code = [(s, Part(group_by=((n, c.values[s]),)), (c,)) for c in unique for s in (0, 1) for n in c.fields[s]]
    name = quoted(_amount_name(left, both))
    plan = planned(
        Clues(
            books,
            anchors,
            dated=bool(dates),
            whole=all(each.whole for each in both),
            crowded=set(filter(None, compress(ones, both[0].crowded))),
            amount_sql=name if left.expression else f"number({name})",
            scopes=tuple(condition for condition, _ in scoped),
            references=tuple(unique),
            parties=(*(each for each in coded if each not in unique), *named),
            vetoes=tuple(each.if_present() for each in vetoing),
            unreferenced=tuple(_unreferenced(vetoing)),
            groupings=(*by_code, *grouped),
        )
    )
    taken |= {extract.column for each in references for extract in (each.left, each.right)}
    keyless = Keyless(both, (left, right), dates, {c for each in both for c in each.columns} - taken, plan)
    sizes = (each.rows - sum(each.crowded) for each in both)
    enough = any(rows >= max(1, size * _LEAST_SHARE) for rows, size in zip(keyless.paired_rows, sizes, strict=True))
    return keyless if enough else None


def _amount_name(amount: Amount, both: Samples) -> str:
    return unused_name("signed_amount", both) if amount.expression else amount.numerals.columns[0].name


def _day_name(dates: Dates, both: Samples) -> str:
    """Groups go by a field's text, so a field that has times needs a derived one."""
    return unused_name("day_number", both) if dates.has_times else dates.column.name


def _condition(reference: Reference, place: int, both: Samples) -> Condition:
    name = unused_name(f"ref_{place + 1}" if place else "ref", both)
    left, right = ({name if e.pattern else e.column.name: e.expression} for e in (reference.left, reference.right))
    written = paired(*left, *right)
    if reference.left.has_marks or reference.right.has_marks:
        written["normalizer"] = "ALPHANUMERIC"
    return Condition(written, (reference.left.values, reference.right.values), None, (left, right))


def _never_differs(condition: Condition, anchors: Anchors) -> bool:
    """Whether both sides spell names so alike that two different ones are two parties."""
    ones, others = condition.values
    agreed = [ones[a] == others[b] for a, b in anchors if ones[a] and others[b]]
    return not condition.holds and agreed.count(False) <= 1 + len(agreed) // 50


def _unreferenced(vetoing: list[Condition]) -> Iterator[tuple[Part, Part]]:
    for side in (0, 1) if vetoing else ():
        where = " AND ".join(f"{quoted(name)} IS NULL" for each in vetoing for name in each.fields[side])
        held = zip(*(each.values[side] for each in vetoing), strict=True)
        part = Part(where, {row for row, values in enumerate(held) if not any(values)}.__contains__)
        yield (Part(), part) if side else (part, Part())
