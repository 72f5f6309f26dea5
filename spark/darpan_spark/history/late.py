"""Settle a record whose partner arrived in a later batch, if the two pass the rules."""

from collections import defaultdict

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from upath import UPath

from darpan_spark.engine import Engine, Slice, union
from darpan_spark.errors import BadInput, InvalidDefinition, RuleFailed
from darpan_spark.model import SIDES, Comparison, KeyField, Side
from darpan_spark.result import SourceFile
from darpan_spark.staged import Staged, folded
from darpan_spark.stages.base_diff import find_base_diffs
from darpan_spark.stages.found import StagedSources
from darpan_spark.stages.normalize import normalize
from darpan_spark.stages.rule_diff import find_rule_diffs
from darpan_spark.table import Table

_KEY = "(compare ID)"


def settled_keys(
    engine: Engine,
    comparison: Comparison,
    files: dict[Side, SourceFile],
    waiting: DataFrame,
    current: DataFrame,
    size: int,
    folder: UPath,
) -> DataFrame | None:
    """The pairs are staged as a small batch of their own, so that the usual stages judge them."""

    def pairs(only: Slice) -> DataFrame:
        ways = (waiting, current), (current, waiting)
        return union([_one_sided(only(a), "left").join(_one_sided(only(b), "right"), "compare_id") for a, b in ways])

    written = engine.write_sliced(pairs, size, folder / "pairs")
    found = engine.read(written, compare_id="string", left="string", right="string")
    (sizes,) = engine.collect(found.agg(F.count("compare_id").alias("rows"), F.sum(F.length("left")).alias("size")))
    if not sizes["rows"]:
        return None
    sides = {side: _stage(engine, found, side, files[side], folder / "staged" / side, **sizes) for side in SIDES}
    staged = StagedSources(folder / "staged", sides, {s: Table.written_to(folder / "staged" / s) for s in SIDES})
    by_id = {"key": (KeyField(field=_KEY),), "where": None}
    paired = comparison.model_copy(
        update={
            **{side: comparison.source(side).model_copy(update=by_id) for side in SIDES},
            "ignore": (*comparison.ignore, *(field for file in files.values() for field in file.key)),
        }
    )
    try:
        normalized = normalize(engine, paired, staged, folder / "normalized")
        base = find_base_diffs(engine, paired, normalized, folder / "base")
        rules = find_rule_diffs(engine, paired, base, folder / "rules")
    except (BadInput, InvalidDefinition, RuleFailed):
        return None  # pairs that cannot be judged have not passed
    broken = engine.read(rules.breaches, compare_id="string")
    return found.select("compare_id").join(broken, "compare_id", "left_anti")


def _one_sided(differences: DataFrame, side: Side) -> DataFrame:
    return differences.where(F.col("type") == f"ONLY_IN_{side.upper()}").select(
        "compare_id", F.col("record").alias(side)
    )


def _stage(
    engine: Engine, pairs: DataFrame, side: Side, file: SourceFile, folder: UPath, rows: int, size: int
) -> Staged:
    spellings = defaultdict(list)  # a header's letter case can change from day to day
    for field in file.fields:
        spellings[folded(field)].append(field)
    record = F.col("record")
    values = [
        F.coalesce(*(F.try_element_at(record, F.lit(name)) for name in names)).alias(f"c{index}")
        for index, names in enumerate(spellings.values(), 1)
    ]
    parsed = pairs.select("compare_id", F.from_json(side, "map<string,string>").alias("record"))
    engine.write(parsed.select(F.lit(1).cast("long").alias("row"), F.col("compare_id").alias("c0"), *values), folder)
    return Staged(file.name, (_KEY, *(names[0] for names in spellings.values())), rows, size, records=file.records)
