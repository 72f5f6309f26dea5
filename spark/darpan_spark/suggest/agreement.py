"""Find what else records that belong together have in common: an account, a currency or a name."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product

from darpan_spark.suggest.column import CURRENCIES, Column
from darpan_spark.suggest.days import holds_days
from darpan_spark.suggest.evidence import Anchors, spread, strangers
from darpan_spark.suggest.numerals import letters_in
from darpan_spark.suggest.references import text_fields
from darpan_spark.suggest.sample import Samples, unused_name
from darpan_spark.suggest.sql import literal
from darpan_spark.suggest.suggestion import paired
from darpan_spark.suggest.trial import Condition

_MOST_ACCOUNTS = 50
_STARTS = (None, 16, 12, 8, 5)  # how much of a name is looked for, since banks cut names short


def scopes(both: Samples, anchors: Anchors, taken: set[Column]) -> Iterator[tuple[Condition, set[Column]]]:
    """The conditions that keep accounts and currencies apart, each with its fields."""
    fields = [
        [
            column
            for column in (*each.columns, *filter(None, map(letters_in, each.columns)))
            if column not in taken
            and len(column.present) > each.rows * 0.8
            and len(column.distinct) <= min(_MOST_ACCOUNTS, max(2, each.rows / 4))
            and not holds_days(column)
        ][:12]
        for each in both
    ]
    met = {(a, b): Counter((a.values[i], b.values[j]) for i, j in anchors) for a, b in product(*fields)}
    same = {p: sum(n for (a, b), n in met[p].items() if _folded(a) == _folded(b)) / len(anchors) for p in met}
    used: set[Column] = set()
    for pair in sorted(met, key=same.__getitem__, reverse=True):
        left, right = pair
        if not used.isdisjoint(pair):
            continue
        # Currencies count even if they disagree: then nothing should match.
        currencies = all(column.all(lambda value: value.upper() in CURRENCIES) for column in pair)
        telling = len(left.distinct) > 1 or left.all(lambda value: re.search(r"\d", value))
        if currencies or (same[pair] >= 0.95 and telling):
            used |= {left, right}
            yield _equal(left, right), {left, right}
        elif entries := _translation(met[pair], left, right):
            used |= {left, right}
            name = unused_name("account" if len(used) == 2 else f"account_{len(used) // 2}", both)
            values = [entries.get(value or "", value) for value in left.values], right.values
            derived: dict[str, str | None] = {name: f"lookup({literal(name)}, {left.sql})"}
            written = paired(name, right.name)
            yield Condition(written, values, None, (derived, {right.name: right.expression}), {name: entries}), {*pair}


def names(both: Samples, anchors: Anchors, taken: set[Column]) -> Iterator[Condition]:
    """The conditions that a field of one side, or its start, is in the other's text. The most telling comes first."""
    anchors = spread(anchors, 400)
    found: dict[tuple[Column, Column], tuple[float, int, int | None]] = {}
    for pair in product(*(text_fields(each, taken) for each in both)):
        texts = [[(column.values[p[side]] or "").upper() for p in anchors] for side, column in enumerate(pair)]
        places = [(place, place) for place in range(len(anchors))]
        for side, start in product((1, 0), _STARTS):
            if sum(bool(re.search(r"[^\W\d]{2}", text[:start])) for text in texts[side]) * 2 > sum(
                map(bool, texts[side])
            ):
                agreed, by_chance = (
                    sum(_is_within(texts[side][a][:start], texts[1 - side][b]) for a, b in each)
                    for each in (places, strangers(places))
                )
                merit = agreed - 2.0 * by_chance
                if agreed > 4 * by_chance and merit > max(2, len(anchors) / 20, found.get(pair, (0,))[0] * 1.02):
                    found[pair] = merit, side, start
    for pair in sorted(found, key=lambda each: -found[each][0])[:2]:
        _, side, start = found[pair]
        equal = sum(bool(v := _folded(pair[0].values[a])) and v == _folded(pair[1].values[b]) for a, b in anchors)
        yield _equal(*pair) if equal >= found[pair][0] else _within(pair, side, start)


def _equal(left: Column, right: Column) -> Condition:
    written = paired(left.name, right.name)
    ones, others = (list(map(_folded, column.values)) for column in (left, right))
    if len({*left.distinct, *right.distinct}) > len({*ones, *others} - {None}):
        written["normalizer"] = "CASE_FOLD"
    return Condition(written, (ones, others), None, ({left.name: left.expression}, {right.name: right.expression}))


def _within(pair: tuple[Column, Column], side: int, start: int | None) -> Condition:
    fields = [f"left.{pair[0].sql}", f"right.{pair[1].sql}"]
    part = f"substring({fields[side]}, 1, {start})" if start else fields[side]
    ones, others = ([value and value.upper() for value in column.values] for column in pair)
    return Condition(
        {"check": f"contains(upper({fields[1 - side]}), upper({part}))"},
        (ones, others),
        lambda *texts: _is_within((texts[side] or "")[:start], texts[1 - side] or ""),
    )


def _is_within(part: str, text: str) -> bool:
    return bool(part) and part in text


def _folded(value: str | None) -> str | None:
    return value and value.casefold()


def _translation(met: Counter[tuple[str | None, str | None]], left: Column, right: Column) -> dict[str, str]:
    """The right's name for each of the left's accounts, as an IBAN has a ledger account, if they go one to one."""
    entries = {a: b for (a, b), times in reversed(met.most_common()) if a and b and times > 2}
    explained = sum(met[each] for each in entries.items()) >= met.total() * 0.97
    whole = 1 < len(set(entries.values())) == len(entries) == len(left.distinct) == len(right.distinct)
    return dict(sorted(entries.items())) if explained and whole else {}
