"""How many digits numbers have, and how many exact arithmetic can hold."""

from dataclasses import dataclass
from typing import Self

MAX_DIGITS = 38


class TooManyDigits(ArithmeticError):
    def __init__(self, digits: int) -> None:
        super().__init__(f"exact arithmetic on these values needs {digits} digits, and the limit is {MAX_DIGITS}.")


@dataclass(frozen=True)
class Digits:
    """The most digits that a value has before and after the point."""

    whole: int
    places: int

    @property
    def precision(self) -> int:
        return max(self.whole + self.places, 1)

    def with_room(self, spare: int = 0) -> Self:
        if self.precision + spare > MAX_DIGITS:
            raise TooManyDigits(self.precision + spare)
        return self


@dataclass(frozen=True)
class Measured(Digits):
    short: bool  # every number in the column can be read as `millionths`
