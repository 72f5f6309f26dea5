"""Decide which of the carried records are matched in this batch, and which a new version has superseded."""

from collections.abc import Mapping

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from upath import UPath

from darpan_spark.open_items.carry import WAITING
from darpan_spark.open_items.compared import compared_columns, shown, signed
from darpan_spark.prepare.dataset import Dataset
from darpan_spark.prepare.identity import identity
from darpan_spark.runtime.engine import union
from darpan_spark.runtime.slices import by_row, in_slice, reserve
from darpan_spark.runtime.table import Table
from darpan_spark.sides import Side

SAME, REPLACED = "same", "replaced"  # a new version has equal values, or others
# `continued` is the compare ID of the difference that goes on with an item, if that is not the item's own row.
MARKS = {"side": "string", "now_row": "long", "fate": "string", "continued": "string", "replaced_by": "string"}


def write_marks(datasets: Mapping[Side, Dataset], earlier: Table, folder: UPath) -> Table:
    """A row for each carried record of the sides where not all are simply brought forward.

    Under `incremental`, the open K=10 is `same` if the batch has K=10.0 on its side, and `replaced` if it has K=20.
    """
    doubtful = [
        each
        for each in datasets.values()
        if each.staged.carried and (each.comparison.batches == "incremental" or each.source.group or each.found.no_key)
    ]
    if not doubtful:
        return Table(folder)
    return datasets["left"].engine.write_sliced(lambda: union([_marks(each, earlier) for each in doubtful]), folder)


def left_out(dataset: Dataset, marks: Table) -> DataFrame:
    """The rows of the carried records that take no part in matching."""
    marked = dataset.engine.read(marks, **MARKS).where(F.col("side") == dataset.side)
    return marked.where(F.col("fate").isin(WAITING, SAME, REPLACED)).select(F.col("now_row").alias("row"))


def without(dataset: Dataset, rows: DataFrame, count: int, folder: UPath) -> Table:
    def others() -> DataFrame:
        reserve(count * 60)
        marked = by_row(rows).withColumn("out", F.lit(True)).join(by_row(dataset.rows), "row", "right")
        return marked.where(F.isnull("out")).select(*dataset.rows.columns)

    return dataset.engine.write_sliced(others, folder)


def _marks(dataset: Dataset, earlier: Table) -> DataFrame:
    reserve(dataset.size(len(dataset.columns), dataset.staged.carried) * 2)
    items = dataset.engine.read(earlier, side="string", now_row="long", fate="string", type="string")
    items = items.where(F.col("side") == dataset.side).withColumnRenamed("now_row", "row")
    old = dataset.everyone.where(F.col("row") > dataset.staged.last_own)
    old = in_slice(old.withColumn("key_hash", F.xxhash64("compare_id")))
    fate, continued, replaced_by = F.col("fate"), *[F.lit(None).cast("string")] * 2
    if not dataset.comparison.match:  # or it would be dropped, and lost
        fate = F.when(F.isnull("compare_id"), WAITING).otherwise(fate)
    if dataset.source.group:
        continued = F.coalesce("compare_id", identity(dataset))
    if dataset.comparison.batches == "incremental" and dataset.staged.last_own:
        old = signed(dataset, old).join(_new_versions(dataset, old), "compare_id", "left")
        anew = F.isnotnull("signatures")
        # A duplicated key stays open until it is matched, whatever its values.
        same = F.array_contains("signatures", F.col("signature")) | (F.col("type") == "DUPLICATE_KEY")
        fate = F.when(anew & same, SAME).when(anew, REPLACED).otherwise(fate)
        continued = F.when(anew, F.col("compare_id")).otherwise(continued)
        replaced_by = F.when(anew & ~same, F.col("shown"))
    marks = "side", "row", fate, continued, replaced_by
    return items.join(old, "row").select(*marks).toDF(*MARKS)


def _new_versions(dataset: Dataset, old: DataFrame) -> DataFrame:
    own = dataset.records.where(F.col("row") <= dataset.staged.last_own)
    again = old.select("compare_id").distinct().join(own, "compare_id")
    versions = signed(dataset, dataset.rolled_up(again, compared_columns(dataset)))
    return versions.groupBy("compare_id").agg(
        F.collect_list("signature").alias("signatures"), F.min(shown(dataset)).alias("shown")
    )
