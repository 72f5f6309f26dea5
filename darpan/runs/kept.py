"""Record what each stage of a batch used and found, and refuse a stage that is absent, stale or incomplete."""

import hashlib
from typing import Any, TypeVar

import msgspec
from upath import UPath

from darpan.app import App
from darpan.errors import Refused
from darpan.sources.origins import originals_of
from darpan.store.runs import Batch
from darpan_spark.errors import MissingFiles
from darpan_spark.match.found import BaseDiffs
from darpan_spark.model import Comparison
from darpan_spark.prepare.found import NormalizedDatasets
from darpan_spark.readers.found import Original, StagedSources
from darpan_spark.rules.found import RuleDiffs
from darpan_spark.sides import Side

Found = TypeVar("Found", StagedSources, NormalizedDatasets, BaseDiffs, RuleDiffs)
_FORMAT = 2  # of a stage's record and files. A stage in another is made again, as if they were gone.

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
        "format": _FORMAT,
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
    record = batch.stages[asset]
    if record.get("format") != _FORMAT:
        raise MissingFiles(asset, "an earlier version of Darpan made it, without a record of its files")
    found = msgspec.convert(record["found"], kind, dec_hook=lambda _, path: app.storage / path)
    for table in found.tables:
        table.parts()
    return found


def kept_inputs(app: App, batch: Batch) -> dict[Side, Original]:
    """A batch's originals, if they are as they were kept. They are hashed again only if they were used before."""
    inputs = {}
    for side, original in originals_of(batch).items():
        path = app.storage / original.location
        whole = path.exists() and path.stat().st_size == original.size
        if whole and batch.stages:
            with path.open("rb") as file:
                whole = hashlib.file_digest(file, "sha256").hexdigest() == original.sha256  # type: ignore[call-overload]
        if not whole:
            raise Refused(
                f"the kept copy of {original.name} is gone or has changed. Restore {path}, or run the files again."
            )
        inputs[side] = Original(path, original.name)
    return inputs


def folders_in_use(batch: Batch) -> set[str]:
    return {record["found"]["folder"] for record in batch.stages.values()}


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
