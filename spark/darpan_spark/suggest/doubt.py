"""Estimate how many of a pass's matches are wrong."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from itertools import islice, product

from darpan_spark.suggest.trial import Books, Free, Pass, Rows, Trial, Window, tried

_FEWEST_DAYS = 5  # on which a price must occur to show its habit


def contested(trial: Trial, widest: Trial, books: Books, likely: Mapping[int, float]) -> float:
    """The wrong matches to expect where the widest window shows that other pairings are possible.

    `likely` is the share of true pairs that lie so many days apart.
    """
    homes = [{row: own for own in side for row in own} for side in widest.candidates]
    most, total = max(likely.values()), 0.0

    def weight(side: int, own: Rows, other: Rows) -> float:
        return likely.get(books.lag(other[0], own[0]) if side else books.lag(own[0], other[0]), 0.002)

    for match in trial.matches:
        if len(match[0]) != len(match[1]) or not all(match[side][0] in homes[side] for side in (0, 1)):
            continue
        ends = [homes[side][match[side][0]] for side in (0, 1)]
        swapped, stranded = 1.0, 0.0
        for side, own in enumerate(ends):
            rivals = [each for each in widest.candidates[side][own] if each != ends[1 - side]]
            swapped *= sum(weight(side, own, each) for each in rivals)
            # A rival with nowhere else to go has as good a claim as its days give it.
            stranded += sum(weight(side, own, each) for each in rivals if widest.candidates[1 - side][each] == [own])
        odds = (swapped / most + stranded) / weight(0, *ends)
        total += 2 * odds / (1 + odds)  # it leaves the two true partners to go wrong too
    return total


def steady_prices(step: Pass, books: Books, free: Free) -> dict[Decimal, tuple[int, float]]:
    """The repeated prices that keep to the pass's one lag, each with its records that do, and the wrong sets to expect.

    A set is wrong if each side holds a stray. How often only one side does shows how often both will.
    """
    assert step.window
    lag, equal = step.window[0], [each for each in step.conditions if not each.holds]
    days = {day for day in books.days[0] if day} & {day - lag for day in books.days[1] if day}
    cells: dict[Decimal, tuple[Counter[object], Counter[object]]] = defaultdict(lambda: (Counter(), Counter()))
    scopes = set()
    for side in (0, 1):
        for row in free[side]:
            if (day := (books.days[side][row] or 0) - lag * side) in days and (price := books.amounts[side][row]):
                scopes.add(scope := tuple(each.values[side][row] for each in equal))
                cells[price][side][day, scope] += 1
    found = {}
    for price, (left, right) in cells.items():
        if min(len(left), len(right)) >= _FEWEST_DAYS:
            more, fewer, even = len(left - right), len(right - left), sum(left[each] == right[each] for each in left)
            if even >= max(_FEWEST_DAYS, more + fewer + 3):
                found[price] = (left & right).total(), more * fewer / max(len(days) * len(scopes) - more - fewer, 1)
    return found


def coincidences(step: Pass, widest: Window, books: Books, free: Free) -> float:
    """The matches to expect between records that have no partner, and only happen to have the same amount.

    Such pairs are as common inside the window as outside it, where they can be counted. An amount that occurs only
    twice is more likely a late partner.
    """
    if not step.window:
        return 0
    seen = Counter(books.amounts[0]) + Counter(books.amounts[1])
    trial = tried(replace(step, window=widest), books, free)
    lonely = [[row for own, others in side.items() if not others for row in own] for side in trial.candidates]
    alike: dict[object, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side in (0, 1):
        for row in lonely[side]:
            if seen[amount := books.amounts[side][row]] > 2:
                alike[amount, *(c.values[side][row] for c in step.conditions if not c.holds)][side].append(row)
    outside = sum(
        all(c.holds(c.values[0][a], c.values[1][b]) for c in step.conditions if c.holds)
        for rows in alike.values()
        for a, b in islice(product(*rows), 10_000)
    )
    ones, others = (Counter(filter(None, days)) for days in books.days)
    inside, covered = (
        sum(times * others[day + lag] for day, times in ones.items() for lag in range(first, last + 1))
        for first, last in (step.window, widest)
    )
    return outside * inside / max(ones.total() * others.total() - covered, 1)
