"""Find which rules each pair breaks.

Pairs are first turned into candidates, one row for each rule that needs a look. One expression
then judges them all, so the plan grows by a few nodes a rule, however its values must be read.
"""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from darpan_spark.engine import keep
from darpan_spark.errors import RuleFailed
from darpan_spark.model import SIDES, Comparison, Rule, Side
from darpan_spark.rules.bind import BoundRule
from darpan_spark.sql.translate import translate
from darpan_spark.sql.tree import Node
from darpan_spark.values import numbers, times
from darpan_spark.values.date_formats import ISO_DAY, ISO_INSTANT
from darpan_spark.values.decimals import Digits, TooManyDigits
from darpan_spark.values.normalizers import NORMALIZERS
from darpan_spark.values.steps import Steps, blank_as_null, joined, order, part

BROKEN = {
    "rule": "int",
    "compare_id": "string",
    "left_value": "string",
    "right_value": "string",
    "left_row": "long",
    "right_row": "long",
}
_UNORDERED = 2  # different, but neither is the greater: two currencies, or a blank and a value
_HOLDS = {"=": (0,), "!=": (-1, 1, _UNORDERED), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}


def broken_rules(
    pairs: DataFrame, rules: Mapping[int, BoundRule], comparison: Comparison, digits: Mapping[str, Digits]
) -> DataFrame:
    """A row of `BROKEN` for each breach. `pairs` has the columns `left_c0`, `right_row` and so on."""
    candidates = _candidates(pairs, rules, comparison, digits)
    fields = {position: bound.rule for position, bound in rules.items() if not bound.check}
    return (_Judge(fields, comparison).breaches(candidates) if fields else candidates).select(*BROKEN)


def _candidates(
    pairs: DataFrame, rules: Mapping[int, BoundRule], comparison: Comparison, digits: Mapping[str, Digits]
) -> DataFrame:
    # Packing only the values that need a look is far faster than exploding an array of all of them.
    # The separators are random, so no value holds them.
    between_rules, between_values = (f"<{secrets.token_hex(8)}>" for _ in range(2))
    packed = [
        F.when(
            _needs_a_look(bound, comparison, digits),
            joined(f"{position}{between_values}", _shown(bound, "left"), between_values, _shown(bound, "right")),
        )
        for position, bound in rules.items()
    ]
    item = F.col("item")
    rows = ("compare_id", "left_row", "right_row")
    return (
        pairs.select(*rows, F.concat_ws(between_rules, *packed).alias("items"))
        .select(*rows, F.explode(F.split(blank_as_null(F.col("items")), between_rules)).alias("item"))
        .select(
            *rows,
            part(item, between_values, 1).cast("int").alias("rule"),
            blank_as_null(part(item, between_values, 2)).alias("left_value"),
            blank_as_null(part(item, between_values, 3)).alias("right_value"),
        )
    )


def _needs_a_look(bound: BoundRule, comparison: Comparison, digits: Mapping[str, Digits]) -> Column:
    if bound.check:

        def field(node: Node) -> Column:
            side = node.side or "left"
            return F.col(f"{side}_{bound.columns[side][node.value]}")

        try:
            return ~F.coalesce(translate(bound.check, field, digits), F.lit(False))
        except TooManyDigits as error:
            raise RuleFailed(f'rule "{bound.rule.name}" cannot be evaluated: {error}') from None
    left, right = (_shown(bound, side) for side in SIDES)
    if bound.rule.op != "=":
        return F.lit(True)
    differs = ~left.eqNullSafe(right)
    if bound.settled_by_text:
        return differs
    if bound.rule.read_as != "auto":
        return differs | left.isNotNull()
    # Under `auto`, only a number with a mark or an instant can mean two things.
    return differs | left.rlike(rf"\A[^A-Za-z]*[.,][^A-Za-z]*\z|{ISO_INSTANT}")


def _shown(bound: BoundRule, side: Side) -> Column:
    """The value that a rule reads on one side, or `a=1, b=2` for a check that reads several."""
    values = {name: F.col(f"{side}_{column}") for name, column in bound.columns[side].items()}
    if len(values) == 1:
        return next(iter(values.values()))
    return F.concat_ws(", ", *(joined(f"{name}=", value) for name, value in values.items())) if values else F.lit("")


