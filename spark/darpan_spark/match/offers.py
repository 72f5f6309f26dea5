"""List the candidates of each record that stayed unmatched, among the others that did."""

import json
from collections.abc import Mapping, Sequence
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from upath import UPath

from darpan_spark.match.candidates import Candidates
from darpan_spark.match.conditions import BoundPass
from darpan_spark.match.links import Links
from darpan_spark.match.passes import Waiting, named
from darpan_spark.runtime.engine import union
from darpan_spark.runtime.slices import by_row, reserve
from darpan_spark.runtime.table import Table
from darpan_spark.sides import SIDES, Side
from darpan_spark.values.steps import joined

MOST, MOST_ROWS = 5, 20  # candidates of a record, and rows listed of each
_PASS, _ROW = 2, 12  # digits that put offers in order as text


def write_offers(waiting: Mapping[Side, Waiting], passes: Sequence[BoundPass], folder: UPath) -> Table:
    """Leave `side`, `row` and `candidates`, which is JSON, for each record that has any."""
    engine, offered = waiting["left"].dataset.engine, []
    for number, bound in enumerate(passes):
        its, candidates = folder / str(number), {side: each.candidates(bound) for side, each in waiting.items()}
        with named(bound):
            tables = {
                side: engine.write_sliced(lambda each=each: each.alike(Candidates.all_rows, _firsts), its / side)  # type: ignore[misc]
                for side, each in candidates.items()
            }
            links = Links(candidates, tables, {"rows": "array<long>", "offers": "array<string>"})
            if all(table.rows for table in tables.values()) and (linked := links.write(its / "links")).rows:
                offered.append(engine.write_sliced(partial(_offered, links, linked, number), its / "offers"))
    if not offered:
        return Table(folder / "offers")

    def listed() -> DataFrame:
        reserve(sum(table.rows for table in offered) * 300)
        offers = union([engine.read(table, side="string", row="long", offer="string") for table in offered])
        return _as_json(by_row(offers), passes)

    return engine.write_sliced(listed, folder / "offers")


def _firsts(candidates: Candidates) -> Column:
    """The aggregate that spells the first few of some alike candidates, or all of them as one if they are a set."""
    if candidates.bound.settings.sets:
        rows = F.flatten(F.collect_list("rows")) if candidates.grouped else F.collect_list("first")
        return F.array(_spelt(F.min("first"), rows)).alias("offers")
    rows = F.col("rows") if candidates.grouped else F.array("first")
    return F.slice(F.sort_array(F.collect_list(_spelt(F.col("first"), rows))), 1, MOST).alias("offers")


def _spelt(first: Column, rows: Column) -> Column:
    shown = F.array_join(F.slice(F.sort_array(rows), 1, MOST_ROWS).cast("array<string>"), ", ")
    more = F.when(F.size(rows) > MOST_ROWS, joined(', "more": ', (F.size(rows) - MOST_ROWS).cast("string")))
    return joined(F.lpad(first.cast("string"), _ROW, "0"), '"rows": [', shown, "]", more)


def _offered(links: Links, linked: Table, number: int) -> DataFrame:
    """A row for each record and each of its first few candidates in one pass."""
    reserve(linked.rows * 40 + sum(table.rows for table in links.tables.values()) * 400)
    frames = []
    for side, other in (SIDES, SIDES[::-1]):
        firsts = F.slice(F.sort_array(F.collect_list(other)), 1, MOST).alias("firsts")
        nearest = links.read(linked).groupBy(side).agg(firsts).select(side, F.explode("firsts").alias("first"))
        offers = nearest.join(links.alike(other).select("first", "offers"), "first")
        firsts = F.slice(F.sort_array(F.flatten(F.collect_list("offers"))), 1, MOST).alias("offers")
        own = links.alike(side).select(F.col("first").alias(side), "rows")
        frames.append(
            offers.groupBy(side)
            .agg(firsts)
            .join(own, side)
            .select("rows", F.explode("offers").alias("offer"))
            .select(F.explode("rows").alias("row"), "offer")
            .select(F.lit(side).alias("side"), "row", joined(f"{number:0{_PASS}}", F.col("offer")).alias("offer"))
        )
    return union(frames)


def _as_json(offers: DataFrame, passes: Sequence[BoundPass]) -> DataFrame:
    """A candidate that several passes offer is listed under the first."""
    once = offers.groupBy("side", "row", F.substr("offer", F.lit(_PASS + 1)).alias("candidate"))
    offer, names = F.col("offer"), "\x1e".join(json.dumps(bound.settings.id) for bound in passes)
    name = F.split_part(F.lit(names), F.lit("\x1e"), F.left(offer, F.lit(_PASS)).cast("int") + 1)
    order, rest = F.left(offer, F.lit(_PASS + _ROW)), F.substr(offer, F.lit(_PASS + _ROW + 1))
    spelt = joined("\x1e", order, '{"pass": ', name, ", ", rest, "}")
    firsts = F.array_join(F.slice(F.sort_array(F.collect_list(spelt)), 1, MOST), ", ")
    text = joined("[", F.regexp_replace(firsts, r"\x1e[0-9]+", ""), "]").alias("candidates")
    return once.agg(F.min("offer").alias("offer")).groupBy("side", "row").agg(text)
