"""Check records against a JSON Schema. Violations are warnings, and nothing is ever fetched."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator
from decimal import Decimal
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from darpan_spark.errors import counted
from darpan_spark.readers.reading import Batch, Reading
from darpan_spark.staged import positions

_MOST_KINDS = 20
_MOST_ROWS = 5
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?")
_encode = msgspec.json.Encoder(decimal_format="number").encode


def checked_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema as plain JSON, or a ValueError if it is invalid or refers to another document."""
    try:
        plain: dict[str, Any] = json.loads(_encode(schema))
        _dialect(plain).check_schema(plain)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema at {error.json_path}: {error.message}.") from None
    except (TypeError, AttributeError, RecursionError):
        raise ValueError("not a valid JSON Schema.") from None
    for reference in _references(plain):
        if not reference.startswith("#"):
            raise ValueError(f'the remote $ref "{reference}" is never fetched. Copy it under `$defs`.')
    return plain


def validated(batches: Iterable[Batch], reading: Reading) -> Generator[Batch, None, None]:
    """Pass on a table's records, checking each as an object of its values that are not blank."""
    violations = Violations(reading)
    for batch in batches:
        violations.check_table(batch)
        yield batch
    violations.report()


class Violations:
    """Counts what breaks a source's schema, by field and keyword."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._row = reading, 0
        self._counts: Counter[str] = Counter()
        self._rows: defaultdict[str, list[int]] = defaultdict(list)
        whole = _exact(reading.source.json_schema)
        self._schema = _of_a_record(whole, reading.records or "")
        # An empty registry, since the default one fetches what it does not have.
        self._validator = _dialect(whole)(whole, registry=Registry()).evolve(schema=self._schema)

    def check_json(self, records: list[Any]) -> None:
        self._check(_exact(records))

    def check_table(self, batch: Batch) -> None:
        properties = self._schema.get("properties", {})
        known = list(dict.fromkeys([*properties, *self._schema.get("required", ())]))
        records: list[dict[str, Any]] = [{} for _ in range(batch.rows)]
        for field, values in batch.columns.items():
            name = next((known[i] for i in positions(field.name, known)), field.name)
            wanted = properties[name].get("type", []) if isinstance(properties.get(name), dict) else []
            for record, text in zip(records, values.to_pylist(), strict=True):
                if text is not None:
                    record[name] = _typed(text, wanted, self._reading.source.decimal)
        self._check(records)

    def report(self) -> None:
        for kind, count in list(self._counts.items())[:_MOST_KINDS]:
            rows = ", ".join(f"row {row:,}" for row in self._rows[kind])
            more = f" and {count - _MOST_ROWS:,} more" if count > _MOST_ROWS else ""
            self._reading.warn(f"{kind} in {rows}{more}.")
        if (rest := len(self._counts) - _MOST_KINDS) > 0:
            self._reading.warn(f"the schema is broken in {counted(rest, 'more way')}.")

    def _check(self, records: list[Any]) -> None:
        for record in records:
            self._row += 1
            self._reading.check_stop()
            try:
                kinds = dict.fromkeys(map(_described, self._validator.iter_errors(record)))
            except (Unresolvable, RecursionError):
                raise self._reading.refusal("a $ref in `schema` leads nowhere, or in a circle.") from None
            except ArithmeticError:
                kinds = {"a number is too long to check against the schema": None}
            for kind in kinds:
                self._counts[kind] += 1
                if self._counts[kind] <= _MOST_ROWS:
                    self._rows[kind].append(self._row)


def _dialect(schema: dict[str, Any]) -> Any:
    return validators.validator_for(schema, default=Draft202012Validator)


def _references(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for name, member in value.items():
            if name in ("$ref", "$dynamicRef", "$recursiveRef") and isinstance(member, str):
                yield member
            yield from _references(member)
    elif isinstance(value, list):
        for member in value:
            yield from _references(member)


def _exact(value: object) -> Any:
    return json.loads(_encode(value), parse_float=_number, parse_int=_number)


def _number(text: str) -> int | Decimal:
    number = Decimal(text)  # as a float, 0.07 is no multiple of 0.01
    return int(number) if number.adjusted() < 100 and number == number.to_integral_value() else number


def _of_a_record(schema: dict[str, Any], path: str) -> dict[str, Any]:
    """A schema may describe one record, or the whole document around the records."""
    inner: Any = schema
    for name in [*filter(None, path.split(".")), None]:
        while isinstance(inner.get("items"), dict):
            inner = inner["items"]
        if name and not isinstance(inner := inner.get("properties", {}).get(name), dict):
            return _of_a_record(schema, "")
    return dict(inner)


def _typed(text: str, wanted: str | list[str], decimal: str) -> object:
    """A table has only text, so text that spells the wanted type counts as that type."""
    if ("number" in wanted or "integer" in wanted) and _NUMBER.fullmatch(plain := text.replace(decimal, ".")):
        return _number(plain)
    if "boolean" in wanted and text.lower() in ("true", "false"):
        return text.lower() == "true"
    return text


def _described(error: ValidationError) -> str:
    # The library's other messages quote the value.
    path = ".".join("[*]" if isinstance(step, int) else step for step in error.absolute_path)
    subject = f'"{path.replace(".[*]", "[*]")}"' if path else "the record"
    detail = f" ({error.message})" if error.validator == "required" else ""
    return f"{subject} breaks the schema's `{error.validator or 'false'}`{detail}"
