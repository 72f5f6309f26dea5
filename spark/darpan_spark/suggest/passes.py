"""Choose the passes, from strictest to loosest. Each must earn its place, and keep wrong matches improbable."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from darpan_spark.suggest.doubt import coincidences, contested, steady_prices
from darpan_spark.suggest.evidence import Anchors
from darpan_spark.suggest.groups import adding_up
from darpan_spark.suggest.trial import Books, Condition, Free, Match, Part, Pass, Trial, Window, tried

_WRONG = 0.0005  # the wrong matches that a pass may be expected to make, for each record of the smaller side
_USUAL_LAG = 10  # days. Equal amounts that are usually further apart may be last month's rent and this month's.
_PROMPT, _UNDER_A_MONTH, _FAR = 14, 24, 31  # days
_HANDFUL = 10  # matches
_MOST_PRICES = 60  # that a `where` lists


@dataclass(frozen=True)
class Clues:
    books: Books
    anchors: Anchors
    dated: bool
    whole: bool  # the files have no further records
    crowded: set[Decimal]  # amounts of which the samples hold only a few of thousands
    amount_sql: str  # the left's, as a number
    scopes: tuple[Condition, ...]  # hold in every pass
    references: tuple[Condition, ...]  # name a transaction
    parties: tuple[Condition, ...]  # name a customer, a contract or the like
    vetoes: tuple[Condition, ...]  # the references and parties that forbid a match by differing
    unreferenced: tuple[tuple[Part, Part], ...]  # for either side, the records that no veto can touch
    groupings: tuple[tuple[int, Part, tuple[Condition, ...]], ...]  # the side, its groups, and what else must hold


@dataclass
class Plan:
    clues: Clues
    free: Free
    steps: list[tuple[Pass, Trial]] = field(default_factory=list)

    def add(self, step: Pass, trial: Trial | None = None) -> None:
        trial = trial or self.tried(step)
        self.steps.append((step, trial))
        if not step.suggest:
            self.free = trial.leaves(self.free)

    def tried(self, step: Pass) -> Trial:
        return tried(step, self.clues.books, self.free)

    @property
    def allowed(self) -> float:
        return max(0.05, _WRONG * min(map(len, self.clues.books.amounts)))

    @property
    def lags(self) -> Counter[int]:
        """How far apart the anchors lie that are still unmatched, or all of them if those are few."""
        books = self.clues.books
        dated = [(a, b) for a, b in self.clues.anchors if books.days[0][a] and books.days[1][b]]
        rest = [(a, b) for a, b in dated if a in self.free[0] and b in self.free[1]]
        return Counter(books.lag(*pair) for pair in (rest if len(rest) >= 5 else dated))


def planned(clues: Clues) -> Plan:
    """References, then groups, then parties, then amounts alone, and last what can only be offered."""
    plan = Plan(clues, (set(range(len(clues.books.amounts[0]))), set(range(len(clues.books.amounts[1])))))
    for reference in clues.references:
        others = (veto for veto in clues.vetoes if veto.values is not reference.values)
        step = Pass("reference", (reference, *clues.scopes, *others), None)
        # A contract's number comes again next month with the same amount, so a prompt reference must be recent.
        gaps = [abs(clues.books.lag(left[0], right[0])) for left, right in plan.tried(step).matches]
        prompt = clues.dated and sum(gap > _PROMPT for gap in gaps) <= len(gaps) / 10
        plan.add(replace(step, window=_around(_UNDER_A_MONTH)) if prompt else step)
    _add_groups(plan)
    loose = Pass("amount", (*clues.scopes, *clues.vetoes), None)
    if clues.dated:
        for party in clues.parties:
            others = (each for each in loose.conditions if each.values is not party.values)
            step = Pass("party", (party, *others), None)
            # A check is tried on every two records of an amount.
            _add_windows(plan, _priced(plan, step, clues.crowded, False) if party.holds and clues.crowded else step)
        _add_windows(plan, loose)
        # A reference on one side alone splits that side's sets, unless the pass does not read it.
        for parts in clues.unreferenced:
            _add_windows(plan, Pass("repeated", clues.scopes, None, parts), only_sets=True)
        _add_groups(plan)
    for reference in clues.references:
        plan.add(Pass("other-amount", (reference, *clues.scopes), None, by_amount=False, suggest=True))
    reach = max(map(abs, _windows(plan.lags)[-1])) if clues.dated else 0
    plan.add(replace(loose, id="possible", window=_around(max(_FAR, reach)) if clues.dated else None, suggest=True))
    return plan


def _add_groups(plan: Plan) -> None:
    clues, found = plan.clues, []
    for side, part, conditions in clues.groupings:
        window = (0, 0) if clues.dated and not conditions else None
        step = Pass("groups", (*conditions, *clues.scopes), window, (Part(), part) if side else (part, Part()))
        if (conditions or clues.dated) and (narrowed := adding_up(step, side, clues.books, plan.free)):
            found.append((*narrowed, side))
    for step, hits, side in sorted(found, key=lambda each: -len(each[1])):
        # One payment for several invoices may name only the first.
        vetoes = [v for v in clues.vetoes if sum(_clashes(v, *match) for match in hits) <= len(hits) / 10]
        read = [each.values for each in step.conditions]
        step = replace(
            step, conditions=(*step.conditions, *(v for v in vetoes if all(v.values is not r for r in read)))
        )
        trial = plan.tried(step)
        singles = replace(trial, matches=[match for match in trial.matches if len(match[side]) == 1])
        if len(trial.matches) - len(singles.matches) < max(2, len(hits) / 2):
            continue
        # A group of one is a match by amount alone, and has to be as safe.
        wrong = sum(any(_clashes(veto, *match) for veto in clues.vetoes) for match in singles.matches) * 1.0
        if step.window:
            widest = plan.tried(Pass("", (*clues.scopes, *clues.vetoes), _windows(plan.lags)[-1]))
            wrong += contested(singles, widest, clues.books, _shares(plan.lags))
        if wrong <= plan.allowed:
            plan.add(step, trial)


def _add_windows(plan: Plan, step: Pass, only_sets: bool = False) -> None:
    """Add the pass at each width that is safe and matches what the wider ones cannot."""
    books, windows = plan.clues.books, _windows(plan.lags)
    if abs(windows[0][0]) > _USUAL_LAG and step.id != "party":
        return
    chosen = list(_safe_widths(plan, step, windows))
    for place, option in enumerate(chosen):
        # The next files may need a pass by amount, even if these do not.
        wanted = option is chosen[-1] and option.id == "amount" and all(e.id != "amount" for e, _ in plan.steps)
        if not wanted and _matches(chosen[place + 1 :], books, plan.free) == _matches(chosen[place:], books, plan.free):
            continue
        trial = plan.tried(option)
        if only_sets and all(len(match[0]) == 1 for match in trial.matches):
            continue
        # In a part of large files, a handful of matches may be the coincidences that all the rest is full of.
        if not plan.clues.whole and option.id != "party" and len(trial.matches) < _HANDFUL:
            continue
        # An even window needs no shifted day, so it is easier to read.
        even = replace(option, window=option.window and _around(max(map(abs, option.window))))
        plan.add(even if option.id != "sets" and plan.tried(even).matches == trial.matches else option, trial)


def _safe_widths(plan: Plan, step: Pass, windows: list[Window]) -> Iterator[Pass]:
    books, likely, free = plan.clues.books, _shares(plan.lags), plan.free
    if steady := _steady(plan, step):
        yield steady
        free = tried(steady, books, free).leaves(free)
    widest, spare = tried(replace(step, window=windows[-1]), books, free), plan.allowed
    for window in windows[-1:] if step.id == "repeated" else windows:
        for option in _ever_fewer_prices(plan, replace(step, window=window)):
            trial = tried(option, books, free)
            wrong = contested(trial, widest, books, likely)
            # Where earlier passes took nearly all true pairs, a few coincidences would be all that this one makes.
            bearable = min(plan.allowed, 0.02 + len(trial.matches) / 20)
            if wrong <= spare and coincidences(option, windows[-1], books, free) <= bearable:
                yield option
                free, spare = trial.leaves(free), spare - wrong
                break


def _steady(plan: Plan, step: Pass) -> Pass | None:
    """The pass for the repeated prices that keep to one lag, so that each day's count is the same on both sides."""
    options = [replace(step, id="sets", window=(lag, lag)) for lag in sorted({*range(-3, 4), *_windows(plan.lags)[0]})]
    found = {each: steady_prices(each, plan.clues.books, plan.free) for each in options}
    best = max(options, key=lambda each: sum(rows for rows, _ in found[each].values()))
    prices, wrong = set[Decimal](), 0.0
    for price, (_, its) in sorted(found[best].items(), key=lambda each: each[1][1] / each[1][0])[:_MOST_PRICES]:
        if (wrong := wrong + its) <= plan.allowed * 2:
            prices.add(price)
    return _priced(plan, best, prices, True) if prices else None


