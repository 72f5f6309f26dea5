"""Settle a record whose partner arrived in a later batch, if the two pass the rules."""

from collections import defaultdict
from itertools import permutations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from upath import UPath

from darpan_spark.errors import BadInput, InvalidDefinition, RuleFailed
from darpan_spark.match.base_diffs import find_base_diffs
from darpan_spark.model import Comparison, KeyField
from darpan_spark.prepare.normalize import normalize
from darpan_spark.readers.fields import StagedFile, folded, in_file
from darpan_spark.readers.found import StagedSources
from darpan_spark.result import FileSummary
from darpan_spark.rules.rule_diffs import find_rule_diffs
from darpan_spark.runtime.engine import Engine, union
from darpan_spark.runtime.slices import in_slice, reserve
from darpan_spark.runtime.table import Table
from darpan_spark.sides import SIDES, Side

_KEY = "(compare ID)"


def settled_keys(
    engine: Engine,
    comparison: Comparison,
    files: dict[Side, FileSummary],
    waiting: DataFrame,
    current: DataFrame,
    size: int,
    folder: UPath,
) -> DataFrame | None:
    """The pairs are staged as a small batch of their own, so that the usual stages judge them."""

    def pairs() -> DataFrame:
        reserve(size)
        ways = permutations([in_slice(waiting), in_slice(current)])
        return union([_one_sided(a, "left").join(_one_sided(b, "right"), "compare_id") for a, b in ways])

    written = engine.write_sliced(pairs, folder / "pairs")
    found = engine.read(written, compare_id="string", left="string", right="string")
    (sizes,) = engine.collect(found.agg(F.count("compare_id").alias("rows"), F.sum(F.length("left")).alias("size")))
    if not sizes["rows"]:
        return None
    sides = {side: _stage(engine, found, side, files[side], folder / "staged" / side, **sizes) for side in SIDES}
    staged = StagedSources(folder / "staged", sides, {s: Table.written_to(folder / "staged" / s) for s in SIDES})
    by_id = {"key": (KeyField(field=_KEY),), "where": None, "record_id": ()}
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


def _as_in_file(record: Column, name: str) -> Column:
    replaced = F.map_contains_key(record, in_file(name))
    return F.try_element_at(record, F.when(replaced, in_file(name)).otherwise(name))


def _one_sided(differences: DataFrame, side: Side) -> DataFrame:
    return differences.where(F.col("type") == f"ONLY_IN_{side.upper()}").select(
        "compare_id", F.col("record").alias(side)
    )


def _stage(
    engine: Engine, pairs: DataFrame, side: Side, file: FileSummary, folder: UPath, rows: int, size: int
) -> StagedFile:
    spellings = defaultdict(list)  # a header's letter case can change from day to day
    for field in file.fields:
        spellings[folded(field)].append(field)
    record = F.col("record")
    values = [
        F.coalesce(*(_as_in_file(record, name) for name in names)).alias(f"c{index}")
        for index, names in enumerate(spellings.values(), 1)
    ]
    parsed = pairs.select("compare_id", F.from_json(side, "map<string,string>").alias("record"))
    engine.write(parsed.select(F.lit(1).cast("long").alias("row"), F.col("compare_id").alias("c0"), *values), folder)
    return StagedFile(file.name, (_KEY, *(names[0] for names in spellings.values())), rows, size, records=file.records)
