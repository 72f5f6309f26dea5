"""Exact arithmetic. Every result has a type with room for all its digits, so neither engine rounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from pyspark.sql import Column
from pyspark.sql import functions as F

from darpan_spark.values.sizes import Digits

DIVISION_PLACES = 12


@dataclass(frozen=True)
class Exact:
    column: Column
    digits: Digits

    @classmethod
    def sized(cls, column: Column, whole: int, places: int, spare: int = 0) -> "Exact":
        digits = Digits(whole, places).with_room(spare)
        return cls(column.cast(f"decimal({digits.precision},{places})"), digits)

    @classmethod
    def literal(cls, value: Decimal) -> "Exact":
        whole, _, fraction = f"{value.copy_abs():f}".partition(".")
        return cls.sized(F.lit(f"{value:f}"), len(whole), len(fraction))

    def __neg__(self) -> "Exact":
        return Exact(-self.column, self.digits)

    def __abs__(self) -> "Exact":
        return Exact(F.abs(self.column), self.digits)

    def __add__(self, other: "Exact") -> "Exact":
        one, two = aligned([self, other])
        return Exact.sized(one.column + two.column, one.digits.whole + 1, one.digits.places)

    def __sub__(self, other: "Exact") -> "Exact":
        return self + -other

    def __mul__(self, other: "Exact") -> "Exact":
        one, two = self.digits, other.digits
        # Apache Spark reserves one digit more than a product can have, and gives up places for it.
        return Exact.sized(self.column * other.column, one.whole + two.whole, one.places + two.places, spare=1)

    def __mod__(self, other: "Exact") -> "Exact":
        one, two = aligned([self, other])
        return Exact.sized(one.column % _nonzero(two.column), one.digits.whole, one.digits.places)

    def __truediv__(self, other: "Exact") -> "Exact":
        """Keeps 12 places, rounding half away from zero. Division by zero is null."""
        # The engines end an inexact quotient differently, so the remainder past one more place goes first.
        shift = other.digits.places
        dividend, divisor = self._times_ten(shift), other._times_ten(shift)
        cut = dividend - dividend % (divisor * Exact.literal(Decimal(1).scaleb(-DIVISION_PLACES - 1)))
        cut = Exact.sized(cut.column, dividend.digits.whole, cut.digits.places, spare=4)  # Sail adds 4 places
        quotient = F.round(cut.column / _nonzero(divisor.column), DIVISION_PLACES)
        return Exact.sized(quotient, dividend.digits.whole + 1, DIVISION_PLACES)

    def rounded(self, places: int) -> "Exact":
        places = min(places, self.digits.places)
        return Exact.sized(F.round(self.column, places), self.digits.whole + 1, places)

    def _times_ten(self, power: int) -> "Exact":
        if not power:
            return self
        product = self * Exact.literal(Decimal(10**power))
        return Exact.sized(product.column, self.digits.whole + power, max(self.digits.places - power, 0))


def aligned(values: Sequence[Exact]) -> list[Exact]:
    """The values in one type that holds them all."""
    common = Digits(max(v.digits.whole for v in values), max(v.digits.places for v in values))
    return [v if v.digits == common else Exact.sized(v.column, common.whole, common.places) for v in values]


def within(one: Exact, other: Exact, amount: Decimal, *, percent: bool) -> Column:
    """Whether two numbers are at most `amount` apart, or that percentage of the larger magnitude."""
    gap, limit = abs(one - other), Exact.literal(amount)
    if percent:
        first, second = aligned([abs(one), abs(other)])
        gap, limit = (
            gap * Exact.literal(Decimal(100)),
            limit * Exact(F.greatest(first.column, second.column), first.digits),
        )
    gap, limit = aligned([gap, limit])
    return gap.column <= limit.column


def _nonzero(value: Column) -> Column:
    return F.when(value != 0, value)
