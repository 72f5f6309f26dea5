"""Put the two records of each matched pair side by side."""

from collections.abc import Callable, Iterable, Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from darpan_spark.expressions import translate as sql
from darpan_spark.expressions.tree import Node
from darpan_spark.prepare.dataset import Dataset
from darpan_spark.rules.bind import BoundRule
from darpan_spark.sides import Side
from darpan_spark.values.amounts import measure
from darpan_spark.values.sizes import Measured


def columns_of(rules: Iterable[BoundRule], side: Side) -> list[str]:
    return list(dict.fromkeys(column for bound in rules for column in bound.columns[side].values()))


def measure_checks(dataset: Dataset, records: DataFrame, rules: Iterable[BoundRule]) -> dict[str, Measured]:
    """Size the numbers that checks read from one side's rolled-up records."""
    reads, field = _reads(list(rules), dataset.side)
    return measure(dataset.engine, records, sql.number_texts(reads, field), dataset.source.decimal)


def half_pairs(
    dataset: Dataset, records: DataFrame, rules: list[BoundRule], digits: Mapping[str, Measured]
) -> DataFrame:
    """One side of the pairs, named apart from the other side so that the two can be joined."""
    side = dataset.side
    reads, field = _reads(rules, side)
    return sql.with_reads(records, reads, field, dataset.source, digits).select(
        "compare_id",
        *(F.col(column).alias(f"{side}_{column}") for column in ("row", *columns_of(rules, side))),
        *{sql.read_name(read) for read in reads},
    )


def _reads(rules: list[BoundRule], side: Side) -> tuple[list[Node], Callable[[Node], Column]]:
    checks = [(bound.check, bound.columns[side]) for bound in rules if bound.check]
    columns = {name: column for _, named in checks for name, column in named.items()}
    reads = [read for check, _ in checks for read in check.find("read") if read.side == side]
    return reads, lambda node: F.col(columns[node.value])
