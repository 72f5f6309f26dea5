"""Roll up the records that share a key."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from darpan_spark.sides import Side
from darpan_spark.values.amounts import read_amount
from darpan_spark.values.sizes import MAX_DIGITS, Measured
from darpan_spark.values.steps import Steps, blank_as_null, joined, part


def roll_up(
    records: DataFrame,
    keys: Sequence[str],
    columns: Sequence[str],
    sums: Mapping[str, Measured],
    decimal: str,
    side: Side,
) -> DataFrame:
    """One row a key: `sums` added exactly, and the other columns as their distinct values."""
    steps = Steps()
    aggregates = [F.min("row").alias("row"), F.count(F.lit(1)).alias("size")]
    results = []
    for column in columns:
        if column not in sums:
            aggregates.append(F.collect_list(column).alias(column))  # Sail's collect_set is 15 times slower
            results.append(blank_as_null(F.array_join(F.sort_array(F.array_distinct(column)), ", ")).alias(column))
            continue
        number = read_amount(steps, F.col(column), decimal, sums[column], MAX_DIGITS)
        currency = F.ascii(number.currency)
        aggregates += [
            F.sum(number.value).alias(column),
            F.max(number.places).alias(f"{column}_places"),
            (F.count(column) - F.count(number.value)).alias(f"{column}_unreadable"),
            (F.min(currency) != F.max(currency)).alias(f"{column}_mixed"),
            F.max(number.currency).alias(f"{column}_currency"),
        ]
        results.append(_written(column, decimal, side).alias(column))
    return steps.added_to(records).groupBy(*keys).agg(*aggregates).select(*keys, "row", "size", *results)


def _written(column: str, decimal: str, side: Side) -> Column:
    """The sum as its side would write it, with as many places as its longest addend."""
    text, places = F.col(column).cast("string"), F.col(f"{column}_places")
    fraction = F.when(places > 0, joined(decimal, F.rpad(part(text, ".", 2), places, "0")))
    return (
        # These name the side, so that two of them are never identical text, which would satisfy `=`.
        F.when(F.col(f"{column}_unreadable") > 0, f"unreadable sum on the {side}")
        .when(F.col(f"{column}_mixed"), f"mixed currencies on the {side}")
        .when(text.isNotNull(), joined(F.col(f"{column}_currency"), part(text, ".", 1), fraction))
    )
