"""Lengths of time, as users write them."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
Duration = Annotated[str, Field(pattern=r"^[0-9]{1,5}[smhd]$", examples=["6h"])]


def duration(text: str) -> timedelta:
    return timedelta(**{_UNITS[text[-1]]: int(text[:-1])})
