"""Look up a zone's offset from UTC in a table that is part of the query."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from darpan_spark.values.zones import CYCLE, changes

_DAY = 86_400
_SLOT = 2 * _DAY  # an entry is the second of a change times this, plus its offset made positive
_BEFORE_ALL = -(10**12)
_PAGE = 32  # entries that a row searches


def within_table(seconds: Column, timezone: str) -> Column:
    """A time with the same offset, in the years that the table holds."""
    start = changes(timezone).cycle_start
    return F.least(seconds, F.pmod(seconds - start, F.lit(CYCLE)) + start)


def offset_at_instant(seconds: Column, timezone: str) -> Column:
    known = changes(timezone)
    return _look_up(seconds, known.instants, known.offsets)


def offset_on_clock(seconds: Column, timezone: str) -> Column:
    """A local time that occurs twice, or never, has the offset from before the change."""
    known = changes(timezone)
    starts = [instant + max(both) for instant, both in zip(known.instants, pairwise(known.offsets), strict=True)]
    return _look_up(seconds, starts, known.offsets)


def _look_up(seconds: Column, starts: Sequence[int], offsets: Sequence[int]) -> Column:
    """Sail copies a literal array for each row, so a row first picks a short page of the table."""
    starts = [_BEFORE_ALL, *starts]
    entries = [start * _SLOT + offset + _DAY for start, offset in zip(starts, offsets, strict=True)]
    page: Any = F
    for first in reversed(range(0, len(entries), _PAGE)):
        text = F.lit(",".join(map(str, entries[first : first + _PAGE])))
        page = page.when(seconds >= starts[first], F.split(text, ",").cast("array<long>"))
    latest = F.array_max(F.filter(page, lambda entry: entry < (seconds + 1) * _SLOT))
    return F.pmod(latest, F.lit(_SLOT)) - _DAY