@dataclass(frozen=True)
class _Judge:
    rules: Mapping[int, Rule]
    comparison: Comparison

    def breaches(self, candidates: DataFrame) -> DataFrame:
        """Keep the candidates that break their rule. A check's candidates already do."""
        texts = [self._normalized(F.col(f"{side}_value")).alias(side) for side in SIDES]
        left, right = F.col("left"), F.col("right")
        reading, comparing = Steps(), Steps()
        by_kind = F.when(self._reads("text"), order(left, right))
        if self._any("auto", "number"):
            by_kind = by_kind.when(*self._numbers(reading, comparing))
        if self._any("auto", "timestamp", "date"):
            by_kind = by_kind.when(*self._times(reading))
        by_kind = by_kind.when(self._reads("auto"), order(left, right))
        same_reading = self.comparison.left.reads_values_like(self.comparison.right)
        identical = left.isNull() & right.isNull() | (left.eqNullSafe(right) if same_reading else F.lit(False))
        outcome = (
            F.when(self._with("op", "=") & identical, 0)
            .when(left.isNull() != right.isNull(), _UNORDERED)
            .otherwise(by_kind)
        )
        holds = F.lit(False)
        for op in {rule.op for rule in self.rules.values()}:
            holds |= self._with("op", op) & F.col("outcome").isin(*_HOLDS[op])
        judged = comparing.added_to(reading.added_to(candidates.select("*", *texts))).withColumn("outcome", outcome)
        return keep(judged, ~F.coalesce(holds, F.lit(False)))

    def _numbers(self, reading: Steps, comparing: Steps) -> tuple[Column, Column]:
        """When a candidate is compared as numbers, and how that comes out."""
        plain = F.lit(True)
        for side in SIDES:
            plain &= numbers.is_plain(F.col(side), self.comparison.source(side).decimal)
        plain &= ~(F.col("left").rlike("[eE]") & F.col("right").rlike("[eE]"))
        if self.comparison.left.decimal != self.comparison.right.decimal:
            plain |= F.col("left") == F.col("right")  # 1.234 is no match for a 1.234 that means 1234
        wanted = self._reads("number") | (self._reads("auto") & plain)
        one, other = (
            numbers.read_number(reading, F.when(wanted, F.col(side)), self.comparison.source(side).decimal)
            for side in SIDES
        )
        (strict,) = comparing.chain()(numbers.number_order(one, other))
        outcome = F.when(one.currency != other.currency, _UNORDERED).when(strict == 0, 0)
        if (amount := self._margin("absolute", lambda value: f"{value:f}")) is not None:
            outcome = outcome.when(
                amount.isNotNull(), _zero_if(numbers.within_amount(comparing, one, other, amount), strict)
            )
        if (share := self._margin("percent", lambda value: int(value * 10**6))) is not None:
            outcome = outcome.when(
                share.isNotNull(), _zero_if(numbers.within_share(comparing, one, other, share), strict)
            )
        return one.readable & other.readable, outcome.otherwise(strict)

    def _times(self, reading: Steps) -> tuple[Column, Column]:
        days, instants = (F.col("left").rlike(kind) & F.col("right").rlike(kind) for kind in (ISO_DAY, ISO_INSTANT))
        auto = self._reads("auto")
        wanted = self._reads("timestamp", "date") | (auto & (days | instants))
        by_day = self._reads("date") | (auto & days)
        moments = []
        for side in SIDES:
            source = self.comparison.source(side)
            time = times.read_time(reading, F.when(wanted, F.col(side)), source.date_format, source.timezone)
            moments.append(F.when(by_day, time.day).otherwise(time.instant))
        one, other = moments
        outcome = order(one, other)
        if (seconds := self._margin("seconds", lambda value: f"{min(value, 10**12):.18f}")) is not None:
            outcome = F.when(F.abs(one - other) <= seconds.cast(times.SECONDS), 0).otherwise(outcome)
        return one.isNotNull() & other.isNotNull(), outcome

    def _normalized(self, text: Column) -> Column:
        case: Any = F
        for name in {rule.normalizer for rule in self.rules.values() if rule.normalizer}:
            case = case.when(self._with("normalizer", name), NORMALIZERS[name](text))
        return text if case is F else case.otherwise(text)

    def _margin(self, unit: str, spelt: Callable[[Any], str | int]) -> Column | None:
        """Each candidate's tolerance of one unit, if any rule has such."""
        positions: dict[str | int, list[int]] = {}
        for position, rule in self.rules.items():
            if rule.margin and rule.margin.unit == unit:
                positions.setdefault(spelt(rule.margin.amount), []).append(position)
        case: Any = F
        for amount, among in positions.items():
            case = case.when(F.col("rule").isin(among), amount)
        return case if positions else None

    def _any(self, *kinds: str) -> bool:
        return any(rule.read_as in kinds for rule in self.rules.values())

    def _reads(self, *kinds: str) -> Column:
        return self._with("read_as", *kinds)

    def _with(self, setting: str, *values: str) -> Column:
        """Whether a candidate's rule has one of some values for a setting."""
        positions = [position for position, rule in self.rules.items() if getattr(rule, setting) in values]
        if positions and positions == list(range(positions[0], positions[-1] + 1)):
            return F.col("rule").between(positions[0], positions[-1])
        return F.col("rule").isin(positions) if positions else F.lit(False)


def _zero_if(within: Column, strict: Column) -> Column:
    """Values within tolerance count as equal. If that cannot be decided, the rule is broken."""
    return strict * (~within).cast("int")
