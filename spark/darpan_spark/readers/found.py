"""What staging starts from, and what it leaves."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from upath import UPath

from darpan_spark.errors import BadInput
from darpan_spark.model import Comparison
from darpan_spark.readers.fields import AmbiguousField, StagedFile, UnknownField
from darpan_spark.runtime.table import Table
from darpan_spark.sides import Side


@dataclass(frozen=True)
class Original:
    """A file to compare, and the name by which its owner knows it."""

    path: UPath
    name: str


@dataclass(frozen=True)
class StagedSources:
    folder: UPath
    sides: dict[Side, StagedFile]
    records: dict[Side, Table]

    @property
    def tables(self) -> list[Table]:
        """All that this stage and those before it left."""
        return list(self.records.values())

    def title(self, comparison: Comparison, side: Side) -> str:
        return f"{comparison.label(side)} ({self.sides[side].name})"

    @contextmanager
    def naming(self, comparison: Comparison, side: Side, setting: str) -> Iterator[None]:
        """Say which side and setting an unknown field belongs to."""
        try:
            yield
        except (UnknownField, AmbiguousField) as error:
            raise BadInput(self.title(comparison, side), f"{setting}: {error.marked}") from None
