"""Turn nested values into columns of text, a column at a time."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from types import NoneType
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from darpan_spark.readers.fields import cleaned
from darpan_spark.readers.reading import MAX_NAME, MAX_NESTING, Field, Reading
from darpan_spark.readers.spelling import with_decimal_mark

Path = tuple[str, ...]
_encode = msgspec.json.Encoder(order="sorted", decimal_format="number").encode
_LITERALS = {int, bool, msgspec.Raw, NoneType}


def flatten(values: Sequence[Any], path: Path, reading: Reading) -> Iterator[tuple[Field, pa.Array]]:
    """Objects become dotted fields, an array its JSON with keys sorted, and a `Raw` number its text."""
    if len(path) > MAX_NESTING:
        raise too_deep(reading)
    if sum(map(len, path)) > MAX_NAME:
        raise reading.refusal(f"the name of a field is over {MAX_NAME:,} characters long, which is the limit.")
    kinds = set(map(type, values))
    if dict not in kinds:
        yield from [(field_at(path), _texts(values, kinds, reading))] if path else []
        return
    if path and kinds - {dict, NoneType}:
        plain = [None if type(value) is dict else value for value in values]
        yield field_at(path), _texts(plain, kinds - {dict} | {NoneType}, reading)
    objects = values if kinds == {dict} else [value if type(value) is dict else {} for value in values]
    names = dict.fromkeys(chain.from_iterable(objects))
    reading.limit_fields(len(names))
    if path and not names and kinds <= {dict, NoneType}:
        yield field_at(path), pa.nulls(len(values), pa.string())
    for name in names:
        yield from flatten(list(map(dict.get, objects, repeat(name))), (*path, str(name)), reading)


def field_at(path: Path) -> Field:
    return Field(".".join(map(cleaned, path)), path)


def too_deep(reading: Reading) -> Exception:
    return reading.refusal(f"values are nested more than {MAX_NESTING} deep, which is the limit.")


def _texts(values: Sequence[Any], kinds: set[type], reading: Reading) -> pa.Array:
    if kinds <= {str, NoneType}:
        return pa.array(values, pa.string())
    if kinds <= _LITERALS:
        literals = pc.split_pattern(pa.array([_encode(values)[1:-1]], pa.string()), ",").values
        return with_decimal_mark(pc.if_else(pc.equal(literals, "null"), None, literals), reading)
    if kinds == {list}:
        return pa.array(list(map(_encode, values)), pa.string())
    return pa.array([_text(value, reading.source.decimal) for value in values], pa.string())


def _text(value: object, decimal: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    text = _encode(value).decode()
    return text if isinstance(value, list) else text.strip('"').replace(".", decimal)
