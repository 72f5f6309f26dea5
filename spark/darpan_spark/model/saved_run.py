"""Saved runs as users write them, and the comparison that each one comes down to."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field
from pydantic import model_validator as validator

from darpan_spark.errors import InvalidDefinition, listed
from darpan_spark.model.documents import Document
from darpan_spark.model.feeds import JUDGING, NESTED
from darpan_spark.model.names import Slug, Text
from darpan_spark.model.rule import Rules, RuleSet
from darpan_spark.model.source import Key, Source
from darpan_spark.sides import SIDES, Side


class Comparison(Document):
    """What the engine runs: a compare scope of two complete sources, and its rules."""

    left: Annotated[Source, NESTED]
    right: Annotated[Source, NESTED]
    rules: Annotated[Rules, JUDGING] = ()
    compare: Annotated[Literal["all"] | None, JUDGING] = None
    ignore: Annotated[tuple[Text, ...], JUDGING] = ()

    def source(self, side: Side) -> Source:
        return self.left if side == "left" else self.right

    def label(self, side: Side) -> str:
        return self.source(side).label or side


class SavedRun(Document):
    """A comparison to repeat: two sources (`left` and `right`), or a mapping of `members`."""

    kind: Literal["saved_run"] = "saved_run"
    id: Slug
    name: Text | None = None
    key: Key = ()
    left: Source | None = None
    right: Source | None = None
    members: Annotated[dict[Text, Source], Field(min_length=2, max_length=50)] | None = None
    rules: Rules = ()
    rule_set: Slug | None = None
    compare: Literal["all"] | None = None
    ignore: tuple[Text, ...] = ()
    batches: Literal["snapshot", "incremental"] = "snapshot"
    late_arrival_days: Annotated[int, Field(ge=0, le=3660)] | None = None

    @validator(mode="after")
    def _complete(self) -> Self:
        if self.members and (self.left or self.right):
            raise ValueError("give `members`, or `left` and `right`, but not both.")
        if self.rules and self.rule_set:
            raise ValueError("give `rules` or `rule_set`, but not both.")
        if self.late_arrival_days is not None and self.batches != "incremental":
            raise ValueError("`late_arrival_days` needs `batches: incremental`.")
        sizes = {name: len(source.key) for name, source in self._sources().items()}
        if keyless := [name for name, size in sizes.items() if not size]:
            raise ValueError(f"no `key` for {listed(keyless)}. Give one at the top or on each side.")
        if len(set(sizes.values())) > 1:
            counts = ", ".join(f"{name} has {size}" for name, size in sizes.items())
            raise ValueError(f"every side needs the same number of key fields: {counts}.")
        return self

    @property
    def title(self) -> str:
        return self.name or self.id

    def _sources(self) -> dict[str, Source]:
        sources = self.members or {"left": self.left or Source(), "right": self.right or Source()}
        return {
            name: source.model_copy(update={"key": source.key or self.key, "label": source.label or name})
            for name, source in sources.items()
        }

    def pick(self, members: Sequence[str] = ()) -> tuple[str, ...]:
        """The two members that a run compares; none unless this is a mapping."""
        if not self.members:
            if members:
                raise InvalidDefinition(f'"{self.id}" is not a mapping, so it has no members to pick.')
            return ()
        picked = tuple(members or self.members)
        if len(set(picked)) != 2 or len(picked) != 2 or not set(picked) <= self.members.keys():
            given = f", not {listed(members)}" if members else ""
            raise InvalidDefinition(
                f'"{self.id}" is a mapping. Pick two of its members, {listed(self.members)}{given}.'
            )
        return picked

    def comparison(self, members: Sequence[str] = (), rule_set: RuleSet | None = None) -> Comparison:
        """Resolve the top-level key, the picked members and the shared rule set."""
        if self.rule_set and not rule_set:
            raise InvalidDefinition(f'"{self.id}" uses the rule set "{self.rule_set}", which was not found.')
        left, right = (self._sources()[name] for name in self.pick(members) or SIDES)
        rules = rule_set.rules if rule_set else self.rules
        comparison = Comparison(left=left, right=right, rules=rules, compare=self.compare, ignore=self.ignore)
        _refuse_numbers_of_lists(comparison)
        return comparison


def _refuse_numbers_of_lists(comparison: Comparison) -> None:
    for side in SIDES:
        source = comparison.source(side)
        if not source.group:
            continue
        single = [*source.group.sum, *(key.field for key in source.key)]
        for rule in comparison.rules:
            field = rule.field or getattr(rule, side)
            if rule.enabled and rule.read_as == "number" and not any(_same_field(field, f) for f in single):
                raise InvalidDefinition(
                    f'rule "{rule.name}" reads "{field}" as a number, but `group` on {source.label} '
                    "makes it a list of values. Add it to `sum`."
                )


def _same_field(first: str, second: str) -> bool:
    one, other = (name.rpartition("[*].")[2].removeprefix("$.").strip().casefold() for name in (first, second))
    return one == other
