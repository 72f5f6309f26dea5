"""Keep each saved run's partitions the same as its batches."""

import time
from collections.abc import Iterable

import dagster as dg
from sqlalchemy import select

from darpan.app import App
from darpan.store.runs import Batch, GeneratedOutput
from darpan_dagster.instance import names

_SECONDS = 20  # a tick must end in time. What is left waits for the next.


def synchronize(app: App, instance: dg.DagsterInstance, saved_runs: Iterable[tuple[str, str]]) -> None:
    """Add the batches that Dagster has not seen run, and remove the partitions that are no batch."""
    deadline = time.monotonic() + _SECONDS
    for tenant, saved_run in saved_runs:
        name = names.partitions_name(tenant, saved_run)
        known = set(instance.get_dynamic_partitions(name))  # first, since a batch is stored before it is added
        mine = select(Batch.partition, Batch.id).where(Batch.tenant == tenant, Batch.saved_run_id == saved_run)
        with app.db.read() as session:
            batches = dict(session.execute(mine.order_by(Batch.partition)).all())
        for stray in known - batches.keys():
            instance.delete_dynamic_partition(name, stray)
        for partition in (each for each in batches if each not in known):
            if time.monotonic() > deadline:
                return
            instance.add_dynamic_partitions(name, [partition])
            _report_output(app, instance, batches[partition], partition)


def _report_output(app: App, instance: dg.DagsterInstance, batch_id: str, partition: str) -> None:
    """A batch that an earlier version reconciled should not look as if it never ran."""
    latest = (
        select(GeneratedOutput).where(GeneratedOutput.batch_id == batch_id).order_by(GeneratedOutput.created_at.desc())
    )
    with app.db.read() as session:
        output = session.scalars(latest).first()
    if output and output.status == "SUCCESS":
        link = dg.MetadataValue.url(app.settings.result_link(output.run_result_id))
        for asset in names.ASSETS:
            key = names.asset_key(output.tenant, output.saved_run_id, asset)
            metadata = {"result page": link, "output": dg.MetadataValue.text(output.id)}
            instance.report_runless_asset_event(dg.AssetMaterialization(key, partition=partition, metadata=metadata))
