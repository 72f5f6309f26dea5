"""What `normalized_datasets` leaves. Reading it needs no engine."""

from dataclasses import dataclass, field

from upath import UPath

from darpan_spark.readers.found import StagedSources
from darpan_spark.runtime.table import Table
from darpan_spark.sides import SIDES, Side
from darpan_spark.values.sizes import Measured


@dataclass(frozen=True)
class NormalizedSide:
    filtered: int = 0
    no_key: int = 0
    digits: dict[str, Measured] = field(default_factory=dict)  # of the numbers in `where` and `sum`
    keyless: int = 0  # records without a key that go to the passes, and so are not dropped


@dataclass(frozen=True)
class NormalizedDatasets:
    folder: UPath
    staged: StagedSources
    sides: dict[Side, NormalizedSide]
    dropped: dict[Side, Table]  # the records with a blank key
    derived: StagedSources | None = None  # if a side has derived fields or a key with `as`

    @property
    def sources(self) -> StagedSources:
        """The fields and records that all later steps read."""
        return self.derived or self.staged

    @property
    def tables(self) -> list[Table]:
        return [*self.staged.tables, *self.dropped.values(), *(self.derived.tables if self.derived else ())]

    def records(self, side: Side) -> int:
        """How many records are compared."""
        return self.staged.sides[side].rows - self.sides[side].filtered - self.sides[side].no_key

    @property
    def empty(self) -> bool:
        return not any(map(self.records, SIDES))
