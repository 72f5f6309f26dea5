"""Dates whose months are named in a language other than English, which the engine does not read."""

import re

from darpan_spark.suggest.column import Column
from darpan_spark.suggest.sample import Samples, unused_name
from darpan_spark.suggest.sql import literal
from darpan_spark.values.date_formats import MONTHS

# How they start in English, French, German, Spanish, Italian, Portuguese, Dutch and the Nordic languages.
_STARTS = (
    *("jan ene gen", "feb fév fev", "mar mär mrz maa mrt", "apr avr abr", "may mai mag mei maj", "jun juin giu"),
    *("jul juil lug", "aug aoû aou ago", "sep set", "oct okt ott out", "nov", "dec déc dez dic des"),
)
MONTH_NUMBERS = {start: f"{month:02}" for month, starts in enumerate(_STARTS, 1) for start in starts.split()}
_MONTH = "^[0-9]+[^a-z]*(?:de )?(jui[nl]|[a-zäéû]{3})"
_DATE = re.compile(r"([0-9]{1,2})[-./ ]*(?:de )?(jui[nl]|[a-zäéû]{3})[^0-9]*(?:20)?([0-9]{2})")


def with_month_numbers(column: Column, both: Samples) -> Column | None:
    """A derived field of ISO days, for one such as `3 déc. 2026`. It needs `MONTH_NUMBERS` as the lookup `months`."""
    if sum(bool(_DATE.fullmatch(value.lower())) for value in column.distinct[:9]) * 2 <= len(column.distinct[:9]):
        return None
    found = {value: each for value in column.distinct if (each := _DATE.fullmatch(value.lower()))}
    if {each[2] for each in found.values()} <= {month[:3] for month in MONTHS} and not any("." in v for v in found):
        return None
    days = {value: f"20{each[3]}-{MONTH_NUMBERS.get(each[2])}-{each[1]}" for value, each in found.items()}
    month = f"lookup('months', extract(lower({column.sql}), {literal(_MONTH)}))"
    year, day = (f"extract({column.sql}, '{pattern}')" for pattern in ("[0-9]{2}$", "^[0-9]+"))
    expression = f"concat('20', {year}, '-', {month}, '-', {day})"
    values = [days.get(value or "") for value in column.values]
    return Column(unused_name(f"{column.name} as ISO", both), values, expression=expression, origin=column)
