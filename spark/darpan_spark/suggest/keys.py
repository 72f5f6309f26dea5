"""Find the fields that most likely identify a record on both sides."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product

from darpan_spark.model import Normalizer
from darpan_spark.suggest.sample import Column, Sample

CompareId = tuple[str | None, ...]
_CANDIDATES = 10  # fields a side
_MOST_FIELDS = 4
_ID_WORDS = {
    "id",
    "key",
    "no",
    "nr",
    "num",
    "number",
    "ref",
    "reference",
    "code",
    "sku",
    "uuid",
    "line",
    "account",
}
# Near enough to the engine's normalizers to show which one would help. The mildest come first.
_NORMALIZERS: dict[Normalizer | None, Callable[[str], str]] = {
    None: str,
    "SHOPIFY_GID_TAIL": lambda v: v.partition("?")[0].rpartition("/")[2] if v.startswith("gid://shopify/") else v,
    "CASE_FOLD": str.casefold,
    "STRIP_LEADING_ZEROS": lambda v: v.lstrip("0") or "0",
    "ALPHANUMERIC": lambda v: v if v.isalnum() else re.sub(r"[\W_]+", "", v),
}


@dataclass(frozen=True)
class KeyPart:
    columns: tuple[Column, Column]
    normalizer: Normalizer | None
    overlap: float  # the share of the smaller side's values that the other has too

    @property
    def merit(self) -> float:
        left, right = self.columns
        # Samples of large files in different orders overlap little, so a shared name makes up for that.
        named = left.words == right.words
        evidence = (1.5 if named else min(1.0, self.overlap * 2)) if self.overlap else named / 2 - 1
        return evidence + (_promise(left) + _promise(right)) / 2


@dataclass(frozen=True)
class Key:
    parts: tuple[KeyPart, ...]
    runners_up: tuple[KeyPart, ...] = ()

    @cached_property
    def ids(self) -> list[list[CompareId]]:
        """Each side's compare IDs, record by record."""
        return [
            list(zip(*(_normalized(part.columns[side], part.normalizer) for part in self.parts), strict=True))
            for side in (0, 1)
        ]

    @cached_property
    def repeats(self) -> list[int]:
        return [len(ids) - len(set(ids)) for ids in ([i for i in each if all(i)] for each in self.ids)]

    @property
    def shared(self) -> int:
        return sum(map(all, set(self.ids[0]) & set(self.ids[1])))

    def is_grouped(self, side: int) -> bool:
        """Whether this side has many records for each of the other's."""
        return not self.repeats[1 - side] and self.repeats[side] > max(1, len(self.ids[side]) / 5)


def likely_key(left: Sample, right: Sample) -> Key:
    """The best pair of fields, and more of them for as long as that stops keys repeating."""
    lefts, rights = (sorted(each.columns, key=_promise, reverse=True)[:_CANDIDATES] for each in (left, right))
    spellings = {c: [set(filter(None, _normalized(c, n))) for n in _NORMALIZERS] for c in (*lefts, *rights)}
    parts = [_part(one, other, spellings[one], spellings[other]) for one, other in product(lefts, rights)]
    parts.sort(key=lambda part: part.merit, reverse=True)
    key = Key((parts[0],))
    while len(key.parts) < _MOST_FIELDS and any(key.repeats) and (longer := _longer(key, parts)):
        key = longer
    others = [p for p in parts if p not in key.parts and p.overlap and min(c.uniqueness for c in p.columns) > 0.9]
    return Key(key.parts, tuple(part for part in others if not any(map(_is_measure, part.columns)))[:2])


def _part(left: Column, right: Column, ones: list[set[str]], others: list[set[str]]) -> KeyPart:
    shared = [len(one & other) for one, other in zip(ones, others, strict=True)]
    # A normalizer that merges values of one side would turn them into duplicates.
    harmless = [i for i in range(len(shared)) if (len(ones[i]), len(others[i])) == (len(ones[0]), len(others[0]))]
    best = max(harmless, key=shared.__getitem__)
    return KeyPart((left, right), list(_NORMALIZERS)[best], shared[best] / (min(len(ones[0]), len(others[0])) or 1))


def _longer(key: Key, parts: Sequence[KeyPart]) -> Key | None:
    """The key with the further field that best tells its repeats apart, if one does."""
    taken = {column for part in key.parts for column in part.columns}
    candidates = []
    for part in parts:
        left, right = part.columns
        # Repeats on one side alone are more often duplicates, or lines of one record, than a missing field.
        amount = left.kind == "number" and _is_measure(left)
        fits = not amount if all(key.repeats) else _is_named_as_id(left)
        related = left.words == right.words or part.overlap > 0.5
        if fits and related and taken.isdisjoint(part.columns):
            longer = Key((*key.parts, part))
            if all(map(all, chain(*longer.ids))) and sum(longer.repeats) <= sum(key.repeats) / 2:
                candidates.append(longer)
    return min(
        candidates,
        key=lambda each: (sum(each.repeats), not _is_named_as_id(each.parts[-1].columns[0])),
        default=None,
    )


def _is_named_as_id(column: Column) -> bool:
    return bool(_ID_WORDS & set(column.words[-1:]))


def _promise(column: Column) -> float:
    """How much a field looks like a key by itself."""
    prose = column.all(lambda value: " " in value or value.startswith("["))
    return column.uniqueness + _is_named_as_id(column) - _is_measure(column) - prose / 2


def _is_measure(column: Column) -> bool:
    fractions = column.kind == "number" and not column.all(lambda value: column.decimal not in value)
    return fractions or column.kind in ("date", "timestamp")


def _normalized(column: Column, normalizer: Normalizer | None) -> list[str | None]:
    normalize = _NORMALIZERS[normalizer]
    return [value and normalize(value) for value in column.values]
