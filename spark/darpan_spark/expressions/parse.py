"""Parse a `check`, `where` or derived field, refuse all that is not on the allow-list, and check its types."""

import logging
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any, ClassVar, NoReturn

import sqlglot
from sqlglot import exp, parser, tokens

from darpan_spark.errors import InvalidDefinition
from darpan_spark.expressions.patterns import portable
from darpan_spark.expressions.tree import Node, Type
from darpan_spark.sides import SIDES, Side

MAX_DEPTH = 16
MAX_DIVISIONS = 3
_COMPARISONS = {"eq", "neq", "lt", "lte", "gt", "gte", "nullsafeeq", "nullsafeneq"}
_ARITHMETIC = {"add", "sub", "mul", "div", "mod", "neg", "abs"}
# Argument types, of which "count" is a literal whole number; how many are needed; and the result.
_FUNCTIONS: dict[str, tuple[tuple[str, ...], int, Type]] = {
    "lower": (("text",), 1, "text"),
    "upper": (("text",), 1, "text"),
    "length": (("text",), 1, "number"),
    "replace": (("text", "text", "text"), 3, "text"),
    "substring": (("text", "count", "count"), 2, "text"),
    "left": (("text", "count"), 2, "text"),
    "right": (("text", "count"), 2, "text"),
    "startswith": (("text", "text"), 2, "boolean"),
    "endswith": (("text", "text"), 2, "boolean"),
    "contains": (("text", "text"), 2, "boolean"),
    "round": (("number", "count"), 1, "number"),
    "not": (("boolean",), 1, "boolean"),
}
_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of statements that are refused anyway


class _Darpan(sqlglot.Dialect):
    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS: ClassVar[list[Any]] = ['"', "`"]

    class Parser(parser.Parser):
        # SQL's own EXTRACT takes a part of a date.
        FUNCTIONS: ClassVar[dict[str, Any]] = {k: v for k, v in parser.Parser.FUNCTIONS.items() if k != "EXTRACT"}
        FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
            k: v for k, v in parser.Parser.FUNCTION_PARSERS.items() if k != "EXTRACT"
        }


@lru_cache(maxsize=4096)
def parse(expression: str, *, qualified: bool, condition: bool = True) -> Node:
    """Parse a condition, or a derived field. In a check, which is `qualified`, fields are `left.x` and `right.x`.

    >>> parse("number(total) > 5", qualified=False).op
    'gt'
    """
    try:
        statements = [each for each in sqlglot.parse(unicodedata.normalize("NFC", expression), _Darpan) if each]
        if len(statements) != 1:
            raise InvalidDefinition("write exactly one expression.")
        tree: Node | None = _Checker(qualified).node(statements[0])
        if tree and (condition or tree.type == "null"):
            tree = _expect(tree, "boolean" if condition else "text", "the expression")
    except sqlglot.errors.SqlglotError as error:
        near = "".join(f' near "{each["highlight"]}"' for each in getattr(error, "errors", [])[:1])
        raise InvalidDefinition(f'"{expression[:200]}" is not a valid SQL expression{near}.') from None
    except RecursionError:
        tree = None
    if not tree or tree.depth > MAX_DEPTH:
        raise InvalidDefinition(f"the expression is nested more than {MAX_DEPTH} deep.")
    if any(len(list(node.find("div", "mod"))) > MAX_DIVISIONS for node in tree.find("div", "mod")):
        raise InvalidDefinition(f"the expression nests more than {MAX_DIVISIONS} divisions.")
    return tree


