"""Find each side's signed amount: the numbers that the files share far more often than chance would have it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import product

from darpan_spark.suggest.column import CURRENCIES, Column
from darpan_spark.suggest.evidence import Anchors, sole_pairs
from darpan_spark.suggest.numerals import Numerals, letters_in, numerals_of
from darpan_spark.suggest.references import anchors_by_code, text_fields
from darpan_spark.suggest.sample import Sample, Samples
from darpan_spark.suggest.sql import one_of

_FEWEST = 3  # shared amounts
_MOST_FLAGS = 30  # values of a field that gives the sign
# Two flags show only that they agree. This decides which way round both are read, which changes no match.
_GOES_OUT = re.compile("-|d|dr|dbit|d[eé]bit.?|s|soll|af|out", re.IGNORECASE)
_DIVISORS = ((1, 1), (100, 1), (1, 100), (1000, 1), (1, 1000))


@dataclass(frozen=True, eq=False)
class Amount:
    """A side's numbers, each times the sign that its column or its flag gives it."""

    numerals: Numerals
    divisor: int
    signs: tuple[int, ...]  # of each column
    flag: Column | None = None
    flagged: tuple[tuple[str | None, int], ...] = ()  # the sign for each of its values

    @property
    def columns(self) -> set[Column]:
        return {column.origin or column for column in (*self.numerals.columns, self.flag) if column}

    def at(self, row: int) -> Decimal | None:
        total = sum(sign * (each[row] or 0) for sign, each in zip(self.signs, self.numerals.numbers, strict=True))
        return (
            Decimal(total) * (dict(self.flagged).get(self.flag.values[row], 0) if self.flag else 1) / self.divisor
            or None
        )

    @property
    def unsigned(self) -> list[str]:
        """The flag's values that have no sign, since no record with one has a partner."""
        return [value for value in self.flag.distinct if value not in dict(self.flagged)] if self.flag else []

    def negated(self) -> "Amount":
        if self.flag:
            return Amount(self.numerals, self.divisor, self.signs, self.flag, tuple((v, -s) for v, s in self.flagged))
        return Amount(self.numerals, self.divisor, tuple(-sign for sign in self.signs))

    @property
    def expression(self) -> str | None:
        """None where the field serves as it is."""
        columns = self.numerals.columns
        reads = [f"number({column.sql})" for column in columns]
        if len(columns) > 1:
            first, second = sorted(zip(self.signs, reads, strict=True), reverse=True)
            lead, mark = "-" * (first[0] < 0), "-" if second[0] < 0 else "+"
            text = f"{lead}coalesce({first[1]}, 0) {mark} coalesce({second[1]}, 0)"
            # Lines without an amount, such as opening balances, must not match each other as zeros.
            text = f"nullif({text}, 0)" if None in self.numerals.sizes else f"({text})" if self.divisor > 1 else text
        elif self.flag:
            branches = (
                f"WHEN {one_of(self.flag.sql, values)} THEN {'-' * (sign < 0)}{reads[0]}"
                for sign in (1, -1)
                if (values := [value for value, its in self.flagged if its == sign])
            )
            text = f"CASE {' '.join(branches)} END"
        elif self.signs == (1,) and self.divisor == 1 and not columns[0].expression:
            return None
        else:
            text = "-" * (self.signs[0] < 0) + reads[0]
        return f"{text} / {self.divisor}" if self.divisor > 1 else text


def likely_amounts(both: Samples) -> tuple[Amount, Amount, Anchors] | None:
    """Both sides' amounts, and the pairs of records that these single out."""
    options = [numerals_of(each) for each in both]
    sizes = {each: set(filter(None, each.sizes)) for side in options for each in side}
    best, most = None, _FEWEST - 0.5
    for left, right, divisors in product(options[0], options[1], _DIVISORS):
        if any(
            d > 1 and any(size % 1 for size in sizes[each]) for d, each in zip(divisors, (left, right), strict=True)
        ):
            continue
        shared = _beyond_chance(sizes[left], sizes[right], Decimal(divisors[1]) / divisors[0])
        # Shared whole numbers may be IDs, so they count only if nothing that looks like money is shared.
        if shared >= _FEWEST and (merit := shared * (1000 if left.is_money or right.is_money else 1)) > most:
            best, most = (left, right, divisors), merit
    if not best:
        return None
    left, right, divisors = best
    ones, others = ([size and size / d for size in each.sizes] for each, d in zip((left, right), divisors, strict=True))
    taken = {column.origin or column for column in left.columns + right.columns}
    anchors = sorted({*sole_pairs(ones, others), *anchors_by_code(both, (ones, others), taken)})
    # Small whole numbers, such as quantities, are shared by any two files.
    if sum(len(str(ones[row]).replace(".", "").strip("0")) > 1 for row, _ in anchors) < _FEWEST:
        return None
    signed = _signed(both, (_plain(left, divisors[0]), _plain(right, divisors[1])), anchors)
    if not signed:
        return None
    signed = _completed(signed[0], signed[1], both[1]), _completed(signed[1], signed[0], both[0])
    return *signed, [(one, other) for one, other in anchors if signed[0].at(one) == signed[1].at(other)]


