"""Find the fields that most likely hold the same thing on both sides."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, product

from darpan_spark.suggest.keys import CompareId, Key
from darpan_spark.suggest.sample import Column, Kind, Sample

_JUDGED = 200  # matched keys


@dataclass(frozen=True)
class Pair:
    left: Column
    right: Column
    by_name: bool

    @property
    def kind(self) -> Kind | None:
        kinds = {self.left.kind, self.right.kind}
        return "date" if kinds == {"date", "timestamp"} else kinds.pop() if len(kinds) == 1 else None


def likely_pairs(left: Sample, right: Sample, key: Key) -> list[Pair]:
    """Pair fields by name, and the rest by how often matched records agree in them."""
    keyed = {column for part in key.parts for column in part.columns}
    lefts, rights = ([c for c in each.columns if c not in keyed] for each in (left, right))
    by_words = defaultdict(list)
    for column in rights:
        by_words["".join(column.words)].append(column)
    namesakes = [(one, other) for one in lefts for other in by_words["".join(one.words)]]
    pairs = _first_come([p for p in namesakes if p[0].name == p[1].name] + [p for p in namesakes if p[0].words])

    paired = {*pairs, *pairs.values()}
    agreeing = _agreeing([c for c in lefts if c not in paired], [c for c in rights if c not in paired], key)
    found = pairs | _first_come(agreeing)
    return [Pair(column, found[column], column in pairs) for column in lefts if column in found]


def _first_come(candidates: list[tuple[Column, Column]]) -> dict[Column, Column]:
    pairs: dict[Column, Column] = {}
    for left, right in candidates:
        if left not in pairs and right not in pairs.values():
            pairs[left] = right
    return pairs


def _agreeing(lefts: list[Column], rights: list[Column], key: Key) -> list[tuple[Column, Column]]:
    """The fields that agree under most matched keys, best first."""
    left_rows, right_rows = map(_rows_by_id, key.ids)
    matched = list(islice((each for each in left_rows if all(each) and each in right_rows), _JUDGED))
    agreed: Counter[tuple[Column, Column]] = Counter()
    for each in matched:
        ones, others = _by_meaning(lefts, left_rows[each]), _by_meaning(rights, right_rows[each])
        agreed.update(pair for value in ones if value in others for pair in product(ones[value], others[value]))
    return [pair for pair, times in agreed.most_common() if times * 2 >= len(matched)]


def _rows_by_id(ids: list[CompareId]) -> dict[CompareId, list[int]]:
    rows = defaultdict(list)
    for row, each in enumerate(ids):
        rows[each].append(row)
    return rows


def _by_meaning(columns: list[Column], rows: list[int]) -> dict[object, list[Column]]:
    """The fields by what they hold in the records of one key: their sum, or else their first value."""
    found: dict[object, list[Column]] = defaultdict(list)
    for column in columns:
        if values := [column.meaning(value) for row in rows[:100] if (value := column.values[row])]:
            numbers = [value for value in values if isinstance(value, Decimal)]
            found[sum(numbers) if numbers else values[0]].append(column)
    return found
