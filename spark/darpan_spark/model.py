"""Saved runs as users write them, and the comparison that each one comes down to."""

import codecs
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, field_validator
from pydantic import model_validator as validator

from darpan_spark.documents import Document
from darpan_spark.errors import InvalidDefinition, listed
from darpan_spark.values.date_formats import layout_of

Side = Literal["left", "right"]
SIDES: tuple[Side, Side] = ("left", "right")
UNIT_SEPARATOR = "\x1f"
Normalizer = Literal["CASE_FOLD", "SHOPIFY_GID_TAIL", "STRIP_LEADING_ZEROS", "ALPHANUMERIC"]
Severity = Literal["INFO", "WARN", "ERROR"]
Format = Literal["csv", "tsv", "json", "jsonl", "xlsx", "parquet"]

# IDs become folder names and parts of partition keys.
Slug = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Text = Annotated[
    str,
    Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$"),
    AfterValidator(lambda text: unicodedata.normalize("NFC", text)),
]
Expression = Annotated[str, Field(min_length=1, max_length=20_000, pattern=r"^[^\x00]*$")]

_SECONDS: dict[str, Decimal | int] = {"ms": Decimal("0.001"), "s": 1, "m": 60, "h": 3600, "d": 86400}
_TOLERANCE = re.compile(r"((?:[0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})(?:[eE]-?1?[0-9]|e-0[0-9])?) ?(%|ms|[smhd])?")


class KeyField(Document):
    field: Text
    normalizer: Normalizer | None = None


def _key_fields(key: object) -> object:
    fields = key if isinstance(key, list | tuple) else [key]
    return [{"field": field} if isinstance(field, str | int) else field for field in fields]


Key = Annotated[
    tuple[KeyField, ...],
    Field(max_length=32),
    BeforeValidator(_key_fields, json_schema_input_type=list[KeyField | str] | str),
]


class Group(Document):
    sum: tuple[Text, ...] = ()


class Source(Document):
    """How to read one side and which of its records to compare."""

    label: Text | None = None
    key: Key = ()
    format: Format | None = None
    records: Text | None = None
    delimiter: Annotated[str, Field(pattern=r"^[\t\x01-\x08\x1c-\x1f !#-~]$")] | None = None
    encoding: Text | None = None
    header: bool | tuple[Text, ...] = Field(True, description="`false`, or the names, if the file has none")
    skip_rows: Annotated[int, Field(ge=0, le=10_000)] | None = None
    sheet: Text | None = None
    decimal: Literal[".", ","] = "."
    date_format: Text | None = None
    timezone: Text = "UTC"
    where: Expression | None = None
    group: Group | None = None
    json_schema: dict[str, Any] | None = Field(None, alias="schema")

    @field_validator("format", mode="before")
    @classmethod
    def _any_case(cls, name: object) -> object:
        return name.lower() if isinstance(name, str) else name

    @field_validator("delimiter", mode="before")
    @classmethod
    def _spelt_tab(cls, delimiter: object) -> object:
        return "\t" if delimiter in ("\\t", "tab") else delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            if name:
                "".encode(codecs.lookup(name).name)
        except (LookupError, UnicodeError):
            raise ValueError(f'unknown encoding "{name}". Try utf-8, utf-16 or cp1252.') from None
        return name

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        return known_timezone(name)

    @field_validator("date_format")
    @classmethod
    def _known_directives(cls, date_format: str | None) -> str | None:
        if date_format:
            layout_of(date_format)
        return date_format

    @field_validator("where")
    @classmethod
    def _allowed_filter(cls, where: str | None) -> str | None:
        return _allowed(where, qualified=False)

    @field_validator("json_schema")
    @classmethod
    def _valid_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is None:
            return None
        from darpan_spark.readers.schema import checked_schema

        return checked_schema(schema)

    def reads_values_like(self, other: "Source") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in VALUE_SETTINGS)


VALUE_SETTINGS = ("decimal", "date_format", "timezone")


