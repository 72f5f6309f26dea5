"""Make a batch's ledger from its output and the ledger before it."""

from dataclasses import replace
from datetime import date, timedelta

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from upath import UPath

from darpan_spark.engine import Engine, Slice, union
from darpan_spark.files import remove, write_json
from darpan_spark.history.late import settled_keys
from darpan_spark.history.ledger import Contents, Ledger, Section
from darpan_spark.model import SIDES, Comparison, SavedRun, Side
from darpan_spark.output import DIFFERENCES, Output
from darpan_spark.result import SourceFile
from darpan_spark.table import Table

_DIFFERENCE = {field.name: "long" if field.type == pa.int64() else "string" for field in DIFFERENCES}
_ENTRY = {**_DIFFERENCE, "state": "string", "since": "string"}
_SECTION = ["state", "type", "rule"]
_BYTES_PER_ENTRY = 600


def advance(
    engine: Engine,
    saved_run: SavedRun,
    comparison: Comparison,
    output: Output,
    day: date,
    previous: Ledger | None,
    folder: UPath,
) -> Ledger:
    """The ledger after the batch that covers `day`."""
    ledger, scratch = Ledger(folder), folder / "scratch"
    before = sum(len(previous.span(state)) for state in ("new", "open")) if previous else 0
    files = _all_fields(output.result.files, previous)
    sections: list[Section] = []
    if total := output.result.summary.total_differences + before:
        current = _keyed(engine.read(output.differences_file, **_DIFFERENCE))
        order, size = [*_SECTION, "compare_id", "side", "row"], total * _BYTES_PER_ENTRY
        if previous and before:
            standing = _keyed(engine.read(previous.entries, **_ENTRY)).where(F.col("state").isin("new", "open"))
            late = matched = None
            if saved_run.batches == "incremental":
                keys = Table.holding(output.result.summary.matched, output.matched_folder)
                matched = engine.read(keys, compare_id="string")
            if (days := saved_run.late_arrival_days) is not None:
                waiting = standing.where(F.col("since") >= (day - timedelta(days)).isoformat())
                late = settled_keys(engine, comparison, files, waiting, current, size, scratch)

            def entries(only: Slice) -> DataFrame:
                return _entries(only(current), only(standing), matched, late, day)

            written = engine.write_sliced(entries, size, ledger.entries_folder, order)
        else:
            first = current.withColumns({"state": F.lit("new"), "since": F.lit(day.isoformat())})
            written = engine.write(first.select(*_ENTRY), ledger.entries_folder, order)
        counted = engine.read(written, **dict.fromkeys(_SECTION, "string")).groupBy(*_SECTION).count()
        sections = [Section(**row) for row in engine.collect(counted)]
    remove(scratch)
    folder.mkdir(parents=True, exist_ok=True)
    ordered = sorted(sections, key=lambda section: (section.state, section.type, section.rule or ""))
    write_json(ledger.contents_file, Contents(tuple(ordered), files))
    return ledger


def _entries(
    current: DataFrame, standing: DataFrame, matched: DataFrame | None, late: DataFrame | None, day: date
) -> DataFrame:
    """`matched` is given for incremental batches, in which a record's absence resolves nothing."""
    first_seen = standing.groupBy("identity").agg(F.min("since").alias("since"))
    present = current.join(first_seen, "identity", "left").withColumns(
        {
            "state": F.when(F.isnull("since"), "new").otherwise("open"),
            "since": F.coalesce("since", F.lit(day.isoformat())),
        }
    )
    gone = standing.join(current.select("identity"), "identity", "left_anti").withColumn("state", F.lit("resolved"))
    if matched is not None:
        seen_again = matched.join(standing.select("compare_id"), "compare_id", "left_semi")
        gone = _restated(gone.withColumn("state", F.lit("open")), seen_again, "resolved")
    if late is not None:
        present, gone = _restated(present, late, "settled"), _restated(gone, late, "resolved")
    return union([present.select(*_ENTRY), gone.select(*_ENTRY)])


def _restated(entries: DataFrame, keys: DataFrame, state: str) -> DataFrame:
    marked = keys.select("compare_id", F.lit(state).alias("restated"))
    return (
        entries.join(marked, "compare_id", "left").withColumn("state", F.coalesce("restated", "state")).drop("restated")
    )


def _keyed(differences: DataFrame) -> DataFrame:
    """A difference is the same one while its type, rule and compare ID are, whatever its values."""
    identity = F.concat_ws("\0", "type", F.coalesce("rule", F.lit("")), "compare_id")
    return differences.withColumns({"identity": identity, "key_hash": F.xxhash64("compare_id")})


def _all_fields(files: dict[Side, SourceFile], previous: Ledger | None) -> dict[Side, SourceFile]:
    if not previous:
        return files
    earlier = previous.contents.files
    return {
        side: replace(files[side], fields=tuple(dict.fromkeys(files[side].fields + earlier[side].fields)))
        if files[side].fields
        else earlier[side]
        for side in SIDES
    }