@dataclass(frozen=True)
class _Checker:
    qualified: bool

    def node(self, e: Any) -> Node:
        op = e.key
        if op in _COMPARISONS:
            return self._compare(op, e.this, e.expression)
        if op in ("add", "sub") and (terms := self._terms(e))[2:] and {each.type for each in terms} == {"number"}:
            return _sum(terms)
        if op in _ARITHMETIC:
            return _arithmetic(op, [self.node(arg) for arg in e.iter_expressions()])
        if op in _FUNCTIONS:
            return self._function(op, e)
        handler: Callable[[Any], Node] = getattr(self, f"_on_{op}", _refuse)
        node = handler(e)
        return Node("not", "boolean", (node,)) if e.args.get("negate") else node

    def _terms(self, e: Any) -> list[Node]:
        """The signed terms of a chain of + and -, if it has more than two."""
        chain = []
        while e.key in ("add", "sub"):
            chain.append(e)
            e = e.this
        if len(chain) < 2:
            return []
        terms = [(self.node(each.expression), each.key) for each in reversed(chain)]
        return [self.node(e), *(Node("neg", term.type, (term,)) if key == "sub" else term for term, key in terms)]

    def _on_paren(self, e: exp.Paren) -> Node:
        return self.node(e.this)

    def _on_null(self, _: exp.Null) -> Node:
        return Node("literal", "null")

    def _on_boolean(self, e: exp.Boolean) -> Node:
        return Node("literal", "boolean", value=e.this)

    def _on_literal(self, e: exp.Literal) -> Node:
        if e.is_string:
            return Node("literal", "text", value=e.this)
        if not re.fullmatch(r"[0-9]{0,36}\.?[0-9]{0,36}([eE][+-]?[0-2]?[0-9])?", e.this):
            _refuse(e)
        return Node("literal", "number", value=Decimal(e.this))

    def _on_interval(self, e: exp.Interval) -> Node:
        unit = _UNITS.get(e.text("unit").lower().removesuffix("s"))
        if not unit or not isinstance(e.this, exp.Literal) or not re.fullmatch("-?[0-9]{1,9}", e.name):
            _refuse(e)
        return Node("literal", "number", value=Decimal(int(e.name) * unit))

    def _on_column(self, e: Any) -> Node:
        if not all(isinstance(each, exp.Dot | exp.Column | exp.Identifier) for each in e.walk()):
            _refuse(e)
        names = [each.name for each in e.parts]
        if not self.qualified:
            return Node("field", "text", value=".".join(names))
        for side in SIDES:
            if names[0].lower() == side and names[1:]:
                return Node("field", "text", value=".".join(names[1:]), side=side)
        raise InvalidDefinition(f"in a check, write left.{e.sql()} or right.{e.sql()}. Text takes single quotes.")

    _on_dot = _on_column

    def _on_and(self, e: exp.Connector) -> Node:
        operands = (_expect(self.node(each), "boolean", e.key.upper()) for each in e.flatten(unnest=False))
        return Node(e.key, "boolean", tuple(operands))

    _on_or = _on_and

    def _on_anonymous(self, e: exp.Anonymous) -> Node:
        if e.name.lower() == "lookup":
            return self._lookup(e)
        if e.name.lower() == "extract":
            return self._extract(e)
        if e.name.lower() not in ("number", "timestamp") or len(e.expressions) != 1:
            _refuse(e)
        return self._read("number" if e.name.lower() == "number" else "timestamp", e.expressions[0])

    def _extract(self, e: exp.Anonymous) -> Node:
        if len(e.expressions) != 2 or not e.expressions[1].is_string:
            raise InvalidDefinition("write extract(x, 'pattern'), with the pattern in single quotes.")
        text = _expect(self.node(e.expressions[0]), "text", "extract()")
        return Node("extract", "text", (text,), portable(e.expressions[1].name))

    def _lookup(self, e: exp.Anonymous) -> Node:
        if len(e.expressions) != 2 or not e.expressions[0].is_string:
            raise InvalidDefinition("write lookup('name', x), with the name in single quotes.")
        text = _expect(self.node(e.expressions[1]), "text", "lookup()")
        sides = {field.side for field in text.find("field")}
        if len(sides) != 1 or any(text.find("read")):
            raise InvalidDefinition("lookup() reads plain text from the fields of one side.")
        return Node("lookup", "text", (text,), (e.expressions[0].name, e.sql()), sides.pop())

    def _on_timestamp(self, e: exp.Timestamp) -> Node:
        return _refuse(e) if len(list(e.iter_expressions())) != 1 else self._read("timestamp", e.this)

    def _read(self, kind: Type, e: Any, side: Side | None = None) -> Node:
        text = _expect(self.node(e), "text", f"{kind}()")
        sides = {field.side for field in text.find("field")}
        if len(sides) > 1 or any(text.find("read")):
            raise InvalidDefinition(f"{kind}() reads plain text from one side.")
        if not sides and self.qualified:  # a constant is read like the first field
            tables = (each.parts[0].name.lower() for each in e.root().find_all(exp.Column, bfs=False))
            side = "right" if next(tables, "") == "right" else "left"
        return Node("read", kind, (text,), f"{kind}({e.sql()})", side or next(iter(sides), None))

    def _compare(self, op: str, *operands: Any) -> Node:
        nodes = [self.node(each) for each in operands]
        constant = [not any(node.find("field")) for node in nodes]
        for this, other in ((0, 1), (1, 0)):
            if nodes[this].type != "text":
                continue
            if nodes[other].type == "timestamp" and constant[this]:
                nodes[this] = self._read("timestamp", operands[this])
            elif nodes[other].type == "number" and constant[other] and op in ("eq", "neq"):
                nodes[this] = self._read("number", operands[this])
            elif nodes[other].type == "boolean" and nodes[other].op == "literal":
                nodes[this] = Node("lower", "text", (nodes[this],))
                nodes[other] = Node("literal", "text", value=str(nodes[other].value).lower())
            elif nodes[this].op == "field" and nodes[other] == Node("literal", "text", value=""):
                raise InvalidDefinition("a blank field is NULL, never ''. Write IS NULL or IS NOT NULL.")
        if op in ("lt", "lte", "gt", "gte") and {"text", "boolean"} & {node.type for node in nodes}:
            raise InvalidDefinition("fields are text, so ordering needs number(x) or timestamp(x).")
        return Node(op, "boolean", _alike(nodes, "a comparison"))

    def _on_between(self, e: exp.Between) -> Node:
        if e.args.get("symmetric"):
            _refuse(e)
        ends = self._compare("gte", e.this, e.args["low"]), self._compare("lte", e.this, e.args["high"])
        return Node("and", "boolean", ends)

    def _on_in(self, e: exp.In) -> Node:
        options = [self._compare("eq", e.this, each) for each in e.expressions]
        if not options:
            _refuse(e)
        if len({option.args[0] for option in options}) == 1:
            return Node("in", "boolean", (options[0].args[0], *(option.args[1] for option in options)))
        return Node("or", "boolean", tuple(options))

    def _on_is(self, e: exp.Is) -> Node:
        if isinstance(e.expression, exp.Null):
            return Node("isnull", "boolean", (self.node(e.this),))
        return self._compare("nullsafeeq", e.this, e.expression)

    def _on_like(self, e: exp.Binary) -> Node:
        escape = e.parent.expression.name if isinstance(e.parent, exp.Escape) else "\\"
        if not e.expression.is_string or len(escape) != 1:
            raise InvalidDefinition("LIKE takes a pattern in single quotes.")
        return Node(e.key, "boolean", (_expect(self.node(e.this), "text", "LIKE"),), (e.expression.name, escape))

    _on_ilike = _on_like

    def _on_escape(self, e: exp.Escape) -> Node:
        return self.node(e.this) if isinstance(e.this, exp.Like | exp.ILike) else _refuse(e)

    def _on_case(self, e: exp.Case) -> Node:
        branches = e.args["ifs"]
        conditions = [
            self._compare("eq", e.this, each.this) if e.this else _expect(self.node(each.this), "boolean", "WHEN")
            for each in branches
        ]
        results = [*(each.args["true"] for each in branches), e.args.get("default") or exp.Null()]
        values = _alike([self.node(each) for each in results], "CASE")
        return Node("case", values[0].type, (*conditions, *values))

    def _on_coalesce(self, e: Any) -> Node:
        values = _alike([self.node(each) for each in e.iter_expressions()], e.key)
        return Node(e.key, values[0].type, values)

    _on_nullif = _on_coalesce

    def _on_concat(self, e: Any) -> Node:
        return Node("concat", "text", tuple(_expect(self.node(x), "text", "concat") for x in e.iter_expressions()))

    _on_dpipe = _on_concat

    def _on_trim(self, e: exp.Trim) -> Node:
        if e.expression and not e.expression.is_string:
            _refuse(e)
        op = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(str(e.args.get("position")).upper(), "trim")
        return Node(op, "text", (_expect(self.node(e.this), "text", op),), e.expression.name if e.expression else " ")

    def _function(self, op: str, e: Any) -> Node:
        kinds, needed, result = _FUNCTIONS[op]
        args = [self.node(e.args[name]) for name in e.arg_types if isinstance(e.args.get(name), exp.Expression)]
        if not needed <= len(args) <= len(kinds):
            _refuse(e)
        counts = [arg for arg, kind in zip(args, kinds, strict=False) if kind == "count"]
        if not all(arg.op == "literal" and re.fullmatch("[0-9]{1,6}", str(arg.value)) for arg in counts):
            raise InvalidDefinition(f"{op}() takes its positions and lengths as whole numbers, such as 2.")
        values = tuple(_expect(arg, kind, op) for arg, kind in zip(args, kinds, strict=False) if kind != "count")
        return Node(op, result, values, tuple(int(arg.value) for arg in counts))


