"""Describe the methods, from their parameter models: as OpenRPC, and as the page in docs/."""

from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic.json_schema import models_json_schema

from darpan.web.api.methods import METHODS

_RESULT = {
    "type": "object",
    "required": ["ok", "messages", "errors"],
    "properties": {"ok": {"const": True}, "messages": {"type": "array"}, "errors": {"type": "array"}},
}


@cache
def openrpc() -> dict[str, Any]:
    models = {each.params for each in METHODS.values()}
    _, top = models_json_schema([(each, "validation") for each in models], ref_template="#/components/schemas/{model}")
    schemas = top["$defs"]
    params = {model: schemas.pop(model.__name__) for model in models}
    methods = [
        {
            "name": each.name,
            "description": each.description,
            "paramStructure": "by-name",
            "params": _descriptors(params[each.params]),
            "result": {"name": "result", "schema": _RESULT},
            "x-role": each.role.name.lower(),
        }
        for each in sorted(METHODS.values(), key=lambda each: (each.call.__module__, each.call.__code__.co_firstlineno))
    ]
    info = {"title": "Darpan", "version": version("darpan")}
    return {"openrpc": "1.3.2", "info": info, "methods": methods, "components": {"schemas": schemas}}


def reference() -> str:
    lines = [
        "# API reference",
        "",
        "`make docs` writes this page from the methods. [The API](api.md) says how to call them.",
    ]
    for each in openrpc()["methods"]:
        facade, _, name = each["name"].rpartition(".")
        lines += [
            "",
            f"## `{name}`",
            "",
            f"In `{facade}`, for the role {each['x-role']} and above.",
            each["description"],
        ]
        if each["params"]:
            lines += ["", "| Parameter | Type | Default | Notes |", "|---|---|---|---|"]
        for param in each["params"]:
            schema = param["schema"]
            default = (
                "required"
                if param["required"]
                else ""
                if schema.get("default") is None
                else str(schema["default"]).lower()
            )
            lines.append(f"| `{param['name']}` | {_type(schema)} | {default} | {schema.get('description', '')} |")
    return "\n".join(lines) + "\n"


def _descriptors(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """OpenRPC wants the required ones first."""
    required = schema.get("required", ())
    named = [
        {"name": name, "required": name in required, "schema": each} for name, each in schema["properties"].items()
    ]
    return sorted(named, key=lambda each: not each["required"])


def _type(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return _type(schema["anyOf"][0])
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    return str(schema.get("format") or schema.get("type", "object"))


if __name__ == "__main__":
    print(reference(), end="")
