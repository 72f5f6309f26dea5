"""Keep an incremental batch's matched keys: only seeing a pair again can resolve its differences."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from darpan_spark.match.by_key import classified_keys
from darpan_spark.match.found import MATCHED, BaseDiffs
from darpan_spark.model import Comparison
from darpan_spark.output.published import Output
from darpan_spark.prepare.dataset import Dataset
from darpan_spark.runtime.engine import Engine
from darpan_spark.runtime.slices import reserve


def write_matched_keys(engine: Engine, comparison: Comparison, base: BaseDiffs, output: Output) -> None:
    if not base.matched:
        return
    left = Dataset.both(engine, comparison, base.normalized)["left"]

    def matched() -> DataFrame:
        reserve(left.size(0, left.staged.rows if left.source.group else base.differences))
        unmatched = classified_keys(engine, base.keys).where(F.col("kind") != MATCHED)
        keys = left.records.select("compare_id").join(unmatched, "compare_id", "left_anti")
        return keys.distinct() if left.source.group else keys

    engine.write_sliced(matched, output.matched_folder)
