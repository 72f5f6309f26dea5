"""Keep an incremental batch's matched keys: only seeing a pair again can resolve its differences."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from darpan_spark.dataset import Dataset
from darpan_spark.engine import Engine, Slice
from darpan_spark.model import Comparison
from darpan_spark.output import Output
from darpan_spark.stages.base_diff import classified_keys
from darpan_spark.stages.found import MATCHED, BaseDiffs


def write_matched_keys(engine: Engine, comparison: Comparison, base: BaseDiffs, output: Output) -> None:
    if not base.matched:
        return
    left = Dataset.both(engine, comparison, base.normalized)["left"]
    unmatched = classified_keys(engine, base.keys).where(F.col("kind") != MATCHED)

    def matched(only: Slice) -> DataFrame:
        keys = only(left.records).select("compare_id").join(only(unmatched), "compare_id", "left_anti")
        return keys.distinct() if left.source.group else keys

    size = left.size(0, left.staged.rows if left.source.group else base.differences)
    engine.write_sliced(matched, size, output.matched_folder)
