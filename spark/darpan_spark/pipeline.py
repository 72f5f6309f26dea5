"""The five stages in a row, for a comparison that keeps no state."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from upath import UPath

from darpan_spark.model import Comparison, Side
from darpan_spark.output import Output
from darpan_spark.session import EngineSettings, spark_config
from darpan_spark.stages.found import Input
from darpan_spark.stages.publish import publish
from darpan_spark.stages.stage import stage_sources

if TYPE_CHECKING:
    from darpan_spark.engine import Engine

STAGES = ("staged_sources", "normalized_datasets", "base_diffs", "rule_diffs", "generated_outputs")


def reconcile(
    comparison: Comparison,
    inputs: Mapping[Side, Input],
    folder: UPath,
    open_engine: Callable[[], "Engine"],
    starting: Callable[[str], None] = lambda stage: None,
) -> Output:
    """Compare two files, working in `folder`. `starting` hears the name of each stage."""
    starting("staged_sources")
    # PySpark is slow to import, so that happens while the files are parsed.
    staged = stage_sources(
        comparison, inputs, folder / "staged", lambda: import_module("darpan_spark.stages.rule_diff")
    )
    from darpan_spark.stages.base_diff import find_base_diffs
    from darpan_spark.stages.normalize import normalize
    from darpan_spark.stages.rule_diff import find_rule_diffs

    engine = open_engine()
    starting("normalized_datasets")
    normalized = normalize(engine, comparison, staged, folder / "normalized")
    starting("base_diffs")
    base = find_base_diffs(engine, comparison, normalized, folder / "base")
    starting("rule_diffs")
    rules = find_rule_diffs(engine, comparison, base, folder / "rules")
    starting("generated_outputs")
    return publish(comparison, rules, folder / "output")


def local_engine(settings: EngineSettings, scratch: Path) -> "Engine":
    """An engine with a session of its own, for use outside Dagster."""
    from pyspark.sql import SparkSession

    from darpan_spark.engine import Engine

    return Engine(settings, lambda each: SparkSession.builder.config(map={**spark_config(each, scratch)}).getOrCreate())
