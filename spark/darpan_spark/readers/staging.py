"""Parse both originals into Parquet of text columns."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from upath import UPath

from darpan_spark.model import Comparison
from darpan_spark.readers.found import Original, StagedSources
from darpan_spark.readers.records import stage_file
from darpan_spark.runtime.table import Table
from darpan_spark.sides import SIDES, Side


def stage_sources(
    comparison: Comparison,
    originals: Mapping[Side, Original],
    folder: UPath,
    memory: int,
    meanwhile: Callable[[], object] = lambda: None,
) -> StagedSources:
    """Parse both sides at once, and leave a table of text for each, with numbered rows and columns.

    The file `id;Total` / `A; 1,50` becomes the fields ("id", "Total") and the row (row=1, c0="A", c1="1,50").
    `meanwhile` runs on this thread, which would otherwise only wait.
    """
    stop = Event()
    with ThreadPoolExecutor(len(SIDES)) as pool:
        try:
            parsing = {
                side: pool.submit(
                    stage_file,
                    originals[side].path,
                    originals[side].name,
                    comparison.to_read(side),
                    folder / side,
                    stop,
                    memory,
                )
                for side in SIDES
            }
            meanwhile()
            sides = {side: each.result() for side, each in parsing.items()}
        finally:
            stop.set()
    return StagedSources(folder, sides, {side: Table.holding(sides[side].rows, folder / side) for side in SIDES})