def known_timezone(name: str) -> str:
    if name != "UTC" and name not in available_timezones() - {"localtime", "Factory"}:
        raise ValueError(f'unknown time zone "{name}". Use a name such as Europe/Berlin.')
    return name


def _allowed(expression: str | None, *, qualified: bool) -> str | None:
    if expression:
        from darpan_spark.sql.parse import parse  # sqlglot is slow to import

        parse(expression, qualified=qualified)
    return expression


@dataclass(frozen=True)
class Tolerance:
    amount: Decimal
    unit: Literal["absolute", "percent", "seconds"]

    @classmethod
    def parse(cls, text: str) -> Self:
        """
        >>> Tolerance.parse("10m")
        Tolerance(amount=Decimal('600'), unit='seconds')
        """
        if not (match := _TOLERANCE.fullmatch(text)):
            raise ValueError(f'"{text}" is not a tolerance. Write 0.01, 0.5%, 1ms, 5s, 10m, 2h or 1d.')
        amount, unit = Decimal(match[1]), match[2]
        if unit in _SECONDS:
            return cls(amount * _SECONDS[unit], "seconds")
        if unit and (amount > 100 or amount % Decimal("0.000001")):
            raise ValueError(f'"{text}" is not a tolerance. A percentage is at most 100, with up to 6 places.')
        return cls(amount, "percent" if unit else "absolute")


class Rule(Document):
    """What must hold for a matched pair."""

    id: Text | None = None
    field: Text | None = None
    left: Text | None = None
    right: Text | None = None
    check: Expression | None = None
    op: Literal["=", "!=", "<", "<=", ">", ">="] = "="
    read_as: Literal["auto", "text", "number", "timestamp", "date"] = Field("auto", alias="as")
    tolerance: Annotated[str, Field(json_schema_extra={"type": ["string", "number"]})] | None = None
    normalizer: Normalizer | None = None
    severity: Severity = "WARN"
    message: Text | None = None
    enabled: bool = True

    @field_validator("check")
    @classmethod
    def _allowed_check(cls, check: str | None) -> str | None:
        return _allowed(check, qualified=True)

    @validator(mode="after")
    def _one_form(self) -> Self:
        named = {name for name in ("field", "left", "right", "check") if getattr(self, name)}
        if named not in ({"field"}, {"left", "right"}, {"check"}):
            raise ValueError("a rule has `field`, or `left` and `right`, or `check`.")
        if self.check and (extra := {"op", "as", "tolerance", "normalizer"} & self.written().keys()):
            raise ValueError(f"{listed(sorted(extra))} cannot be used with `check`.")
        if self.margin:
            kinds = ("timestamp", "date") if self.margin.unit == "seconds" else ("number",)
            if self.read_as not in ("auto", *kinds):
                raise ValueError(
                    f"tolerance {self.tolerance} does not fit `as: {self.read_as}`. "
                    "Numbers take 0.01 or 0.5%, times take 5s or 1d, and text takes none."
                )
        return self

    @property
    def name(self) -> str:
        return self.id or self.field or self.left or self.check or ""

    @property
    def margin(self) -> Tolerance | None:
        return None if self.tolerance is None else Tolerance.parse(self.tolerance)


def _distinct(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
    if repeated := [name for name, times in Counter(rule.name for rule in rules).items() if times > 1]:
        raise ValueError(f"more than one rule has the id {listed(repeated)}. Give each its own `id`.")
    return rules


Rules = Annotated[tuple[Rule, ...], Field(max_length=2000), AfterValidator(_distinct)]


class RuleSet(Document):
    """Rules that several saved runs can share."""

    kind: Literal["rule_set"] = "rule_set"
    id: Slug
    name: Text | None = None
    rules: Rules


class Comparison(Document):
    """What the engine runs: a compare scope of two complete sources, and its rules."""

    left: Source
    right: Source
    rules: Rules = ()
    compare: Literal["all"] | None = None
    ignore: tuple[Text, ...] = ()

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
