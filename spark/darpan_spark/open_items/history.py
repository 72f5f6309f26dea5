"""Read a history: every difference that stands after one batch, and those that the batch resolved."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

from upath import UPath

from darpan_spark.result import DifferenceType, FileSummary
from darpan_spark.runtime.files import read_json
from darpan_spark.runtime.table import Table
from darpan_spark.sides import Side

State = Literal["new", "open", "resolved", "settled"]
STATES: tuple[State, ...] = get_args(State)


def known_as(difference: Mapping[str, Any]) -> str:
    """What, with its type and rule, makes a difference the same one from batch to batch.

    Only under a duplicated key can the two sides' record IDs be mistaken for each other.
    """
    identity: str = difference.get("identity") or difference["compare_id"]
    sided = difference["type"] == "DUPLICATE_KEY" and identity != difference["compare_id"]
    return f"{identity}\0{difference['side']}" if sided else identity


@dataclass(frozen=True)
class Section:
    state: State
    type: DifferenceType
    rule: str | None
    count: int


@dataclass(frozen=True)
class Contents:
    sections: tuple[Section, ...]
    files: dict[Side, FileSummary]  # with every field seen so far


@dataclass(frozen=True)
class History:
    """The columns of an output, with `state` and `since`, the day of the batch that first had the difference."""

    folder: UPath

    @property
    def entries_folder(self) -> UPath:
        return self.folder / "entries"

    @property
    def contents_file(self) -> UPath:
        return self.folder / "contents.json"

    @cached_property
    def contents(self) -> Contents:
        return read_json(self.contents_file, Contents)

    @cached_property
    def entries(self) -> Table:
        return Table.holding(sum(section.count for section in self.contents.sections), self.entries_folder)

    @cached_property
    def parts(self) -> list[UPath]:
        return self.entries.parts()

    def span(self, state: State, kind: DifferenceType | None = None, rule: str | None = None) -> range:
        """The positions of the entries in one state, which are ordered by type and then by rule."""
        start, spans = 0, []
        for section in self.contents.sections:
            if section.state == state and kind in (None, section.type) and rule in (None, section.rule):
                spans.append(range(start, start + section.count))
            start += section.count
        return range(spans[0].start, spans[-1].stop) if spans else range(0)