def _ever_fewer_prices(plan: Plan, step: Pass) -> Iterator[Pass]:
    """The pass, and then the pass without the commonest amounts, which are the ones that meet by chance."""
    yield step
    left, right = (Counter(plan.clues.books.amounts[side][row] for row in plan.free[side]) for side in (0, 1))
    common = [each for each, times in (left + right).most_common() if each and times > 2 and left[each] and right[each]]
    for most in sorted({min(len(common), size) for size in (3, 10, _MOST_PRICES)} - {0}):
        yield _priced(plan, step, set(common[:most]), False)


def _priced(plan: Plan, step: Pass, prices: set[Decimal], among: bool) -> Pass:
    own, listed = step.parts[0], ", ".join(f"{price:f}" for price in sorted(prices))
    where = f"{plan.clues.amount_sql} {'IN' if among else 'NOT IN'} ({listed})"
    rows = {row for row, amount in enumerate(plan.clues.books.amounts[0]) if (amount in prices) == among}
    admitted = set(filter(own.admits, rows)) if own.admits else rows
    return replace(
        step, parts=(Part(" AND ".join(filter(None, (own.where, where))), admitted.__contains__), step.parts[1])
    )


def _windows(lags: Counter[int]) -> list[Window]:
    """From the commonest lag out to all that lie near the others. A lone far one may be a coincidence."""
    first = last = max(lags, key=lambda lag: (lags[lag], -abs(lag)))
    grown = [(first, last)]
    while near := [
        lag for lag in lags if not first <= lag <= last and _gap(lag, first, last) <= 3 + (last - first) // 4
    ]:
        step = max(near, key=lambda lag: lags[lag] / _gap(lag, first, last))
        first, last = min(first, step), max(last, step)
        if last - first > 3 * _FAR:
            break
        grown.append((first, last))
    held = {(a, b): sum(lags[lag] for lag in range(a, b + 1)) for a, b in grown}
    marks = (next(w for w in grown if held[w] >= share * held[grown[-1]]) for share in (0, 0.8, 0.95, 0.99, 1))
    # A tolerance reaches as far each way, so a window holds an odd number of days.
    return list(dict.fromkeys((a - (b - a) % 2, b) if -a > b else (a, b + (b - a) % 2) for a, b in marks))


def _gap(lag: int, first: int, last: int) -> int:
    return max(first - lag, lag - last)


def _around(days: int) -> Window:
    return -days, days


def _shares(lags: Counter[int]) -> dict[int, float]:
    """Each lag's share, leaving room for kinds of record that no anchor stands for, as repeated prices are."""
    usual = _windows(lags)[0][0]
    smoothed = Counter(dict.fromkeys(range(usual - 3, usual + 4), 1 + lags.total() // 50)) + lags
    return {lag: times / smoothed.total() for lag, times in smoothed.items()}


def _matches(steps: Sequence[Pass], books: Books, free: Free) -> set[Match]:
    found: set[Match] = set()
    for step in steps:
        trial = tried(step, books, free)
        found.update(trial.matches)
        free = trial.leaves(free)
    return found


def _clashes(veto: Condition, left: Sequence[int], right: Sequence[int]) -> bool:
    ones, others = ({veto.values[side][row] for row in rows} - {None} for side, rows in enumerate((left, right)))
    return bool(ones and others) and len(ones | others) > 1
