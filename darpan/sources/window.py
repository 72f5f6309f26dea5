"""The days that a query's `:start` and `:end` enclose."""

from dataclasses import dataclass
from datetime import date, datetime, time

from darpan_spark.values.zones import zone


@dataclass(frozen=True)
class Window:
    start: date
    end: date  # the first day after it
    timezone: str  # also that of the columns that have none

    @property
    def days(self) -> dict[str, date]:
        return {":start": self.start, ":end": self.end}

    def midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), zone(self.timezone))
