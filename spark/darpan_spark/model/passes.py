"""Matching passes, as users write them."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator
from pydantic import model_validator as validator

from darpan_spark.errors import listed
from darpan_spark.expressions.tree import Node
from darpan_spark.model.documents import Document
from darpan_spark.model.names import Expression, Names, Text, allowed, as_settings, parsed_filter
from darpan_spark.model.rule import Test
from darpan_spark.sides import Side


class Condition(Test):
    """What must hold for two records to be candidates."""

    read_as: Literal["text", "number", "timestamp", "date"] = Field("text", alias="as")
    if_present: bool = False

    @property
    def plain(self) -> bool:
        """Whether it only asks for equal values, so that candidates can be found by it."""
        return not (self.check or self.if_present or (self.margin and self.margin.amount))


class PassSide(Document):
    """Which of a side's records take part in a pass, and whether in groups."""

    where: Expression | None = None
    group_by: Names = ()
    sum: Names = ()

    @field_validator("where")
    @classmethod
    def _allowed_filter(cls, where: str | None) -> str | None:
        return allowed(where, qualified=False)

    @property
    def filter(self) -> Node | None:
        return parsed_filter(self.where)

    @validator(mode="after")
    def _sums_groups(self) -> Self:
        if self.sum and not self.group_by:
            raise ValueError("`sum` needs `group_by`.")
        return self


class Pass(Document):
    """One way of matching the records that are still unmatched."""

    id: Text
    when: Annotated[
        tuple[Condition, ...],
        Field(max_length=32),
        BeforeValidator(as_settings, json_schema_input_type=list[Condition | str] | str),
    ]
    left: PassSide = PassSide()
    right: PassSide = PassSide()
    sets: bool = False
    suggest: bool = False

    @validator(mode="after")
    def _finds_candidates(self) -> Self:
        if not any(condition.plain for condition in self.when):
            raise ValueError(
                f'pass "{self.id}" needs a condition of plain equality, by which candidates are found: '
                "one without `tolerance`, `if_present` or `check`."
            )
        return self

    def side(self, side: Side) -> PassSide:
        return self.left if side == "left" else self.right

    @property
    def plural(self) -> bool:
        """Whether its matches can hold several records of a side."""
        return bool(self.sets or self.left.group_by or self.right.group_by)

    def fields(self, side: Side) -> list[str]:
        """Every field of a side that it names."""
        its = self.side(side)
        filtered = its.filter.find("field") if its.filter else ()
        tested = (name for condition in self.when for on, name in condition.named if on == side)
        return [*tested, *(field.value for field in filtered), *its.group_by, *its.sum]


def _distinct(passes: tuple[Pass, ...]) -> tuple[Pass, ...]:
    if repeated := [name for name, times in Counter(each.id for each in passes).items() if times > 1]:
        raise ValueError(f"more than one pass has the id {listed(repeated)}. Give each its own `id`.")
    return passes


Passes = Annotated[tuple[Pass, ...], Field(max_length=50), AfterValidator(_distinct)]
