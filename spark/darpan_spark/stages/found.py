"""What each stage found. Each holds the one before it, and none needs an engine to be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from upath import UPath

from darpan_spark.errors import BadInput
from darpan_spark.model import SIDES, Comparison, Side
from darpan_spark.result import RuleSummary, SideSummary
from darpan_spark.staged import AmbiguousField, Staged, UnknownField
from darpan_spark.table import Table
from darpan_spark.values.sizes import Measured

# The kinds of key. The first three are positions in `BASE_TYPES`, which is the order of an output.
ONLY_IN: dict[Side, int] = {"left": 0, "right": 1}
DUPLICATE, MATCHED = 2, 3
BASE_TYPES = ("ONLY_IN_LEFT", "ONLY_IN_RIGHT", "DUPLICATE_KEY")

_READING = {
    "format",
    "records",
    "delimiter",
    "encoding",
    "header",
    "skip_rows",
    "sheet",
    "json_schema",
    "decimal",
}


@dataclass(frozen=True)
class Input:
    """A file to compare, and the name by which its owner knows it."""

    path: UPath
    name: str


@dataclass(frozen=True)
class StagedSources:
    folder: UPath
    sides: dict[Side, Staged]
    records: dict[Side, Table]

    @property
    def tables(self) -> list[Table]:
        """All that this stage and those before it left."""
        return list(self.records.values())

    @staticmethod
    def depends_on(comparison: Comparison) -> list[Any]:
        """The part of a comparison that this stage uses. While it is unchanged, the stage can be reused."""
        return [
            [source.model_dump(mode="json", include=_READING), [key.field for key in source.key]]
            for source in map(comparison.source, SIDES)
        ]

    def title(self, comparison: Comparison, side: Side) -> str:
        return f"{comparison.label(side)} ({self.sides[side].name})"

    @contextmanager
    def naming(self, comparison: Comparison, side: Side, setting: str) -> Iterator[None]:
        """Say which side and setting an unknown field belongs to."""
        try:
            yield
        except (UnknownField, AmbiguousField) as error:
            raise BadInput(self.title(comparison, side), f"{setting}: {error.marked}") from None


@dataclass(frozen=True)
class NormalizedSide:
    filtered: int = 0
    no_key: int = 0
    digits: dict[str, Measured] = field(default_factory=dict)  # of the numbers in `where` and `sum`


@dataclass(frozen=True)
class NormalizedDatasets:
    folder: UPath
    staged: StagedSources
    sides: dict[Side, NormalizedSide]
    dropped: dict[Side, Table]  # the records with a blank key

    @property
    def tables(self) -> list[Table]:
        return [*self.staged.tables, *self.dropped.values()]

    @staticmethod
    def depends_on(comparison: Comparison) -> list[Any]:
        return [
            source.model_dump(mode="json", exclude={"label", *(() if source.where else ("date_format", "timezone"))})
            for source in map(comparison.source, SIDES)
        ]

    def records(self, side: Side) -> int:
        """How many records have a compare ID."""
        return self.staged.sides[side].rows - self.sides[side].filtered - self.sides[side].no_key

    @property
    def empty(self) -> bool:
        return not any(map(self.records, SIDES))


@dataclass(frozen=True)
class Suspects:
    """The records whose keys a fingerprint of some column pairs could not settle."""

    records: Table | None  # none if most records are suspects: then all of them are looked at, and none is copied
    fingerprinted: tuple[tuple[str, str], ...]
    keys: int


@dataclass(frozen=True)
class BaseDiffs:
    folder: UPath
    normalized: NormalizedDatasets
    sides: dict[Side, SideSummary]
    matched: int
    keys: Table  # each suspect's compare ID, with its kind
    unmatched: Table  # the records that are differences
    suspects: Suspects | None = None
    hints: tuple[str, ...] = ()

    @property
    def tables(self) -> list[Table]:
        suspects = [self.suspects.records] if self.suspects and self.suspects.records else []
        return [*self.normalized.tables, self.keys, self.unmatched, *suspects]

    @property
    def differences(self) -> int:
        return sum(side.only_here + side.duplicates for side in self.sides.values())


@dataclass(frozen=True)
class RuleDiffs:
    folder: UPath
    base: BaseDiffs
    breaches: Table
    rules: tuple[RuleSummary, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def tables(self) -> list[Table]:
        return [*self.base.tables, self.breaches]

    @staticmethod
    def depends_on(comparison: Comparison) -> list[Any]:
        return [comparison.written()]

    @property
    def differences(self) -> int:
        return sum(rule.differences for rule in self.rules)
