"""Control totals: each side's sum of a number rule's field, and what makes up the gap between them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from decimal import Context, Decimal, localcontext
from itertools import product

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from darpan_spark.errors import EngineFailed
from darpan_spark.match.by_key import records_by_kind
from darpan_spark.match.found import DUPLICATE, MATCHED, ONLY_IN, BaseDiffs, Suspects
from darpan_spark.prepare.dataset import Dataset
from darpan_spark.result import ControlTotals
from darpan_spark.rules.bind import BoundRule, fingerprint_pairs
from darpan_spark.rules.pairs import columns_of
from darpan_spark.runtime.engine import count_of
from darpan_spark.runtime.slices import by_row, reserve
from darpan_spark.sides import SIDES, Side
from darpan_spark.values.amounts import SHORT_PLACES, may_be_long, millionths
from darpan_spark.values.numbers import read_number
from darpan_spark.values.steps import Steps

_LIMIT = 28  # digits on either side of the point; the other 10 of a decimal leave room for the sum
_ALL, _NO_KEY = -1, -2
_PARTS = {
    "only_in_left": ONLY_IN["left"],
    "only_in_right": ONLY_IN["right"],
    "duplicates": DUPLICATE,
    "no_key": _NO_KEY,
    "changed": MATCHED,
}
_FIGURES = ("millionths", "whole", "fraction", "unread")


@dataclass
class _Sums:
    by_kind: dict[int, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    unreadable: int = 0
    currencies: set[int] = field(default_factory=set)


def control_totals(
    datasets: Mapping[Side, Dataset], base: BaseDiffs, rules: Mapping[int, BoundRule]
) -> dict[int, ControlTotals]:
    """Totals for the rules that are `as: number` or have a numeric tolerance, over the unfiltered records."""
    wanted = {position: bound for position, bound in rules.items() if bound.is_numeric}
    among = _may_differ(datasets, base, wanted.values())
    with localcontext(Context(prec=100)):
        sums = {
            side: _side_sums(dataset, base, among, set(columns_of(wanted.values(), side)))
            for side, dataset in datasets.items()
        }
        return {
            position: _totals(b, *(sums[side][b.column(side)] if b.columns[side] else _Sums() for side in SIDES))
            for position, b in wanted.items()
        }


def _may_differ(datasets: Mapping[Side, Dataset], base: BaseDiffs, rules: Collection[BoundRule]) -> Suspects:
    """The records to sum by kind. Pairs that are known to hold the same text cancel out, and can be left out."""
    suspects = base.suspects
    if (
        suspects
        and suspects.records
        and all(bound.holds_if_identical for bound in rules)
        and set(fingerprint_pairs(list(rules))) <= set(suspects.fingerprinted)
        and not any(dataset.source.group for dataset in datasets.values())
    ):
        return suspects
    return suspects if suspects and not suspects.records else Suspects(None, (), base.matched + base.differences)


def _side_sums(dataset: Dataset, base: BaseDiffs, among: Suspects, columns: set[str]) -> dict[str, _Sums]:
    sums = {column: _Sums() for column in columns}
    if not columns:
        return sums
    summary = base.sides[dataset.side]
    frames = [dataset.kept.withColumn("kind", F.lit(_ALL))]
    if summary.no_key:
        frames.append(dataset.kept.where(dataset.key_parts[0].isNull()).withColumn("kind", F.lit(_NO_KEY)))
    if base.passes:
        frames += dataset.engine.slices(lambda: _after_passes(dataset, base))
    elif among.keys:
        frames += dataset.engine.slices(lambda: records_by_kind(dataset, base, among))
    for frame in frames:
        long = _add(sums, dataset, _short_sums(frame, sorted(columns), dataset))
        if long:
            _add(sums, dataset, _long_sums(frame, long, dataset))
    return sums


def _after_passes(dataset: Dataset, base: BaseDiffs) -> DataFrame:
    """Every kept record with its kind. One that `group` rolled up has that of its key."""
    summary = base.sides[dataset.side]
    reserve(dataset.size(0, summary.only_here + summary.duplicates))
    unmatched = dataset.engine.read(base.unmatched, side="string", row="long", kind="int")
    kinds, records = unmatched.where(F.col("side") == dataset.side).drop("side"), dataset.everyone
    if dataset.source.group:
        reserve(dataset.size(0, dataset.staged.rows))
        firsts = records.where(F.isnotnull("compare_id")).groupBy("compare_id").agg(F.min("row").alias("first"))
        records = firsts.join(records, "compare_id", "right").withColumn("row", F.coalesce("first", "row"))
    return by_row(kinds).join(by_row(records), "row", "right").withColumn("kind", F.coalesce("kind", F.lit(MATCHED)))


def _short_sums(frame: DataFrame, columns: list[str], dataset: Dataset) -> DataFrame:
    aggregates = []
    for column in columns:
        short = F.col(f"{column}_short")
        aggregates += [
            F.sum(short.cast("decimal(18,0)")).alias(f"{column}_millionths"),
            (F.count(column) - F.count(short)).alias(f"{column}_unread"),
        ]
    read = (millionths(F.col(name), dataset.notation(name).decimal).alias(f"{name}_short") for name in columns)
    return frame.select("kind", *columns, *read).groupBy("kind").agg(*aggregates)


def _long_sums(frame: DataFrame, columns: list[str], dataset: Dataset) -> DataFrame:
    """What `_short_sums` left unread."""
    steps, aggregates = Steps(), []
    for column in columns:
        number = read_number(steps, F.col(column), dataset.notation(column).decimal, F.col(f"{column}_long"))
        fits = (F.length(number.whole) <= _LIMIT) & (F.length(number.fraction) <= _LIMIT)
        whole, fraction = replace(number, fraction=F.lit("")), replace(number, whole=F.lit(""))
        aggregates += [
            F.sum(F.when(fits, whole.cast(_LIMIT, 0))).alias(f"{column}_whole"),
            F.sum(F.when(fits, fraction.cast(_LIMIT, _LIMIT))).alias(f"{column}_fraction"),
            (-count_of(fits)).alias(f"{column}_unread"),
            F.min(F.ascii(number.currency)).alias(f"{column}_lowest"),
            F.max(F.ascii(number.currency)).alias(f"{column}_highest"),
        ]
    long = (may_be_long(F.col(name), dataset.notation(name).decimal).alias(f"{name}_long") for name in columns)
    return steps.added_to(frame.select("kind", *columns, *long)).groupBy("kind").agg(*aggregates)


def _add(sums: dict[str, _Sums], dataset: Dataset, summed: DataFrame) -> list[str]:
    """Add a query's figures to the sums, and name the columns in which it left values unread."""
    rows = dataset.engine.collect(summed)
    for row, (column, its) in product(rows, sums.items()):
        short, whole, fraction, unread = (row.get(f"{column}_{name}") or 0 for name in _FIGURES)
        its.by_kind[row["kind"]] += Decimal(short).scaleb(-SHORT_PLACES) + whole + fraction
        if row["kind"] == _ALL:
            its.unreadable += unread
            its.currencies |= {sign for end in ("lowest", "highest") if (sign := row.get(f"{column}_{end}"))}
    return [column for column in sums if any(row.get(f"{column}_unread") for row in rows)]


def _totals(bound: BoundRule, left: _Sums, right: _Sums) -> ControlTotals:
    parts = {name: left.by_kind[kind] - right.by_kind[kind] for name, kind in _PARTS.items()}
    gap = left.by_kind[_ALL] - right.by_kind[_ALL]
    if gap != sum(parts.values()):
        raise EngineFailed(f'the control totals of rule "{bound.rule.name}" do not add up, so no result is given.')
    figures = {"left": left.by_kind[_ALL], "right": right.by_kind[_ALL], "gap": gap, **parts}
    places = max(len(f"{figure.normalize():f}".partition(".")[2]) for figure in figures.values())
    return ControlTotals(
        **{name: f"{figure:.{max(places, 2)}f}" for name, figure in figures.items()},
        unreadable=left.unreadable + right.unreadable,
        mixed_currencies=len(left.currencies | right.currencies) > 1,
    )
