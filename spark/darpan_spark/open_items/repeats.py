"""Statements overlap. Find the transactions that came before, and remember those that are new."""

from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from upath import UPath

from darpan_spark.errors import counted
from darpan_spark.open_items.compared import signed, which_fields
from darpan_spark.open_items.history import History, Past, Segment
from darpan_spark.prepare.dataset import Dataset, padded, width_of
from darpan_spark.prepare.identity import named_values, record_id
from darpan_spark.runtime.engine import Engine, count_of, hash_sum, union
from darpan_spark.runtime.slices import by_row, in_slice, reserve
from darpan_spark.runtime.table import Table
from darpan_spark.sides import Side

# A record without an ID is remembered by a hash of its values, and has no `fields` or `signature`.
_SEEN = {"side": "string", "id": "string", "fields": "string", "signature": "long"}
_FOUND = {"side": "string", "row": "long", "identified": "boolean", "comparable": "boolean", "changed": "boolean"}
_BYTES_AN_ID = 150


@dataclass(frozen=True)
class Repeats:
    seen: Table  # this batch's records, to be remembered
    found: Table  # those that came before
    changed: Table  # whole records
    counts: dict[Side, int]
    warnings: tuple[str, ...] = ()

    def rows(self, dataset: Dataset) -> DataFrame:
        found = dataset.engine.read(self.found, **_FOUND)
        return found.where((F.col("side") == dataset.side) & F.col("identified")).select("row")


def find_repeats(datasets: Mapping[Side, Dataset], past: Past, folder: UPath) -> Repeats:
    """With `record_id: ref`, a record whose `ref` an earlier batch held is repeated, and changed if its values are."""
    engine, arrived = datasets["left"].engine, [each for each in datasets.values() if each.staged.last_own]
    seen = engine.write(union([_remembered(each) for each in arrived]), folder / "seen")
    found, changed = Table(folder / "repeated"), Table(folder / "changed")
    if past.history and past.seen:
        tables = [_table(past.history, each) for each in past.seen]
        found = engine.write_sliced(lambda: _came_before(engine, seen, tables), found.folder)
    figures = (
        count_of(F.col("identified")).alias("repeated"),
        count_of(F.col("changed")).alias("changed"),
        count_of(~F.col("identified")).alias("identical"),
        count_of(F.col("identified") & ~F.col("comparable")).alias("unknown"),
    )
    rows = engine.collect(engine.read(found, **_FOUND).groupBy("side").agg(*figures)) if found.rows else []
    if any(row["changed"] for row in rows):
        changed = engine.write_sliced(lambda: _whole(datasets, found), changed.folder, ["compare_id", "side", "row"])
    warnings = [
        f"{datasets[row['side']].title}: {text.format(counted(row[name], 'row'))}"
        for row in rows
        for name, text in {
            "identical": "{} came before with the same values. If statements overlap, give `record_id`.",
            "unknown": "{} came before the saved run read these fields, so a change in them would not show.",
        }.items()
        if row[name]
    ]
    return Repeats(seen, found, changed, {row["side"]: row["repeated"] for row in rows}, tuple(warnings))


def remember(engine: Engine, seen: Table, past: Past, history: History) -> tuple[Segment, ...]:
    """Add a batch's records. Segments of equal length merge, so a year of batches leaves at most nine to read."""
    kept, batches, own = list(past.seen), 1, engine.read(seen, **_SEEN)
    (row,) = engine.collect(own.agg(hash_sum(*_SEEN).alias("sum")))
    fingerprint, frames = int(row["sum"] or 0) + (kept[-1].fingerprint if kept else 0), [own]
    while past.history and kept and kept[-1].batches <= batches:
        batches += kept[-1].batches
        frames.append(engine.read(_table(past.history, kept.pop()), **_SEEN))
    name = f"{history.folder.name}-seen"
    written = engine.write(union(frames), history.folder.parent / name)
    return *kept, Segment(name, batches, written.rows, fingerprint % 2**63)


def _table(history: History, segment: Segment) -> Table:
    return Table.holding(segment.rows, history.folder.parent / segment.name)


def _remembered(dataset: Dataset) -> DataFrame:
    records = dataset.everyone.where(F.col("row") <= dataset.staged.last_own)
    records = signed(dataset, records) if dataset.source.record_id else records.withColumn("signature", F.lit(0))
    known = record_id(dataset, rolled_up=False)
    return records.select(
        F.lit(dataset.side).alias("side"),
        F.coalesce(known, F.concat(F.lit("\x1e"), F.xxhash64(named_values(dataset)).cast("string"))).alias("id"),
        F.when(known.isNotNull(), which_fields(dataset)).alias("fields"),
        F.when(known.isNotNull(), F.col("signature").cast("long")).alias("signature"),
        "row",
    )


def _came_before(engine: Engine, seen: Table, earlier: list[Table]) -> DataFrame:
    reserve(seen.rows * _BYTES_AN_ID)
    new = in_slice(engine.read(seen, row="long", **_SEEN).withColumn("key_hash", F.xxhash64("id")))
    old = union([engine.read(table, **_SEEN) for table in earlier]).toDF("side", "id", "fields_then", "signature_then")
    comparable = F.coalesce(F.col("fields") == F.col("fields_then"), F.lit(False))
    found = (
        new.join(old, ["side", "id"])
        .groupBy("side", "row")
        .agg(
            (F.count("fields") > 0).alias("identified"),
            (count_of(comparable) > 0).alias("comparable"),
            count_of(comparable & (F.col("signature") == F.col("signature_then"))).alias("same"),
        )
    )
    return found.withColumn("changed", F.col("comparable") & (F.col("same") == 0)).select(*_FOUND)


def _whole(datasets: Mapping[Side, Dataset], found: Table) -> DataFrame:
    frames, changed = [], datasets["left"].engine.read(found, **_FOUND).where(F.col("changed"))
    reserve(found.rows * _BYTES_AN_ID)
    for side, dataset in datasets.items():
        if dataset.staged.last_own and dataset.source.record_id:
            records = by_row(changed.where(F.col("side") == side).select("row")).join(by_row(dataset.everyone), "row")
            known = record_id(dataset, rolled_up=False)
            names = F.coalesce("compare_id", known).alias("compare_id"), known.alias("identity")
            frames.append(padded(records, dataset, width_of(dict(datasets)), *names, "row"))
    return union(frames)
