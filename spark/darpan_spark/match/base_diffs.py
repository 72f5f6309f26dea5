"""Find the keys that are on one side only, duplicated or matched."""

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from upath import UPath

from darpan_spark.errors import EngineFailed
from darpan_spark.match.found import DUPLICATE, MATCHED, ONLY_IN, BaseDiffs, Suspects
from darpan_spark.match.hints import key_hints
from darpan_spark.match.sift import sift, suspect_records
from darpan_spark.model import Comparison
from darpan_spark.prepare.dataset import Dataset, padded, width_of
from darpan_spark.prepare.found import NormalizedDatasets
from darpan_spark.result import BUCKETS, SideSummary
from darpan_spark.runtime.engine import Engine, count_of, union
from darpan_spark.runtime.slices import in_slice, reserve
from darpan_spark.runtime.table import Table
from darpan_spark.sides import SIDES, Side


def find_base_diffs(
    engine: Engine,
    comparison: Comparison,
    normalized: NormalizedDatasets,
    folder: UPath,
    compared: Sequence[tuple[str, str]] = (),
) -> BaseDiffs:
    """Pair the records by compare ID, and leave those that have no single partner.

    The keys A, B, C, C against B, C, D give one match (B), A only on the left, D only on the right, and three
    records under the duplicated key C. Pairs that are identical in the `compared` columns are only counted.
    """
    keys, unmatched = Table(folder / "keys"), Table(folder / "differences")
    if normalized.empty:
        sides = {side: _summary(comparison, normalized, side) for side in SIDES}
        return BaseDiffs(folder, normalized, sides, 0, keys, unmatched)
    datasets = Dataset.both(engine, comparison, normalized)
    suspects, identical = sift(datasets, compared, folder)
    keys = engine.write_sliced(lambda: _classified(datasets, suspects), keys.folder)
    counts = _count(datasets, classified_keys(engine, keys))
    matched = identical.pairs + counts["matched"]
    sides = {
        side: _summary(
            comparison,
            normalized,
            side,
            only_here=counts[f"only_{side}"],
            duplicates=counts[f"duplicates_{side}"],
            merged=identical.rows[side] - identical.pairs + counts[f"merged_{side}"],
        )
        for side in SIDES
    }
    for summary in sides.values():
        if summary.rows != matched + sum(getattr(summary, bucket) for bucket in BUCKETS):
            raise EngineFailed(f"the rows do not add up, so no result is given: {matched:,} matched, {summary}.")
    found = BaseDiffs(folder, normalized, sides, matched, keys, unmatched, suspects)
    if found.differences:
        order = ["kind", "compare_id", "side", "row"]
        unmatched = engine.write_sliced(lambda: _differences(datasets, found, suspects), unmatched.folder, order)
    return replace(found, unmatched=unmatched, hints=key_hints(datasets, found))


def classified_keys(engine: Engine, keys: Table) -> DataFrame:
    """Each suspect's compare ID, with its `kind` and how many rows hold it on the `left` and `right`."""
    return in_slice(engine.read(keys, key_hash="long", compare_id="string", kind="int", left="long", right="long"))


def records_by_kind(dataset: Dataset, base: BaseDiffs, among: Suspects) -> DataFrame:
    """One side's suspects, or all its records, each with the `kind` of its key."""
    summary, records = base.sides[dataset.side], suspect_records(dataset, among)
    if not summary.only_here + summary.duplicates:
        return records.withColumn("kind", F.lit(MATCHED))
    # A join holds its keys in memory, so those of the commonest kind are left out.
    usual = ONLY_IN[dataset.side] if among == base.suspects and summary.only_here > base.matched else MATCHED
    keys = classified_keys(dataset.engine, base.keys).where((F.col(dataset.side) > 0) & (F.col("kind") != usual))
    others = summary.only_here if usual == MATCHED else base.matched
    reserve(dataset.size(0, others + summary.duplicates))
    marked = keys.select("compare_id", "kind").join(records, "compare_id", "right")
    return marked.withColumn("kind", F.coalesce("kind", F.lit(usual)))


def _classified(datasets: dict[Side, Dataset], suspects: Suspects) -> DataFrame:
    reserve(datasets["left"].size(0, suspects.keys))
    narrow = [
        suspect_records(dataset, suspects).select(
            "compare_id", *(F.lit(int(each == side)).alias(each) for each in SIDES)
        )
        for side, dataset in datasets.items()
    ]
    duplicated = F.lit(False)
    for side, dataset in datasets.items():
        if not dataset.source.group:
            duplicated |= F.col(side) > 1
    kind = (
        F.when(duplicated, DUPLICATE)
        .when(F.col("right") == 0, ONLY_IN["left"])
        .when(F.col("left") == 0, ONLY_IN["right"])
        .otherwise(MATCHED)
    )
    counted = union(narrow).groupBy("compare_id").agg(*(F.sum(side).alias(side) for side in SIDES))
    return counted.select(F.xxhash64("compare_id").alias("key_hash"), "compare_id", kind.alias("kind"), *SIDES)


def _count(datasets: dict[Side, Dataset], keys: DataFrame) -> dict[str, int]:
    kind = F.col("kind")
    counts = [count_of(kind == MATCHED).alias("matched")]
    for side, dataset in datasets.items():
        records = F.least(F.col(side), F.lit(1)) if dataset.source.group else F.col(side)
        counts += [
            count_of(kind == ONLY_IN[side]).alias(f"only_{side}"),
            F.sum(F.when(kind == DUPLICATE, records)).alias(f"duplicates_{side}"),
            F.sum(F.col(side) - records).alias(f"merged_{side}"),
        ]
    (row,) = datasets["left"].engine.collect(keys.agg(*counts))
    return {name: count or 0 for name, count in row.items()}


def _summary(comparison: Comparison, normalized: NormalizedDatasets, side: Side, **counts: int) -> SideSummary:
    found, rows = normalized.sides[side], normalized.staged.sides[side].rows
    return SideSummary(comparison.label(side), rows, no_key=found.no_key, filtered=found.filtered, **counts)


def _differences(datasets: dict[Side, Dataset], base: BaseDiffs, suspects: Suspects) -> DataFrame:
    frames, width = [], width_of(datasets)
    for side, dataset in datasets.items():
        summary = base.sides[side]
        if count := summary.only_here + summary.duplicates:
            if dataset.source.group or dataset.engine.settings.long_rows:  # a sort of those does not spill well
                reserve(dataset.size(width, count + summary.merged))
            unmatched = records_by_kind(dataset, base, suspects).where(F.col("kind") != MATCHED)
            records = dataset.rolled_up(unmatched, dataset.columns, ["kind"])
            frames.append(padded(records, dataset, width, "kind", "compare_id", "row"))
    return union(frames)