def _beyond_chance(ones: set[Decimal], others: set[Decimal], factor: Decimal) -> float:
    """How many more values they share than they would if one side's were all a little off."""
    scaled = {size * factor for size in ones} if factor != 1 else ones
    shared = len(scaled & others)
    step = max(factor, Decimal(1))
    return shared and shared - sum(size + off in others for size in scaled for off in (step, -step)) / 2


def _plain(numerals: Numerals, divisor: int) -> Amount:
    """As written. Of two columns the first goes out and the second comes in, whichever sign each is written with."""
    if len(numerals.columns) == 1:
        return Amount(numerals, divisor, (1,))
    out, into = (1 if sum(1 if n > 0 else -1 for n in each if n) > 0 else -1 for each in numerals.numbers)
    return Amount(numerals, divisor, (-out, into))


def _signed(both: Samples, plain: tuple[Amount, Amount], anchors: Anchors) -> tuple[Amount, Amount] | None:
    """The simplest signs under which the anchors agree. Without any, a refund could match a payment."""
    left, right = plain
    rows = [[pair[side] for pair in anchors] for side in (0, 1)]

    def signs(amount: Amount, side: int) -> list[int]:
        return [(value > 0) - (value < 0) for value in (amount.at(row) or 0 for row in rows[side])]

    ones, others = signs(left, 0), signs(right, 1)
    # Turning two columns round costs nothing, where a single one would need a minus.
    turned = (left.negated(), right) if len(left.signs) > len(right.signs) else (left, right.negated())
    options = [plain, turned]
    options += [(each, right) for each in _flagged(left, both[0], rows[0], ones, others)]
    options += [(left, each) for each in _flagged(right, both[1], rows[1], others, ones)]
    if len(set(ones)) == len(set(others)) == 1:
        for flag in _flags(left, both[0]):
            values = sorted(set(flag.values), key=lambda value: (bool(_GOES_OUT.fullmatch(value or "")), str(value)))
            if len(values) == 2 and not set(values) & CURRENCIES:
                guess = Amount(left.numerals, left.divisor, (1,), flag, ((values[0], 1), (values[1], -1)))
                if len(set(wanted := signs(guess, 0))) > 1:
                    options += [(guess, each) for each in _flagged(right, both[1], rows[1], others, wanted)]

    def agreed(pair: tuple[Amount, Amount]) -> float:
        return sum(a * b > 0 for a, b in zip(signs(pair[0], 0), signs(pair[1], 1), strict=True)) / len(anchors)

    shares = {pair: agreed(pair) for pair in options}
    # Unsigned amounts always agree, so two flags that nearly always agree say more.
    best = max(options, key=lambda pair: shares[pair] + 0.05 * bool(pair[0].flag and pair[1].flag))
    return best if shares[best] >= 0.85 else None


def _completed(own: Amount, other: Amount, theirs: Sample) -> Amount:
    """Give a sign to the flag's values, such as one for deposits, whose partners are sums of several records."""
    if not (own.flag and own.unsigned):
        return own
    sums: dict[object, Decimal] = defaultdict(Decimal)
    amounts = [other.at(row) or 0 for row in range(theirs.rows)]
    for column in text_fields(theirs, other.columns):
        for value, amount in zip(column.values, amounts, strict=True):
            sums[column, value] += amount
    totals, flagged = set(sums.values()) - set(amounts), dict(own.flagged)
    for value in own.unsigned:
        sizes = [size for size, its in zip(own.numerals.sizes, own.flag.values, strict=True) if size and its == value]
        for sign in (1, -1):
            if sum(sign * size / own.divisor in totals for size in sizes) > max(1, len(sizes) / 2):
                flagged[value] = sign
    return replace(own, flagged=tuple(flagged.items()))


def _flags(amount: Amount, sample: Sample) -> list[Column]:
    """The fields that could give an unsigned amount its sign, those of the fewest and shortest values first."""
    numbers = [number for number in amount.numerals.numbers[0] if number]
    if len(amount.signs) > 1 or sum(number < 0 for number in numbers) > len(numbers) / 20:
        return []
    columns = [column for column in sample.columns if column not in amount.columns]
    columns += [each for column in amount.columns for each in letters_in(column)]
    few = [c for c in columns if 1 < len(set(c.values)) <= min(_MOST_FLAGS, max(2, sample.rows / 3))]
    return sorted(few, key=lambda column: (len(column.distinct), max(map(len, column.distinct))))[:8]


def _flagged(
    amount: Amount, sample: Sample, rows: Sequence[int], own: Sequence[int], wanted: Sequence[int]
) -> Iterator[Amount]:
    """The amount under each flag, whose values get the sign that most of their partners have."""
    for flag in _flags(amount, sample) if len(set(wanted)) > 1 else ():
        votes: dict[str | None, Counter[int]] = defaultdict(Counter)
        for row, has, sign in zip(rows, own, wanted, strict=True):
            votes[flag.values[row]][has * sign] += 1
        flagged = tuple((value, count.most_common(1)[0][0]) for value, count in votes.items())
        if {sign for _, sign in flagged} >= {1, -1}:
            yield Amount(amount.numerals, amount.divisor, (1,), flag, flagged)
