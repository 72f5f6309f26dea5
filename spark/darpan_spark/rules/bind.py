"""Tie each rule to the staged columns that it compares, and expand `compare: all`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from darpan_spark.errors import BadInput, DarpanError, InvalidDefinition, listed
from darpan_spark.expressions.tree import Node
from darpan_spark.model import Comparison, Rule
from darpan_spark.readers.fields import UnknownField, without_data
from darpan_spark.readers.found import StagedSources
from darpan_spark.sides import SIDES, Side
from darpan_spark.values.notation import Notation


@dataclass(frozen=True)
class BoundRule:
    rule: Rule
    columns: dict[Side, dict[str, str]]  # by the name that the rule uses; none on a side without records
    check: Node | None = None
    holds_if_identical: bool = False  # the same text on both sides always satisfies it
    notations: tuple[Notation, ...] = ()  # of a field rule's values, on the left and on the right
    in_file: dict[Side, dict[str, str]] = field(default_factory=lambda: {"left": {}, "right": {}})  # what they replace

    @property
    def is_numeric(self) -> bool:
        return self.rule.is_numeric

    def column(self, side: Side) -> str:
        """The one column of a field rule."""
        return next(iter(self.columns[side].values()))


def bind_rules(comparison: Comparison, staged: StagedSources) -> tuple[list[BoundRule], list[str]]:
    """The enabled rules in order, and warnings about what is not compared."""
    rules = [_bind(comparison, staged, rule) for rule in comparison.rules if rule.enabled]
    warnings: list[str] = []
    if not all(side.rows for side in staged.sides.values()):
        return rules, warnings
    if comparison.compare:
        shared, warnings = _shared_fields(comparison, staged)
        taken = {rule.name for rule in comparison.rules}
        for left, right in shared:
            name = left or "(unnamed)"
            while name in taken:
                name += " (field)"
            rules.append(_bind(comparison, staged, Rule.model_construct(id=name, left=left, right=right)))
    if not rules:
        alike = "matched records" if comparison.match else "records with the same key"
        warnings.append(
            f"Only presence was compared: no rule applies, so {alike} may still differ."
            + ("" if comparison.compare else " Add `rules` or `compare: all`.")
        )
    return rules, warnings


def by_notation(rules: Mapping[int, BoundRule]) -> list[dict[int, BoundRule]]:
    """Rules in groups whose values are written alike. Only derived numbers and times make more than one."""
    groups: dict[tuple[Notation, ...], dict[int, BoundRule]] = {}
    for position, bound in rules.items():
        groups.setdefault(bound.notations, {})[position] = bound
    return list(groups.values())


def fingerprint_pairs(rules: list[BoundRule]) -> list[tuple[str, str]]:
    return list(dict.fromkeys((r.column("left"), r.column("right")) for r in rules if r.holds_if_identical))


def likely_pairs(comparison: Comparison, staged: StagedSources) -> list[tuple[str, str]]:
    """The columns that the rules will compare. A faulty rule gives none, so that the base diffs are still made."""
    with suppress(DarpanError):
        if all(side.rows for side in staged.sides.values()):
            return fingerprint_pairs(bind_rules(comparison, staged)[0])
    return []


def _bind(comparison: Comparison, staged: StagedSources, rule: Rule) -> BoundRule:
    notations = {side: comparison.source(side).notation() for side in SIDES}
    bound = BoundRule(rule, {"left": {}, "right": {}}, rule.tree, notations=tuple(notations.values()))
    doubtful = False
    for side, name in rule.named:
        if (file := staged.sides[side]).rows:
            with staged.naming(comparison, side, f'rule "{rule.name}"'):
                bound.columns[side][name] = column = f"c{file.index(name)}"
            if derived := file.derived.get(column):
                notations[side] = comparison.source(side).notation(derived.kind)
                bound.in_file[side].update((name, each) for each in derived.replaces[:1])
                doubtful |= bool(derived.unreadable)
    if bound.check:
        return bound
    if rule.read_as == "auto" and any(_is_sum(comparison, staged, side, name) for side, name in rule.named):
        rule = rule.model_copy(update={"read_as": "number"})
    same_reading = rule.read_as == "text" or notations["left"] == notations["right"]
    identical = rule.op == "=" and same_reading and not doubtful
    return replace(bound, rule=rule, holds_if_identical=identical, notations=tuple(notations.values()))


def _is_sum(comparison: Comparison, staged: StagedSources, side: Side, name: str) -> bool:
    group = comparison.source(side).group
    return bool(group and _found(staged, side, name) & _found(staged, side, *group.sum))


def _found(staged: StagedSources, side: Side, *names: str) -> set[int]:
    found = set()
    for name in names if staged.sides[side].rows else ():
        with suppress(DarpanError):
            found.add(staged.sides[side].index(name))
    return found


def _shared_fields(comparison: Comparison, staged: StagedSources) -> tuple[list[tuple[str, str]], list[str]]:
    """The pairs of names that `compare: all` adds, and warnings about the fields without a partner."""
    fields = {side: staged.sides[side].fields for side in SIDES}
    keys = {side: _found(staged, side, *(key.field for key in comparison.source(side).key)) for side in SIDES}
    partners = dict(_partners(comparison, staged, keys))
    ignored, named = _ignored(comparison, staged), _named_by_rules(comparison, staged, partners)
    taken = {side: keys[side] | ignored[side] | named[side] for side in SIDES}
    shared = {
        left: right for left, right in partners.items() if left not in taken["left"] and right not in taken["right"]
    }
    paired = {"left": shared.keys(), "right": set(shared.values())}
    alone = {
        side: [
            name for index, name in enumerate(fields[side]) if index not in taken[side] and index not in paired[side]
        ]
        for side in SIDES
    }
    if all(alone.values()) and not partners and not any(rule.enabled for rule in comparison.rules):
        raise InvalidDefinition(
            "`compare: all` found no shared field besides the key. "
            + "; ".join(f"{staged.title(comparison, side)} has {listed(without_data(alone[side]))}" for side in SIDES)
            + ". Pair them in `rules`, with `left` and `right`."
        )
    warnings = [
        f"Not compared, because only {comparison.label(side)} has them: {listed(without_data(names))}."
        for side, names in alone.items()
        if names
    ]
    return [(fields["left"][left], fields["right"][right]) for left, right in shared.items()], warnings


def _partners(comparison: Comparison, staged: StagedSources, keys: dict[Side, set[int]]) -> Iterator[tuple[int, int]]:
    left, right = (staged.sides[side] for side in SIDES)
    ignored, exact = _ignored(comparison, staged), set(left.fields) & set(right.fields)
    for index, name in enumerate(left.fields):
        if index in keys["left"]:
            continue
        try:
            with staged.naming(comparison, "right", "compare: all"), suppress(UnknownField):
                partner = right.index(name)
                if partner not in keys["right"] and (name in exact or right.fields[partner] not in exact):
                    yield index, partner
        except BadInput:
            if index not in ignored["left"]:
                raise


def _named_by_rules(comparison: Comparison, staged: StagedSources, partners: dict[int, int]) -> dict[Side, set[int]]:
    """A disabled rule counts. A check takes over a shared field only if it reads both sides of it."""
    named: dict[Side, set[int]] = {"left": set(), "right": set()}
    for rule in comparison.rules:
        left, right = (_found(staged, side, *(name for on, name in rule.named if on == side)) for side in SIDES)
        if rule.check:
            halves = [(one, other) for one, other in partners.items() if (one in left) != (other in right)]
            left, right = left - {one for one, _ in halves}, right - {other for _, other in halves}
        named["left"] |= left
        named["right"] |= right
    return named


def _ignored(comparison: Comparison, staged: StagedSources) -> dict[Side, set[int]]:
    """A name also covers its repeats, and the fields nested under it. A replaced field is left out too."""
    ignored = {side: staged.sides[side].replaced for side in SIDES}
    for name in comparison.ignore:
        loose = name.strip().casefold() + "."
        hits = {
            side: _found(staged, side, name)
            or {i for i, field in enumerate(staged.sides[side].fields) if f"{field}.".casefold().startswith(loose)}
            for side in SIDES
        }
        if not any(hits.values()):
            known = listed(without_data(field for side in staged.sides.values() for field in side.fields))
            raise InvalidDefinition(f'ignore: neither side has a field "{name}". They have {known}.')
        for side in SIDES:
            ignored[side] |= hits[side]
    return ignored
