"""Make a batch's history from its output and the history before it."""

from dataclasses import replace
from datetime import date, timedelta

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from upath import UPath

from darpan_spark.model import Comparison, SavedRun
from darpan_spark.open_items.history import Contents, History, Section
from darpan_spark.open_items.late import settled_keys
from darpan_spark.open_items.matched import matched_keys
from darpan_spark.output.published import DIFFERENCES, Output
from darpan_spark.result import FileSummary
from darpan_spark.runtime.engine import Engine, union
from darpan_spark.runtime.files import remove, write_json
from darpan_spark.runtime.slices import in_slice, reserve
from darpan_spark.sides import SIDES, Side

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
    previous: History | None,
    folder: UPath,
) -> History:
    """The history after the batch that covers `day`."""
    history, scratch = History(folder), folder / "scratch"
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
                matched = matched_keys(engine, output)
            if (days := saved_run.late_arrival_days) is not None:
                waiting = standing.where(F.col("since") >= (day - timedelta(days)).isoformat())
                late = settled_keys(engine, comparison, files, waiting, current, size, scratch)

            def entries() -> DataFrame:
                reserve(size)
                return _entries(in_slice(current), in_slice(standing), matched, late, day)

            written = engine.write_sliced(entries, history.entries_folder, order)
        else:
            first = current.withColumns({"state": F.lit("new"), "since": F.lit(day.isoformat())})
            written = engine.write(first.select(*_ENTRY), history.entries_folder, order)
        counted = engine.read(written, **dict.fromkeys(_SECTION, "string")).groupBy(*_SECTION).count()
        sections = [Section(**row) for row in engine.collect(counted)]
    remove(scratch)
    folder.mkdir(parents=True, exist_ok=True)
    ordered = sorted(sections, key=lambda section: (section.state, section.type, section.rule or ""))
    write_json(history.contents_file, Contents(tuple(ordered), files))
    return history


def _entries(
    current: DataFrame, standing: DataFrame, matched: DataFrame | None, late: DataFrame | None, day: date
) -> DataFrame:
    """`matched` is given for incremental batches, in which a record's absence resolves nothing."""
    first_seen = standing.groupBy("same").agg(F.min("since").alias("since"))
    present = current.join(first_seen, "same", "left").withColumns(
        {
            "state": F.when(F.isnull("since"), "new").otherwise("open"),
            "since": F.coalesce("since", F.lit(day.isoformat())),
        }
    )
    gone = standing.join(current.select("same"), "same", "left_anti").withColumn("state", F.lit("resolved"))
    if matched is not None:
        seen_again = matched.join(standing.select("compare_id"), "compare_id", "left_semi")
        sides = (F.max(F.isnull("side") | (F.col("side") == side)).alias(f"{side}_matched") for side in SIDES)
        on_its_side = F.when(F.col("side") == "right", F.col("right_matched")).otherwise(F.col("left_matched"))
        gone = gone.join(seen_again.groupBy("compare_id").agg(*sides), "compare_id", "left")
        gone = gone.withColumn("state", F.when(on_its_side, "resolved").otherwise("open"))
    if late is not None:
        present, gone = _restated(present, late, "settled"), _restated(gone, late, "resolved")
    return union([present.select(*_ENTRY), gone.select(*_ENTRY)])


def _restated(entries: DataFrame, keys: DataFrame, state: str) -> DataFrame:
    marked = keys.select("compare_id", F.lit(state).alias("restated"))
    return (
        entries.join(marked, "compare_id", "left").withColumn("state", F.coalesce("restated", "state")).drop("restated")
    )


def _keyed(differences: DataFrame) -> DataFrame:
    """A difference is the same one while its type, rule and identity are, whatever its values. See `known_as`."""
    identity = F.coalesce("identity", "compare_id")
    side = F.when((F.col("type") == "DUPLICATE_KEY") & (identity != F.col("compare_id")), F.col("side"))
    same = F.concat_ws("\0", "type", F.coalesce("rule", F.lit("")), identity, side)
    return differences.withColumns({"same": same, "key_hash": F.xxhash64(identity)})


def _all_fields(files: dict[Side, FileSummary], previous: History | None) -> dict[Side, FileSummary]:
    if not previous:
        return files
    earlier = previous.contents.files
    return {
        side: replace(files[side], fields=tuple(dict.fromkeys(files[side].fields + earlier[side].fields)))
        if files[side].fields
        else earlier[side]
        for side in SIDES
    }
