"""When few keys match, find a normalizer, an `as`, a derived field or a field order under which they would."""

import json
from dataclasses import dataclass
from itertools import combinations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from darpan_spark.expressions.translate import extracted
from darpan_spark.match.found import ONLY_IN, BaseDiffs
from darpan_spark.prepare.dataset import Dataset
from darpan_spark.runtime.engine import union
from darpan_spark.sides import SIDES, UNIT_SEPARATOR, Side
from darpan_spark.values.normalizers import NORMALIZERS, normalized
from darpan_spark.values.notation import Normalizer
from darpan_spark.values.spelling import respelt
from darpan_spark.values.steps import Steps, part

# The two samples are independent, so one must be large for them to meet.
_SAMPLE = {"left": 5_000, "right": 50_000}
_DIGITS, _MOST_TYPED = "[0-9]+", 4
_FEW, _MANY = 0.5, 0.3


@dataclass(frozen=True)
class _Change:
    advice: str
    normalizer: Normalizer | None = None
    order: tuple[int, ...] = ()  # of the right side's key fields
    read_as: str | None = None  # for the key fields that can be read so
    digits: bool = False  # only the key fields' one run of digits


def key_hints(datasets: dict[Side, Dataset], base: BaseDiffs) -> tuple[str, ...]:
    unmatched = min(side.only_here for side in base.sides.values())
    if not unmatched or base.matched > _FEW * (base.matched + unmatched):
        return ()
    engine, changes = datasets["left"].engine, _changes(datasets["left"], datasets["right"])
    steps = {side: -(-base.sides[side].only_here // _SAMPLE[side]) for side in SIDES}
    keys = engine.read(base.keys, compare_id="string", kind="int")
    samples = [_changed(keys, datasets[side], steps[side], changes) for side in SIDES]
    sides = union(samples).where(F.isnotnull("key")).groupBy("change", "key").agg(*(F.sum(s).alias(s) for s in SIDES))
    meeting = sides.where((F.col("left") == 1) & (F.col("right") == 1)).groupBy("change").count()
    gains = {row["change"]: row["count"] * steps["left"] * steps["right"] for row in engine.collect(meeting)}
    best = max(sorted(gains), key=gains.__getitem__, default=None)
    if best is None or gains[best] < _MANY * unmatched:
        return () if base.matched else ("No key is on both sides. Check that `key` names the same thing on each.",)
    share = min(gains[best] / unmatched, 1)
    return (f"Few keys match, but about {share:.0%} of the others would with {changes[best].advice}.",)


def _changes(left: Dataset, right: Dataset) -> list[_Change]:
    changes = [_Change(f"`normalizer: {name}` on the key", name) for name in NORMALIZERS]
    fields = [key.field for key in right.source.key]
    size = len(fields)
    swaps = [tuple({a: b, b: a}.get(i, i) for i in range(size)) for a, b in combinations(range(min(size, 4)), 2)]
    turns = [tuple((i + turn) % size for i in range(size)) for turn in (1, -1)]
    for order in dict.fromkeys([*swaps, *turns, tuple(reversed(range(size)))] if size > 1 else []):
        listed = ", ".join(fields[index] for index in order)
        changes.append(
            _Change(f"the key fields of {right.source.label} in another order: `key: [{listed}]`", order=order)
        )
    if size <= _MOST_TYPED:
        for kind in ("number", "date", "timestamp"):
            changes.append(_Change(f"`as: {kind}` on the key{' fields that hold one' * (size > 1)}", read_as=kind))
    if size == 1:
        names = (each.source.key[0].field for each in (left, right))
        fields = [name if name.isidentifier() else f'"{name}"' for name in names]
        derived = (
            f"`fields: {{digits: {json.dumps(f'extract({field}, {_DIGITS!r})')}}}` on {each.source.label}"
            for field, each in zip(fields, (left, right), strict=True)
        )
        changes.append(_Change(f"only their digits: {', '.join(derived)} and `key: digits`", digits=True))
    return changes


def _changed(keys: DataFrame, dataset: Dataset, step: int, changes: list[_Change]) -> DataFrame:
    size, compare_id, steps = len(dataset.source.key), F.col("compare_id"), Steps()
    parts = [part(compare_id, UNIT_SEPARATOR, index + 1) for index in range(size)] if size > 1 else [compare_id]

    def key(change: _Change) -> Column:
        values = [
            F.col(f"part{i}") for i in (change.order if change.order and dataset.side == "right" else range(size))
        ]
        if kind := change.read_as:
            notations = map(dataset.notation, dataset.key_columns)
            values = [F.coalesce(respelt(steps, v, kind, its), v) for v, its in zip(values, notations, strict=True)]
        if change.digits:
            values = [extracted(value, _DIGITS, 0) for value in values]
        return F.concat(
            *(piece for value in values for piece in (normalized(value, change.normalizer), F.lit(UNIT_SEPARATOR)))
        )

    sampled = (F.col("kind") == ONLY_IN[dataset.side]) & (
        F.pmod(F.xxhash64(F.lit(dataset.side), compare_id), F.lit(step)) == 0
    )
    changed = F.array(*map(key, changes))
    return (
        steps.added_to(keys.where(sampled).select(*(value.alias(f"part{index}") for index, value in enumerate(parts))))
        .select(F.posexplode(changed).alias("change", "key"))
        .select("change", "key", *(F.lit(int(side == dataset.side)).alias(side) for side in SIDES))
    )
