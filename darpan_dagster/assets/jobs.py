"""The jobs that reconcile a batch, and the one with which an operator starts a new batch."""

from datetime import date
from pathlib import Path

import dagster as dg
from pydantic import Field

from darpan.app import App
from darpan.runs import batches
from darpan.store.runs import Launcher
from darpan_dagster.assets import reconciliation
from darpan_dagster.assets.history import difference_history
from darpan_spark.errors import DarpanError

ASSETS = [
    reconciliation.staged_sources,
    reconciliation.normalized_datasets,
    reconciliation.base_diffs,
    reconciliation.rule_diffs,
    reconciliation.generated_outputs,
    difference_history,
]

reconcile = dg.define_asset_job("reconcile", ASSETS, description="Every stage of a batch.")
reapply_rules = dg.define_asset_job(
    "reapply_rules",
    ASSETS[3:],
    description="Today's rules on a batch's base diffs, without its source files.",
)


class NewBatch(dg.Config):
    saved_run: str = Field(description="The ID of a saved run")
    left: str = Field(description="A path on this machine")
    right: str = Field(description="A path on this machine")
    tenant: str = "default"
    members: list[str] = Field([], description="Two members, for a mapping")
    covers: str | None = Field(None, description="The day that the files cover, as 2026-12-14")


@dg.op
def new_batch(context: dg.OpExecutionContext, config: NewBatch) -> None:
    try:
        caller, paths = App.open().operator(config.tenant), [Path(config.left), Path(config.right)]
        covers = date.fromisoformat(config.covers) if config.covers else None
        result = batches.start_from_paths(caller, config.saved_run, paths, Launcher.DAEMON, config.members, covers)
    except (DarpanError, ValueError) as error:
        raise dg.Failure(str(error)) from None
    context.log.info(f"Run result {result.id} is pending. The job reconcile starts on it within seconds.")


@dg.job(description="Make a batch from a saved run and two paths, and queue its reconciliation.")
def start_batch() -> None:
    new_batch()
