"""Wiring only. The assets are those of the saved runs in the store, and the UI reloads this when they change."""

import os
import re
from collections import Counter

import dagster as dg

from darpan.app import App
from darpan.automations import catalog
from darpan.errors import Refused
from darpan_dagster.assets.jobs import start_batch
from darpan_dagster.assets.reconciliation import identifier, stage_assets
from darpan_dagster.assets.sources import connection_specs, source_specs
from darpan_dagster.instance.home import folder_of
from darpan_dagster.resources import resources
from darpan_dagster.schedules import reaper
from darpan_dagster.sensors.automations import launching_sensors
from darpan_dagster.sensors.upkeep import upkeep_sensors


@dg.definitions
def defs() -> dg.Definitions:
    app = App.open()
    if os.environ.get("DAGSTER_HOME") != str(folder_of(app)):  # it would lack the batches, and its UI a guard
        raise Refused(
            "this is not Darpan's Dagster instance. Run `darpan up`, or `dagster dev` in a clone, without DAGSTER_HOME."
        )
    loaded, entries = catalog.fingerprint(app), catalog.entries(app)
    known = {(entry.tenant, entry.id) for entry in entries}
    assets: list[dg.AssetsDefinition | dg.AssetSpec] = [*connection_specs(entries)]
    for entry, group in zip(entries, _groups(entries), strict=True):
        assets += [*source_specs(entry, group), *stage_assets(entry, group)]
    return dg.Definitions(
        assets=assets,
        jobs=[start_batch, reaper.reap],
        sensors=[*launching_sensors(known), *upkeep_sensors(known)],
        schedules=[reaper.every_ten_minutes],
        resources=resources(app),
        executor=dg.in_process_executor,  # or each asset would start an engine of its own
        metadata={"catalog": loaded},
    )


def _groups(entries: list[catalog.Entry]) -> list[str]:
    """A group for each saved run, within one for its tenant."""
    plain = [re.sub(r"[^\w/]", "_", f"{entry.tenant}/{entry.id}") for entry in entries]
    shared = Counter(plain)
    return [name if shared[name] == 1 else identifier(entry) for name, entry in zip(plain, entries, strict=True)]
