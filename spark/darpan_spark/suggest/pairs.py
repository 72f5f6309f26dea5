"""Find the fields that most likely hold the same thing on both sides."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, product

from darpan_spark.suggest.column import Column, Kind
from darpan_spark.suggest.keys import CompareId, Key
from darpan_spark.suggest.sample import Sample

_JUDGED = 200  # matched keys
_JUDGED_PAIRS = 2_000_000  # of values, in wide files
Match = tuple[list[int], list[int]]  # each side's rows under one key


@dataclass(frozen=True)
class Pair:
    left: Column
    right: Column
    by_name: bool
    telling: bool  # its fields agree under the key, and much less between other records
    adds_up: bool  # where one side has several records under a key, their sum is the other's value

    @property
    def kind(self) -> Kind | None:
        kinds = {self.left.kind, self.right.kind}
        return "date" if kinds == {"date", "timestamp"} else kinds.pop() if len(kinds) == 1 else None


def likely_pairs(left: Sample, right: Sample, key: Key) -> list[Pair]:
    """Pair fields by name, and the rest by how often matched records agree in them."""
    keyed = {column.origin or column for part in key.parts for column in part.columns}
    lefts, rights = ([c for c in each.columns if c not in keyed] for each in (left, right))
    by_words = defaultdict(list)
    for column in rights:
        by_words["".join(column.words)].append(column)
    namesakes = [(one, other) for one in lefts for other in by_words["".join(one.words)]]
    named = _first_come([p for p in namesakes if p[0].name == p[1].name] + [p for p in namesakes if p[0].words])

    left_rows, right_rows = map(_rows_by_id, key.ids)
    shared = (each for each in left_rows if all(each) and each in right_rows)
    judged = min(_JUDGED, max(10, _JUDGED_PAIRS // (len(lefts) * len(rights) + 1)))
    matches = [(left_rows[each], right_rows[each]) for each in islice(shared, judged)]
    strangers = [(one[0], matches[i - 1][1]) for i, one in enumerate(matches) if len(matches) > 1]
    split = [match for match in matches if len(match[0]) != len(match[1])]
    agreed, by_chance, summed = (_agreement(lefts, rights, each) for each in (matches, strangers, split))
    usual = [pair for pair, times in agreed.most_common() if times * 2 >= len(matches)]
    telling = {pair for pair in usual if agreed[pair] >= 2 * by_chance[pair]}
    alike = [(one, other) for one, other in usual if (one, other) in telling or set(one.words) & set(other.words)]
    found = _first_come([*named.items(), *alike])
    pairs = [(column, found[column]) for column in lefts if column in found]
    return [Pair(*p, p[0] in named, p in telling, p[0].kind == "number" and summed[p] * 2 > len(split)) for p in pairs]


def is_borne_out(key: Key, pairs: list[Pair]) -> bool:
    """Whether the records that a key pairs have more in common than the key, and than another counter."""
    rows = len(key.ids[0])
    counter = [str(number) for number in range(rows + 1)]
    return any(pair.telling and list(pair.left.values) not in (counter[1:], counter[:-1]) for pair in pairs)


def _first_come(candidates: list[tuple[Column, Column]]) -> dict[Column, Column]:
    pairs: dict[Column, Column] = {}
    taken = set()
    for left, right in candidates:
        if left not in pairs and right not in taken:
            pairs[left] = right
            taken.add(right)
    return pairs


def _agreement(lefts: list[Column], rights: list[Column], matches: list[Match]) -> Counter[tuple[Column, Column]]:
    """In how many matches each two fields agree."""
    agreed: Counter[tuple[Column, Column]] = Counter()
    for left_rows, right_rows in matches:
        ones, others = _by_meaning(lefts, left_rows), _by_meaning(rights, right_rows)
        agreed.update(pair for value in ones if value in others for pair in product(ones[value], others[value]))
    return agreed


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
