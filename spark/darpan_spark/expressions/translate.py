"""Turn a checked expression into a Column that means the same on both engines."""

import hashlib
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from darpan_spark.expressions.tree import Node
from darpan_spark.values import times
from darpan_spark.values.amounts import read_amount
from darpan_spark.values.date_formats import escaped
from darpan_spark.values.decimals import Exact, aligned
from darpan_spark.values.notation import Notation
from darpan_spark.values.sizes import MAX_DIGITS, Digits, Measured
from darpan_spark.values.steps import Steps, blank_as_null

Fields = Callable[[Node], Column]

_ARITHMETIC: dict[str, Callable[..., Exact]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "mod", "neg", "abs")},
    "div": operator.truediv,
}
_OPERATIONS: dict[str, Callable[..., Column]] = {
    "eq": operator.eq,
    "neq": operator.ne,
    "lt": operator.lt,
    "lte": operator.le,
    "gt": operator.gt,
    "gte": operator.ge,
    "nullsafeeq": lambda one, other: one.eqNullSafe(other),
    "nullsafeneq": lambda one, other: ~one.eqNullSafe(other),
    "in": lambda value, *options: value.isin(*options),
    "and": lambda *values: _balanced(operator.and_, values),
    "or": lambda *values: _balanced(operator.or_, values),
    "not": operator.invert,
    "isnull": F.isnull,
    "coalesce": F.coalesce,
    "nullif": F.nullif,
    "concat": F.concat,
    "lower": F.lower,
    "upper": F.upper,
    "startswith": F.startswith,
    "endswith": F.endswith,
    "contains": F.contains,
}
# These can leave nothing of a text, and blank is NULL.
_CUTS: dict[str, Callable[..., Column]] = {
    "replace": lambda text, old, new: F.when(old == "", text).otherwise(F.replace(text, old, new)),
    "substring": lambda text, start, *length: F.substr(text, F.greatest(start, F.lit(1)), *length),
    "left": F.left,
    "right": F.right,
    "trim": F.trim,
    "ltrim": F.ltrim,
    "rtrim": F.rtrim,
}


def read_name(read: Node) -> str:
    """The column in which `with_reads` leaves a `number()` or `timestamp()` call."""
    return "read" + hashlib.sha256(f"{read.side}:{read.value}".encode()).hexdigest()[:16]


def number_texts(reads: Iterable[Node], fields: Fields) -> dict[str, Column]:
    """What the `number()` calls read, by `read_name`."""
    return {read_name(read): translate(read.args[0], fields, {}) for read in reads if read.type == "number"}


def with_reads(
    frame: DataFrame, reads: Iterable[Node], fields: Fields, notation: Notation, digits: Mapping[str, Measured]
) -> DataFrame:
    """Add a column for each `number()` and `timestamp()` call on one side's records."""
    steps, columns = Steps(), []
    for name, read in {read_name(read): read for read in reads}.items():
        text = translate(read.args[0], fields, digits)
        if read.type == "timestamp":
            value = times.read_time(steps, text, notation.date_format, notation.timezone).instant
        else:  # `translate` reports a number that is too long, under its rule's name
            value = read_amount(
                steps, text, notation.decimal, digits[name], min(digits[name].precision, MAX_DIGITS)
            ).value
        columns.append(value.alias(name))
    return steps.added_to(frame).select("*", *columns) if columns else frame


def translate(tree: Node, fields: Fields, digits: Mapping[str, Measured]) -> Column:
    """The condition or text that `tree` stands for. Raises `TooManyDigits` rather than round."""
    return _Translator(fields, digits).column(tree)


@dataclass(frozen=True)
class _Translator:
    fields: Fields
    digits: Mapping[str, Measured]

    def column(self, node: Node) -> Column:
        if node.op == "field":
            return self.fields(node)
        if node.op == "literal":
            return F.lit(node.value).cast("boolean" if node.type == "boolean" else "string")
        if node.op in ("like", "ilike"):
            text, (pattern, escape) = self.column(node.args[0]), node.value
            if node.op == "ilike":
                text, pattern, escape = F.lower(text), pattern.lower(), escape.lower()
            return text.rlike(_like(pattern, escape))
        if node.op in _CUTS:
            constants = node.value if isinstance(node.value, tuple) else (node.value,)
            return blank_as_null(_CUTS[node.op](*map(self.column, node.args), *map(F.lit, constants)))
        return self._operation(node)[0]

    def exact(self, node: Node) -> Exact:
        if node.op == "literal":
            return Exact.sized(F.lit(None), 1, 0) if node.value is None else Exact.literal(Decimal(node.value))
        if node.op == "read":
            seconds = Digits(times.WHOLE_DIGITS, times.PLACES)
            size = self.digits[read_name(node)] if node.type == "number" else seconds
            return Exact(F.col(read_name(node)), Digits(size.whole, size.places).with_room())
        if node.op == "length":
            return Exact.sized(F.length(self.column(node.args[0])), 10, 0)
        if node.op == "round":
            return self.exact(node.args[0]).rounded(*node.value or (0,))
        if node.op in _ARITHMETIC:
            return _ARITHMETIC[node.op](*map(self.exact, node.args))
        column, common = self._operation(node)
        return Exact(column, common or Digits(1, 0))

    def _operation(self, node: Node) -> tuple[Column, Digits | None]:
        """Apply an operation whose numbers, if it has any, must all be of one type."""
        conditions = len(node.args) // 2 if node.op == "case" else 0
        operands, size = node.args[conditions:], None
        if operands[0].type in ("number", "timestamp"):
            numbers = aligned([self.exact(each) for each in operands])
            values, size = [number.column for number in numbers], numbers[0].digits
        else:
            values = [self.column(each) for each in operands]
        if node.op != "case":
            return _OPERATIONS[node.op](*values), size
        case: Any = F
        for condition, value in zip(node.args[:conditions], values, strict=False):
            case = case.when(self.column(condition), value)
        return case.otherwise(values[-1]), size


def _like(pattern: str, escape: str) -> str:
    wildcards = {"%": ".*", "_": "."}
    pieces = re.findall(rf"(?s){re.escape(escape)}([%_{re.escape(escape)}])|(%+|.)", pattern)
    body = "".join(wildcards.get(piece[:1]) or escaped(literal or piece) for literal, piece in pieces)
    return rf"(?s)\A{body}\z"


def _balanced(combine: Callable[[Column, Column], Column], values: Sequence[Column]) -> Column:
    """A long chain of AND or OR would overflow the nesting that Spark Connect allows."""
    half = len(values) // 2
    return combine(_balanced(combine, values[:half]), _balanced(combine, values[half:])) if half else values[0]
