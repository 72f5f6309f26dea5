"""The first records of a file, and what each field seems to hold."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property, partial
from typing import Any, Literal

from upath import UPath

from darpan_spark.model import Source
from darpan_spark.readers import read
from darpan_spark.readers.reading import Field, Reading
from darpan_spark.staged import split_path

Kind = Literal["text", "number", "date", "timestamp"]
_MOST_ROWS = 50_000
_MOST_CELLS = 1_000_000
_TYPED_BY = 500  # values

_PLAIN = r"[-+(]?[$€£¥₹]?-?(?:0|[1-9][0-9]*|[1-9][0-9]{0,2}(?:T[0-9]{3})+)(?:D[0-9]+)?\)?"
_NUMBERS = {
    ".": re.compile(_PLAIN.replace("T", ",").replace("D", r"\.")),
    ",": re.compile(_PLAIN.replace("T", r"\.").replace("D", ",")),
}
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_DAYS = ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: Sequence[str | None]
    decimal: str = "."
    date_format: str | None = None

    @cached_property
    def present(self) -> list[str]:
        return [value for value in self.values if value]

    @cached_property
    def uniqueness(self) -> float:
        return len(set(self.present)) / (len(self.values) or 1)

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).casefold()))

    @cached_property
    def kind(self) -> Kind:
        if self.all(lambda value: isinstance(self.meaning(value), Decimal)):
            return "number"
        if self.all(lambda value: isinstance(self.meaning(value), datetime)):
            return "timestamp" if all(":" in value for value in self.present[:_TYPED_BY]) else "date"
        return "text"

    def all(self, holds: Callable[[str], object]) -> bool:
        return bool(self.present) and all(map(holds, self.present[:_TYPED_BY]))

    def meaning(self, value: str) -> Decimal | datetime | str:
        """A value as a number, a day or folded text: roughly, since it only has to show that fields pair."""
        if _NUMBERS[self.decimal].fullmatch(value):
            digits = re.sub(f"[^0-9{self.decimal}]", "", value).replace(",", ".")
            return Decimal(f"-{digits}" if "-" in value or "(" in value else digits)
        if _ISO.match(value):
            return _day(value[:10], "%Y-%m-%d") or value
        return (self.date_format and _day(value, self.date_format)) or value.casefold()


@dataclass(frozen=True)
class Sample:
    name: str
    rows: int
    columns: list[Column]  # only those that a saved run can name
    settings: dict[str, Any]
    date_formats: list[str]  # that fit every value of some field


def sample(path: UPath, source: Source, side: str) -> Sample:
    reading = Reading(path, path.name, source.model_copy(update={"label": source.label or side}))
    rows, values = 0, dict[Field, list[str | None]]()
    with closing(read(reading)) as batches:
        for batch in batches:
            for field, column in batch.columns.items():
                held = values.setdefault(field, [])
                held += [None] * (rows - len(held)) + column.to_pylist()
            rows += batch.rows
            if rows >= _MOST_ROWS or rows * len(values) >= _MOST_CELLS:
                break
    names = [field.name for field in values]
    columns = [
        Column(field.name, held + [None] * (rows - len(held)))
        for field, held in values.items()
        if names.count(field.name) == 1 and _can_be_named(field.name, reading)
    ]
    if not columns:
        raise reading.refusal("it has no named fields to suggest a saved run from.")

    found = {"records": reading.records, "sheet": reading.sheet, "decimal": _decimal_comma(columns)}
    fitting = [{form for form in _DAYS if column.all(partial(_day, date_format=form))} for column in columns]
    date_formats = [form for form in _DAYS if any(fitting) and all(form in each for each in fitting if each)]
    found["date_format"] = date_formats[0] if len(date_formats) == 1 else None
    settings = {name: value for name, value in found.items() if value} | source.written()
    decimal, date_format = settings.get("decimal", "."), settings.get("date_format")
    columns = [replace(column, decimal=decimal, date_format=date_format) for column in columns]
    return Sample(path.name, rows, columns, settings, date_formats)


def _can_be_named(name: str, reading: Reading) -> bool:
    return 0 < len(name) <= 1000 and "\0" not in name and (reading.records is None or not split_path(name)[0])


def _decimal_comma(columns: list[Column]) -> str | None:
    """A comma, if some field reads as numbers only with that and none only with a point."""
    readings = {tuple(column.all(pattern.fullmatch) for pattern in _NUMBERS.values()) for column in columns}
    return "," if (False, True) in readings and (True, False) not in readings else None


def _day(value: str, date_format: str) -> datetime | None:
    for text in dict.fromkeys([value.partition(" ")[0], value]):
        with suppress(ValueError):
            return datetime.strptime(text, date_format)  # noqa: DTZ007
    return None
