"""Record what each stage of a batch used and found, and refuse a stage that is absent or stale."""

import hashlib
from typing import Any, TypeVar

import msgspec
from upath import UPath

from darpan_dagster.services.app import App, Refused
from darpan_dagster.store.runs import Batch
from darpan_spark.model import Comparison
from darpan_spark.stages.found import BaseDiffs, NormalizedDatasets, RuleDiffs, StagedSources

Found = TypeVar("Found", StagedSources, NormalizedDatasets, BaseDiffs, RuleDiffs)

# Each stage, with the part of a saved run that it depends on.
_USES = {
    "staged_sources": StagedSources.depends_on,
    "normalized_datasets": NormalizedDatasets.depends_on,
    "base_diffs": NormalizedDatasets.depends_on,
    "rule_diffs": RuleDiffs.depends_on,
}


class StaleUpstream(Refused):
    """A stage needs one before it that has not run, or that ran with other settings."""


def recorded(app: App, batch: Batch, asset: str, found: Found, comparison: Comparison) -> dict[str, Any]:
    """The batch's stages with this one replaced. Those after it were made from the old one, so they go."""

    def relative(folder: UPath) -> str:  # so that the storage can be moved or restored elsewhere
        return folder.path.removeprefix(f"{app.storage.path}/")

    earlier = list(_USES)[: list(_USES).index(asset)]
    record = {
        "used": digest(_USES[asset](comparison)),
        "found": msgspec.to_builtins(found, enc_hook=relative),
    }
    return {**{name: batch.stages[name] for name in earlier}, asset: record}


def load_stage(app: App, batch: Batch, asset: str, kind: type[Found], comparison: Comparison) -> Found:
    for name, uses in _USES.items():
        if name not in batch.stages:
            raise StaleUpstream(f"{name} is not materialized for this batch. Include it, and what follows it.")
        if batch.stages[name]["used"] != digest(uses(comparison)):
            raise StaleUpstream(f"{name} is stale: the saved run has changed. Include it, and what follows it.")
        if name == asset:
            break
    return msgspec.convert(batch.stages[asset]["found"], kind, dec_hook=lambda _, path: app.storage / path)


def folders_in_use(batch: Batch) -> set[str]:
    return {record["found"]["folder"] for record in batch.stages.values()}


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
