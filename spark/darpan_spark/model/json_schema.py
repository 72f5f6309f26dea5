"""Check a source's `schema` when it is saved."""

import json
from typing import Any

import msgspec
from jsonschema import SchemaError

from darpan_spark.runtime import schema_worker


def checked_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema as plain JSON, or a ValueError if it is invalid or refers to another document."""
    try:
        plain: dict[str, Any] = json.loads(msgspec.json.Encoder(decimal_format="number").encode(schema))
        schema_worker.dialect(plain).check_schema(plain)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema at {error.json_path}: {error.message}.") from None
    except (TypeError, AttributeError, RecursionError):
        raise ValueError("not a valid JSON Schema.") from None
    for name, reference in schema_worker.members(plain):
        if name in ("$ref", "$dynamicRef", "$recursiveRef") and isinstance(reference, str) and reference[:1] != "#":
            raise ValueError(f'the remote $ref "{reference}" is never fetched. Copy it under `$defs`.')
    return plain
