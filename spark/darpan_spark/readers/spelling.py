"""How typed values are spelt as text, in every format that has types."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from darpan_spark.readers.reading import Reading


def with_decimal_mark(numbers: pa.Array, reading: Reading) -> pa.Array:
    """Spell typed numbers as the side spells the others, or 1.234 would be read as a thousand and more."""
    return pc.replace_substring(numbers, ".", ",") if reading.source.decimal == "," else numbers


def duration_text(seconds: Decimal) -> str:
    """
    >>> duration_text(Decimal("-90061.50"))
    '-25:01:01.5'
    """
    minutes, rest = divmod(abs(seconds), 60)
    fraction = f"{rest % 1:f}".removeprefix("0").rstrip("0").rstrip(".")
    return f"{'-' if seconds < 0 else ''}{int(minutes // 60):02}:{int(minutes % 60):02}:{int(rest):02}{fraction}"
