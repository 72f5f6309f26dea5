"""Split a plan by `key_hash` until each part fits in memory, since Sail's joins cannot spill to disk.

A plan is a function that builds a DataFrame. Its inputs pass through `in_slice`, and each of its joins says
with `reserve` what it will hold. So no signature carries a slice or a size.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

Plan = Callable[[], DataFrame]


@dataclass
class _Slice:
    index: int = 0
    count: int = 1
    reserved: int = 0


_building: ContextVar[_Slice | None] = ContextVar("slice", default=None)


def in_slice(frame: DataFrame, by: str = "key_hash") -> DataFrame:
    """The rows of the slice that is being planned; all of them otherwise."""
    current = _building.get()
    if not current or current.count == 1:
        return frame
    return frame.where(F.pmod(F.col(by), F.lit(current.count)) == current.index)


def by_row(frame: DataFrame) -> DataFrame:
    """Like `in_slice`, for a plan that joins by row number."""
    return in_slice(frame, "row")


def reserve(size: int) -> None:
    """Say that the plan being built holds about this many bytes, over all its slices."""
    if current := _building.get():
        current.reserved += size


def sliced(plan: Plan, memory: int | None, finer: int = 1) -> Iterator[DataFrame]:
    """Frames that together are the plan's. `finer` multiplies their number, for when an estimate proved too low."""
    whole = _built(plan, measured := _Slice())
    count = max(-(-measured.reserved // memory), 1) * finer if memory else 1
    if count == 1:
        yield whole
    else:
        yield from (_built(plan, _Slice(index, count)) for index in range(count))


def _built(plan: Plan, current: _Slice) -> DataFrame:
    token = _building.set(current)
    try:
        return plan()
    finally:
        _building.reset(token)
