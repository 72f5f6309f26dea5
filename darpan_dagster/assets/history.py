"""Differences over time."""

import dagster as dg

from darpan.review.history import update_history
from darpan_dagster.assets.reconciliation import Context, Held, Spark, generated_outputs
from darpan_dagster.assets.step import Result, batches, stage, without_data


@dg.asset(partitions_def=batches, group_name="history", deps=[generated_outputs], kinds={"pyspark"})
def difference_history(context: Context, attempt: Held, engine: Spark) -> Result:
    """Each difference as new, still open or resolved. The batches that cover later dates are redone with it."""
    with stage(context, attempt):
        if attempt.outcome:
            return without_data(context, attempt)
        history = update_history(attempt, engine)
        return dg.MaterializeResult(metadata=history.counts if history else {"outcome": "no successful output"})
