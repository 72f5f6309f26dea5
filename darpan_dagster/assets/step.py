"""How the step of any asset runs and fails."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from traceback import format_tb
from typing import Any

import dagster as dg

from darpan.runs.attempt import Attempt, explained
from darpan.store.runs import Status
from darpan_spark.errors import DarpanError, redacted
from darpan_spark.pipeline import STAGED
from darpan_spark.runtime.engine import Engine

COMPARED = "records_compared"  # the one check that is an error: the others are warnings


@dataclass(frozen=True)
class Made:
    """What the UI shows of a materialization."""

    metadata: dict[str, Any]
    faults: Mapping[str, int] = field(default_factory=dict)  # by check: it fails if this is above 0


Body = Callable[[Attempt, Engine], Made | None]  # none if the attempt turns out to have nothing to do


def run_step(context: dg.AssetExecutionContext, attempt: Attempt, engine: Engine, body: Body) -> Iterator[Any]:
    name = body.__name__
    try:
        with attempt.stage(name):
            made = (not attempt.outcome and body(attempt, engine)) or _without_data(name, attempt)
    except Exception as error:
        trace = {} if isinstance(error, DarpanError) else {"traceback": "".join(format_tb(error.__traceback__))}
        raise dg.Failure(redacted(explained(error, name)), trace, allow_retries=False) from None
    # Without data no check was made, so none passes.
    reason = {"reason": attempt.outcome.message} if attempt.outcome else None
    skipped = attempt.outcome and attempt.outcome.status == Status.SKIP_DUP
    checks = [
        dg.AssetCheckResult(
            check_name=check,
            passed=not (reason or made.faults[check]),
            severity=dg.AssetCheckSeverity.ERROR if check == COMPARED and not skipped else dg.AssetCheckSeverity.WARN,
            metadata=reason or {"count": made.faults[check]},
        )
        for check in (key.name for key in context.selected_asset_check_keys)
    ]
    version = {} if attempt.outcome else {"saved run version": attempt.resolved.version}
    yield dg.MaterializeResult(metadata=made.metadata | version, check_results=checks)


def _without_data(name: str, attempt: Attempt) -> Made:
    """A batch without files stays red. Otherwise the asset is materialized: Dagster counts a skipped one as failed."""
    assert attempt.outcome
    status, reason = attempt.outcome.status, attempt.outcome.message or ""
    if status != Status.SKIP_DUP and name == STAGED.name:
        raise DarpanError(reason)
    return Made({"outcome": str(status), "reason": reason})
