"""What a record is known by from batch to batch, wherever it sits in its file.

That is its `record_id`, else its key, else a digest of its values and its place among identical records.
A transaction's key identifies nothing, and its digest is of its first batch too.
These are columns over a side's records with their `compare_id`, which is null for those without a key.
"""

from pyspark.sql import Column
from pyspark.sql import functions as F

from darpan_spark.prepare.scope import Scope
from darpan_spark.readers.fields import folded
from darpan_spark.sides import UNIT_SEPARATOR
from darpan_spark.values.steps import joined

_DIGEST = 16  # hexadecimal digits


def identity(scope: Scope) -> Column:
    """A record's identity, or that of the first of the records identical to it."""
    return F.coalesce(given_identity(scope), joined(values_digest(scope), "-1"))


def given_identity(scope: Scope) -> Column:
    """Null for a record that only its values identify."""
    return (
        F.coalesce(record_id(scope), F.col("compare_id"))
        if scope.comparison.key_identifies(scope.side)
        else record_id(scope)
    )


def record_id(scope: Scope, *, rolled_up: bool = True) -> Column:
    """Null if the side has no `record_id` or a field of it is blank. A roll-up by key has none of its own."""
    parts = [scope.readable(scope.column(field, "record_id")) for field in scope.source.record_id]
    if not parts:
        return F.lit(None).cast("string")
    pieces = [piece for each in parts for piece in (F.lit(UNIT_SEPARATOR), each)][1:]
    value = F.concat(*pieces) if pieces[1:] else pieces[0]
    return F.when(F.isnull("compare_id"), value) if scope.source.group and rolled_up else value


def values_digest(scope: Scope) -> Column:
    salt = scope.staged.salt * (scope.comparison.batches == "transactions")
    return F.left(F.sha2(joined(salt, named_values(scope)), 256), F.lit(_DIGEST))


def named_values(scope: Scope) -> Column:
    """The file's own values by name, so that neither the order of columns nor a blank new one changes it."""
    named = sorted((folded(name), index) for index, name in enumerate(scope.staged.own_fields))
    values = (F.concat(F.lit(f"{name}\x1e"), F.col(f"c{index}")) for name, index in named)
    return F.concat_ws(UNIT_SEPARATOR, *values)
