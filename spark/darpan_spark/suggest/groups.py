"""Find the fields by which several records of one side add up to one of the other."""

from collections.abc import Iterator
from dataclasses import replace

from darpan_spark.suggest.column import Column
from darpan_spark.suggest.sql import one_of
from darpan_spark.suggest.trial import Books, Free, Match, Part, Pass, tried

_SEARCHED_DAYS = 31
_MOST_KINDS = 12  # values of a field that says what kind of record each is


def groupings(side: int, columns: list[Column], day: Column | None, books: Books) -> Iterator[Part]:
    """By one field, such as a deposit slip; by the day, as card takings are paid out; or by both."""
    # As in the engine, a day is grouped by its text, which a time would make useless.
    daily = ((day.name, books.days[side]),) if day else ()
    if daily:
        yield Part(group_by=daily)
    for column in columns:
        if len(column.distinct) < len(column.present):
            if len(column.distinct) > _MOST_KINDS or len(column.present) < len(column.values):
                yield Part(group_by=((column.name, column.values),))
            if daily:
                yield Part(group_by=((column.name, column.values), *daily))


def adding_up(step: Pass, side: int, books: Books, free: Free) -> tuple[Pass, list[Match]] | None:
    """The pass narrowed to where its groups find partners, and those matches, if chance cannot explain them."""
    step = replace(step, window=step.window and (-_SEARCHED_DAYS, _SEARCHED_DAYS))
    if len(hits := _hits(step, side, books, free)) < 2:
        return None
    if step.window:
        gaps = sorted(max(abs(books.lag(a, b)) for a in match[0] for b in match[1]) for match in hits)
        reach = max(gap for gap in gaps if gap <= 2 * gaps[len(gaps) * 3 // 4 - 1] + 3)
        step = replace(step, window=(-reach, reach))
    part = step.parts[side]
    name, values = part.group_by[0]
    if len(part.group_by) > 1 and len(set(values)) <= _MOST_KINDS:
        kinds = {str(values[match[side][0]]) for match in hits}
        part = replace(part, where=one_of(Column(name, []).sql, kinds), admits=lambda row: values[row] in kinds)
        step = replace(step, parts=(step.parts[0], part) if side else (part, step.parts[1]))
    trial = tried(step, books, free)
    hits = [match for match in trial.matches if len(match[side]) > 1]
    # Of many groups, a few add up to some round amount.
    if len(hits) < max(2, sum(len(rows) > 1 for rows in trial.candidates[side]) / 4):
        return None
    by_chance = sum(len(_hits(step, side, _moved(books, 1 - side, by), free)) for by in (-50, 1, 100)) / 3
    return (step, hits) if len(hits) >= by_chance * 20 else None


def _hits(step: Pass, side: int, books: Books, free: Free) -> list[Match]:
    return [match for match in tried(step, books, free).matches if len(match[side]) > 1]


def _moved(books: Books, side: int, by: int) -> Books:
    """The books with one side's amounts a little off, so that whatever still adds up does so by chance."""
    moved = [amount and amount + by for amount in books.amounts[side]]
    return replace(books, amounts=(books.amounts[0], moved) if side else (moved, books.amounts[1]))
