"""What the assets share: their partitions, and how a stage runs and fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from traceback import format_tb
from typing import TYPE_CHECKING

import dagster as dg

from darpan.runs.attempt import Attempt, explained
from darpan_dagster.launching.instance import PARTITIONS
from darpan_spark.errors import DarpanError, redacted

batches = dg.DynamicPartitionsDefinition(name=PARTITIONS)
GROUP = "reconciliation"
if TYPE_CHECKING:
    Result = dg.MaterializeResult[None]
else:
    Result = dg.MaterializeResult  # Dagster refuses the subscript on an asset that has checks


@contextmanager
def stage(context: dg.AssetExecutionContext, attempt: Attempt) -> Iterator[None]:
    asset = context.asset_key.path[-1]
    try:
        with attempt.stage(asset):
            yield
    except Exception as error:
        trace = {} if isinstance(error, DarpanError) else {"traceback": "".join(format_tb(error.__traceback__))}
        raise dg.Failure(redacted(explained(error, asset)), trace, allow_retries=False) from None


def without_data(context: dg.AssetExecutionContext, attempt: Attempt) -> Result:
    """A backfill would call a skipped asset failed, so NO_DATA and SKIP_DUP are materialized."""
    status, reason = attempt.outcome or ("", "")
    checks = [dg.AssetCheckResult(check_name=key.name, passed=True) for key in context.selected_asset_check_keys]
    return dg.MaterializeResult(metadata={"outcome": str(status), "reason": reason}, check_results=checks)


def advice(context: dg.AssetExecutionContext, **faults: int) -> list[dg.AssetCheckResult]:
    """Checks that warn of a count above zero, and never fail the run."""
    selected = {key.name for key in context.selected_asset_check_keys}
    return [
        dg.AssetCheckResult(
            check_name=name, passed=not count, severity=dg.AssetCheckSeverity.WARN, metadata={"count": count}
        )
        for name, count in faults.items()
        if name in selected
    ]
