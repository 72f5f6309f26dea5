"""Keep what an incremental batch matched: only seeing a record matched again can resolve its differences."""

from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from darpan_spark.match.by_key import classified_keys
from darpan_spark.match.found import MATCHED, BaseDiffs
from darpan_spark.match.leftovers import pool
from darpan_spark.match.passes import BYTES_A_ROW, members
from darpan_spark.model import Comparison
from darpan_spark.output.published import Output
from darpan_spark.prepare.dataset import Dataset
from darpan_spark.prepare.identity import identity
from darpan_spark.runtime.engine import Engine, union
from darpan_spark.runtime.slices import by_row, reserve
from darpan_spark.runtime.table import Table


def write_matched_keys(engine: Engine, comparison: Comparison, base: BaseDiffs, output: Output) -> None:
    """A row for each pair that the key made, and one with its `side` for each record that a pass matched."""
    if not base.matched:
        return
    datasets = Dataset.both(engine, comparison, base.normalized)
    left = datasets["left"]

    def by_key() -> DataFrame:
        reserve(left.size(0, left.staged.rows if left.source.group else base.keys.rows))
        unmatched = classified_keys(engine, base.keys).where(F.col("kind") != MATCHED)
        keys = left.records.select("compare_id").join(unmatched, "compare_id", "left_anti")
        return (keys.distinct() if left.source.group else keys).withColumn("side", F.lit(None).cast("string"))

    def in_passes(dataset: Dataset) -> DataFrame:
        reserve(dataset.staged.rows * BYTES_A_ROW)
        passes = zip(comparison.match, base.matches, strict=True)
        rows = union([members(engine, table, dataset.side, plural=each.plural) for each, table in passes])
        named = F.coalesce("compare_id", identity(dataset)).alias("compare_id")
        return by_row(rows).join(by_row(pool(dataset, base)), "row").select(named, F.lit(dataset.side).alias("side"))

    if base.matched_by_key:
        engine.write_sliced(by_key, output.matched_folder / "keys")
    for side, dataset in datasets.items() if base.matched > base.matched_by_key else ():
        engine.write_sliced(partial(in_passes, dataset), output.matched_folder / side)


def matched_keys(engine: Engine, output: Output) -> DataFrame:
    summary, folder = output.result.summary, output.matched_folder
    further = sum(each.left_rows + each.right_rows - each.matches for each in summary.passes)
    parts = Table.holding(summary.matched + further, folder).parts()
    tables = [Table.written_to(each) for each in dict.fromkeys(part.parent for part in parts)] or [Table(folder)]
    return union([engine.read(table, compare_id="string", side="string") for table in tables])