def _arithmetic(op: str, operands: Sequence[Node]) -> Node:
    """A timestamp moves by a number of seconds, and two timestamps are a number of seconds apart."""
    types = tuple("number" if node.type == "null" else node.type for node in operands)
    moved = types == ("timestamp", "number") and op in ("add", "sub")
    apart = types == ("timestamp", "timestamp") and op == "sub"
    if not (moved or apart or set(types) == {"number"}):
        raise InvalidDefinition("fields are text, so arithmetic needs number(x) or timestamp(x).")
    typed = tuple(replace(node, type=kind) for node, kind in zip(operands, types, strict=True))
    return Node(op, "timestamp" if moved else "number", typed)


def _sum(terms: Sequence[Node]) -> Node:
    """In halves, so that a long sum is not deep, and grows by few digits."""
    half = len(terms) // 2
    return Node("add", "number", (_sum(terms[:half]), _sum(terms[half:]))) if half else terms[0]


def _alike(nodes: Sequence[Node], what: str) -> tuple[Node, ...]:
    kind = next((node.type for node in nodes if node.type != "null"), "text")
    return tuple(_expect(node, kind, what) for node in nodes)


def _expect(node: Node, kind: Any, what: str) -> Node:
    if node.type not in (kind, "null"):
        raise InvalidDefinition(
            f"{what} needs {kind} here, not {node.type}. Fields are text until number(x) or timestamp(x) reads them."
        )
    return replace(node, type=kind)


def _refuse(e: Any) -> NoReturn:
    text = e.sql()[:120]
    name = e.name if isinstance(e, exp.Anonymous) else e.meta.get("name") or ""
    raise InvalidDefinition(f'{f"{name}() in " if name else ""}"{text}" is not allowed in an expression.')
