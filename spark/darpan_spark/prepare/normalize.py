"""Apply `where`, validate the compare IDs, and set aside the records that have none."""

from dataclasses import replace
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from upath import UPath

from darpan_spark.errors import BadInput, counted
from darpan_spark.expressions import translate as sql
from darpan_spark.model import Comparison
from darpan_spark.prepare.dataset import Dataset
from darpan_spark.prepare.found import NormalizedDatasets, NormalizedSide
from darpan_spark.readers.found import StagedSources
from darpan_spark.runtime.engine import Engine, count_of, union
from darpan_spark.runtime.table import Table
from darpan_spark.sides import SIDES, UNIT_SEPARATOR
from darpan_spark.values.amounts import measure
from darpan_spark.values.sizes import TooManyDigits


def normalize(engine: Engine, comparison: Comparison, staged: StagedSources, folder: UPath) -> NormalizedDatasets:
    """Count what `where` removes, and set aside the records with a blank key. The others stay where they are.

    With the key `id` and `where: state <> 'draft'`, the rows (A, paid), (B, draft) and (blank, paid) give one
    record to compare, `filtered=1` and `no_key=1`. `Dataset` computes the compare IDs for the later stages.
    """
    found = dict.fromkeys(SIDES, NormalizedSide())
    dropped = {side: Table(folder / side) for side in SIDES}
    datasets = [Dataset(engine, comparison, staged, side, found[side]) for side in SIDES if staged.sides[side].rows]
    if not datasets:
        return NormalizedDatasets(folder, staged, found, dropped)
    datasets = [_measured(each, each.rows, _where_numbers(each)) for each in datasets]
    censuses = {row["side"]: row for row in engine.collect(union([_census(each) for each in datasets]))}
    for dataset in datasets:
        census = censuses[dataset.side]
        _check_composite_key(dataset, census)
        counts = replace(dataset.found, filtered=census["filtered"], no_key=census["blank0"])
        dataset = replace(dataset, found=counts)
        if counts.no_key:
            keyless = dataset.kept.where(dataset.key_parts[0].isNull())
            dropped[dataset.side] = engine.write(keyless, folder / dataset.side, order=["row"])
        found[dataset.side] = _with_sums_measured(dataset).found
    return NormalizedDatasets(folder, staged, found, dropped)


def _where_numbers(dataset: Dataset) -> dict[str, Column]:
    return sql.number_texts(dataset.where.find("read"), dataset.where_field) if dataset.where else {}


def _measured(dataset: Dataset, frame: DataFrame, texts: dict[str, Column]) -> Dataset:
    digits = dataset.found.digits | measure(dataset.engine, frame, texts, dataset.source.decimal)
    return replace(dataset, found=replace(dataset.found, digits=digits)) if texts else dataset


def _with_sums_measured(dataset: Dataset) -> Dataset:
    if not dataset.source.group:
        return dataset
    dataset = _measured(dataset, dataset.records, {column: F.col(column) for column in dataset.summed})
    for column in dataset.summed:
        try:
            dataset.found.digits[column].with_room(spare=len(str(dataset.staged.rows)))
        except TooManyDigits as error:
            field = dataset.staged.fields[int(column[1:])]
            raise BadInput(dataset.title, f'the sum of "{field}": {error}') from None
    return dataset


def _census(dataset: Dataset) -> DataFrame:
    frame, kept = dataset.judged()
    parts = [part.alias(f"key{index}") for index, part in enumerate(dataset.key_parts)]
    counts = [count_of(~F.col("kept")).alias("filtered")]
    for index in range(len(parts)):
        faults = {"blank": F.isnull(f"key{index}")}
        if parts[1:]:
            faults["separator"] = F.col(f"key{index}").contains(UNIT_SEPARATOR)
        for name, fault in faults.items():
            row = F.when(F.col("kept") & fault, F.col("row"))
            counts += [F.count(row).alias(f"{name}{index}"), F.min(row).alias(f"first_{name}{index}")]
    return frame.select("row", kept.alias("kept"), *parts).agg(*counts).withColumn("side", F.lit(dataset.side))


def _check_composite_key(dataset: Dataset, census: dict[str, Any]) -> None:
    key = dataset.source.key
    faults = [
        (census[f"first_{name}{index}"], index, name)
        for index in range(len(key) if key[1:] else 0)
        for name in ("blank", "separator")
        if census[f"{name}{index}"]
    ]
    if not faults:
        return
    row, index, name = min(faults)
    field, rows = key[index], counted(census[f"{name}{index}"], "row")
    after = f" after {field.normalizer}" if field.normalizer else ""
    problem = (
        f"is blank{after}.\nEvery field of a composite key must have a value; this one is blank in {rows}."
        if name == "blank"
        else f"holds U+001F.\nThat character separates the fields of a compare ID; it is in {rows}."
    )
    raise BadInput(
        dataset.title, f'key field "{field.field}" {problem} Fix them or exclude them with `where`.', row=row
    )
