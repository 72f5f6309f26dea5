"""Settle the pairs that are plainly the same, so that only the rest need a close look.

One group-by over two 64-bit numbers a record does it. A key hash held by one record of each side,
with the same salted fingerprint of compare ID and values, is a matched pair of identical text. All
other records are suspects and are compared by their real compare IDs, so two keys that share a
hash cost time and never a wrong match.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from upath import UPath

from darpan_spark.dataset import Dataset, padded, width_of
from darpan_spark.engine import Slice, union
from darpan_spark.model import SIDES, Side
from darpan_spark.stages.found import Suspects
from darpan_spark.table import Table

_WEIGHT = {"left": 1, "right": 1 << 40}
_BYTES_PER_GROUP = 60
_BYTES_PER_SUSPECT_KEY = 60


@dataclass(frozen=True)
class Settled:
    pairs: int
    rows: dict[Side, int]  # more than `pairs` on a side with `group`


def sift(datasets: dict[Side, Dataset], pairs: Sequence[tuple[str, str]], folder: UPath) -> tuple[Suspects, Settled]:
    """Fingerprint the column `pairs`, and copy the records of the unsettled keys into `folder`."""
    engine = datasets["left"].engine
    rows = [dataset.staged.rows for dataset in datasets.values()]
    nothing = Suspects(None, tuple(pairs), sum(rows)), Settled(0, dict.fromkeys(SIDES, 0))
    if not all(rows):
        return nothing
    salt = secrets.token_hex(8)
    grouping = sum(d.size(len(pairs), d.staged.rows) for d in datasets.values() if d.source.group)
    size = max(rows) * _BYTES_PER_GROUP + grouping
    written = engine.write_sliced(lambda only: _sifted(datasets, pairs, salt, only), size, folder / "sifted")
    sifted = engine.read(written, key_hash="long", pairs="long", left="long", right="long")
    sums = (F.sum(F.when(F.isnull("key_hash"), F.col(name))).alias(name) for name in ("pairs", *SIDES))
    (counts,) = engine.collect(sifted.agg(F.count("key_hash").alias("keys"), *sums))
    if counts["keys"] > max(rows) * 0.4:  # copying that many costs more than it saves
        return nothing
    keys, width = sifted.select("key_hash").where(F.isnotnull("key_hash")), width_of(datasets)
    records = union([padded(d.records, d, width, "key_hash", "compare_id", "row") for d in datasets.values()])
    copied = Table(folder / "suspects")
    if size := counts["keys"] * _BYTES_PER_SUSPECT_KEY:
        copied = engine.write_sliced(
            lambda only: records.join(only(keys), "key_hash", "left_semi"), size, copied.folder
        )
    settled = Settled(counts["pairs"] or 0, {side: counts[side] or 0 for side in SIDES})
    return Suspects(copied, tuple(pairs), counts["keys"]), settled


def suspect_records(dataset: Dataset, suspects: Suspects) -> DataFrame:
    """One side's suspects, shaped like `Dataset.records`."""
    if not suspects.records:
        return dataset.records
    types = {"side": "string", "key_hash": "long", "compare_id": "string", "row": "long"}
    records = dataset.engine.read(suspects.records, **types, **dict.fromkeys(dataset.columns, "string"))
    return records.where(F.col("side") == dataset.side).drop("side")


def _sifted(datasets: dict[Side, Dataset], pairs: Sequence[tuple[str, str]], salt: str, only: Slice) -> DataFrame:
    """A row for each unsettled key hash, and one without a hash that counts the settled pairs."""
    grouped = [side for side in SIDES if datasets[side].source.group]
    narrow = []
    for position, (side, dataset) in enumerate(datasets.items()):
        columns = [pair[position] for pair in pairs]
        # The hash skips nulls, so that unmarked blanks would make (a, blank) look like (blank, a).
        values = (F.coalesce(column, F.lit("")) for column in columns)
        narrow.append(
            dataset.rolled_up(only(dataset.records), columns).select(
                "key_hash",
                F.xxhash64(F.lit(salt), "compare_id", *values).alias("fingerprint"),
                F.lit(_WEIGHT[side]).cast("long").alias("weight"),
                *((F.col("size") * int(each == side)).alias(each) for each in grouped),
            )
        )
    settled = (F.col("weight") == sum(_WEIGHT.values())) & (F.col("fingerprint") == 0)
    return (
        union(narrow)
        .groupBy("key_hash")
        .agg(F.bit_xor("fingerprint").alias("fingerprint"), *(F.sum(n).alias(n) for n in ("weight", *grouped)))
        .groupBy(F.when(~settled, F.col("key_hash")).alias("key_hash"))
        .agg(F.count(F.lit(1)).alias("pairs"), *(F.sum(side).alias(side) for side in grouped))
        .select("key_hash", "pairs", *(F.col(side if side in grouped else "pairs").alias(side) for side in SIDES))
    )
