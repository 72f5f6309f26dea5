"""Control totals: each side's sum of a number rule's field, and what makes up the gap between them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Context, Decimal, localcontext
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from darpan_spark.dataset import Dataset
from darpan_spark.engine import count_of
from darpan_spark.model import SIDES, Side
from darpan_spark.result import ControlTotals
from darpan_spark.rules.bind import BoundRule
from darpan_spark.stages.base_diff import unmatched_records
from darpan_spark.stages.found import DUPLICATE, ONLY_IN, BaseDiffs
from darpan_spark.values.numbers import Number, read_number
from darpan_spark.values.steps import Steps

_LIMIT = 28  # digits on either side of the point; the other 10 of a decimal leave room for the sum
_ALL, _NO_KEY = -1, -2


@dataclass
class _Sums:
    by_kind: dict[int, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    unreadable: int = 0
    currencies: set[int] = field(default_factory=set)


def control_totals(
    datasets: Mapping[Side, Dataset], base: BaseDiffs, rules: Mapping[int, BoundRule]
) -> dict[int, ControlTotals]:
    """Totals for the rules that are `as: number` or have a numeric tolerance, over the unfiltered records."""
    wanted = {
        position: bound
        for position, bound in rules.items()
        if bound.rule.read_as == "number" or (bound.rule.margin and bound.rule.margin.unit != "seconds")
    }
    with localcontext(Context(prec=100)):
        sums = {
            side: _side_sums(dataset, base, {c for bound in wanted.values() for c in bound.columns[side].values()})
            for side, dataset in datasets.items()
        }
        return {
            position: _totals(*(sums[side][b.column(side)] if b.columns[side] else _Sums() for side in SIDES))
            for position, b in wanted.items()
        }


def _side_sums(dataset: Dataset, base: BaseDiffs, columns: set[str]) -> dict[str, _Sums]:
    sums = {column: _Sums() for column in columns}
    if not columns:
        return sums
    summary = base.sides[dataset.side]
    frames = [dataset.kept.withColumn("kind", F.lit(_ALL))]
    if summary.no_key:
        frames.append(dataset.kept.where(dataset.key_parts[0].isNull()).withColumn("kind", F.lit(_NO_KEY)))
    if base.suspects and (unmatched := summary.only_here + summary.duplicates):
        slices = dataset.engine.slices(dataset.size(len(columns), unmatched))
        frames += [unmatched_records(dataset, base, base.suspects, only) for only in slices]
    for frame in frames:
        for row in dataset.engine.collect(_summed(frame, sorted(columns), dataset.source.decimal)):
            for column in columns:
                _add(sums[column], row, column)
    return sums


def _summed(frame: DataFrame, columns: list[str], decimal: str) -> DataFrame:
    steps, aggregates = Steps(), []
    for column in columns:
        number = read_number(steps, F.col(column), decimal)
        fits = (F.length(number.whole) <= _LIMIT) & (F.length(number.fraction) <= _LIMIT)
        whole = Number(number.negative, number.whole, F.lit(""), number.currency, number.places)
        fraction = Number(number.negative, F.lit(""), number.fraction, number.currency, number.places)
        aggregates += [
            F.sum(F.when(fits, whole.cast(_LIMIT, 0))).alias(f"{column}_whole"),
            F.sum(F.when(fits, fraction.cast(_LIMIT, _LIMIT))).alias(f"{column}_fraction"),
            (F.count(column) - count_of(fits)).alias(f"{column}_unreadable"),
            F.min(F.ascii(number.currency)).alias(f"{column}_lowest"),
            F.max(F.ascii(number.currency)).alias(f"{column}_highest"),
        ]
    return steps.added_to(frame.select("kind", *columns)).groupBy("kind").agg(*aggregates)


def _add(sums: _Sums, row: dict[str, Any], column: str) -> None:
    sums.by_kind[row["kind"]] += (row[f"{column}_whole"] or 0) + (row[f"{column}_fraction"] or 0)
    if row["kind"] == _ALL:
        sums.unreadable += row[f"{column}_unreadable"]
        sums.currencies |= {row[f"{column}_lowest"], row[f"{column}_highest"]} - {None}


def _totals(left: _Sums, right: _Sums) -> ControlTotals:
    kinds = {"only_in_left": ONLY_IN["left"], "only_in_right": ONLY_IN["right"], "duplicates": DUPLICATE}
    parts = {name: left.by_kind[kind] - right.by_kind[kind] for name, kind in {**kinds, "no_key": _NO_KEY}.items()}
    gap = left.by_kind[_ALL] - right.by_kind[_ALL]
    figures = {"left": left.by_kind[_ALL], "right": right.by_kind[_ALL], "gap": gap, **parts}
    figures["changed"] = gap - sum(parts.values())
    places = max(len(f"{figure.normalize():f}".partition(".")[2]) for figure in figures.values())
    return ControlTotals(
        **{name: f"{figure:.{max(places, 2)}f}" for name, figure in figures.items()},
        unreadable=left.unreadable + right.unreadable,
        mixed_currencies=len(left.currencies | right.currencies) > 1,
    )
