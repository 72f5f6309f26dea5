"""The two sides of a comparison, and how the fields of a key are joined."""

from typing import Literal

Side = Literal["left", "right"]
SIDES: tuple[Side, Side] = ("left", "right")
UNIT_SEPARATOR = "\x1f"
