"""Stage 1: parse both inputs into Parquet of text columns."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from upath import UPath

from darpan_spark import readers
from darpan_spark.model import SIDES, Comparison, Side
from darpan_spark.stages.found import Input, StagedSources
from darpan_spark.table import Table


def stage_sources(
    comparison: Comparison,
    inputs: Mapping[Side, Input],
    folder: UPath,
    meanwhile: Callable[[], object] = lambda: None,
) -> StagedSources:
    """Parse both sides at once. `meanwhile` runs on this thread, which would otherwise only wait."""
    stop = Event()
    with ThreadPoolExecutor(len(SIDES)) as pool:
        try:
            parsing = {
                side: pool.submit(
                    readers.stage,
                    inputs[side].path,
                    inputs[side].name,
                    comparison.source(side),
                    folder / side,
                    stop,
                )
                for side in SIDES
            }
            meanwhile()
            sides = {side: each.result() for side, each in parsing.items()}
        finally:
            stop.set()
    return StagedSources(folder, sides, {side: Table.holding(sides[side].rows, folder / side) for side in SIDES})
