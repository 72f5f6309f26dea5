"""Build one saved run's assets: `TENANT/SAVED_RUN/STAGE`, with a partition for each batch."""

import inspect
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from darpan.automations.catalog import Entry
from darpan.runs.attempt import Attempt
from darpan.store.base import digest
from darpan_dagster.assets import bodies
from darpan_dagster.assets.metadata import schema
from darpan_dagster.assets.step import COMPARED, Body, run_step
from darpan_dagster.instance.names import ASSETS, asset_key, partitions_name
from darpan_spark.output.published import BASE_NAMES, DIFFERENCES, RULE_NAMES
from darpan_spark.pipeline import BASE, HISTORY, NORMALIZED, OUTPUTS, RULES, STAGED, STAGES
from darpan_spark.runtime.engine import Engine
from darpan_spark.sides import SIDES

_CHECKS: dict[str, dict[str, str]] = {
    NORMALIZED.name: {"no_dropped_keys": "No key is blank."},
    BASE.name: {"no_duplicate_keys": "Each key is held by one record a side.", "keys_overlap": "Some record matches."},
    OUTPUTS.name: {COMPARED: "The batch had records to compare."},
}
_COLUMNS: dict[str, Sequence[str]] = {BASE.name: BASE_NAMES, RULES.name: RULE_NAMES, OUTPUTS.name: DIFFERENCES.names}

warnings.filterwarnings("ignore", ".*partitions_def on an AssetCheckSpec", dg.PreviewWarning)


def stage_assets(entry: Entry, group: str | None = None) -> list[dg.AssetsDefinition]:
    batches = dg.DynamicPartitionsDefinition(name=partitions_name(entry.tenant, entry.id))
    upstream, assets = [source_key(entry, side) for side in SIDES], []
    for name in ASSETS:
        key, body = asset_key(entry.tenant, entry.id, name), getattr(bodies, name)
        spec = dg.AssetSpec(
            key,
            deps=upstream,
            description=inspect.getdoc(body),
            group_name=group,
            partitions_def=batches,
            code_version=_code_version(entry, name),
            kinds={"parquet" if name in (STAGED.name, OUTPUTS.name) else "pyspark"},
            metadata={"saved run": entry.title, "saved run version": entry.version, **_columns(name)},
        )
        checks = _CHECKS.get(name, {}).items()
        specs = [
            dg.AssetCheckSpec(check, asset=key, description=text, partitions_def=batches) for check, text in checks
        ]
        assets.append(_asset(f"{identifier(entry)}__{name}", spec, specs, body))
        upstream = [key]
    return assets


def source_key(entry: Entry, side: str) -> dg.AssetKey:
    return asset_key(entry.tenant, entry.id, f"{side}_source")


def identifier(entry: Entry) -> str:
    """Dagster's names take no - or dot, so a hash tells `a-b` from `a_b`."""
    return re.sub(r"\W", "_", f"{entry.tenant}__{entry.id}__{digest([entry.tenant, entry.id])[:6]}")


def _asset(name: str, spec: dg.AssetSpec, checks: list[dg.AssetCheckSpec], body: Body) -> dg.AssetsDefinition:
    @dg.multi_asset(name=name, specs=[spec], check_specs=checks)
    def step(
        context: dg.AssetExecutionContext, attempt: dg.ResourceParam[Attempt], engine: dg.ResourceParam[Engine]
    ) -> Iterator[Any]:
        yield from run_step(context, attempt, engine, body)

    return step


def _code_version(entry: Entry, name: str) -> str:
    """It changes with the settings that the stage depends on, so Dagster marks what an edit has made stale."""
    stage = OUTPUTS if name == HISTORY else next(each for each in STAGES if each.name == name)
    return digest([stage.settings(comparison) for comparison in entry.comparisons])[:12]


def _columns(name: str) -> dict[str, dg.TableSchema]:
    columns = [(column, str(DIFFERENCES.field(column).type)) for column in _COLUMNS.get(name, ())]
    return {"dagster/column_schema": schema(columns)} if columns else {}
