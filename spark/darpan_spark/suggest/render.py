"""Write a suggestion as YAML, each comment above its setting."""

import re
import sys
from collections.abc import Iterator
from typing import Any

import yaml

from darpan_spark.suggest.suggestion import Place, Suggestion

_PLAIN = re.compile(r"(?!(?:true|false|null|yes|no|on|off)\Z)[a-z][\w.-]*", re.IGNORECASE)


def render(suggestion: Suggestion) -> str:
    lines = list(_comments(suggestion, ()))
    for name, value in suggestion.document.items():
        lines += [""] * (name not in ("id", "right"))
        lines += _block(suggestion, (name,), value)
    return "\n".join(lines) + "\n"


def _block(suggestion: Suggestion, place: Place, value: Any) -> Iterator[str]:
    yield from _comments(suggestion, place)
    is_item = isinstance(place[-1], int)
    lead = "-" if is_item else f"{_yaml(place[-1])}:"
    spread = len(place) == 1 or place[1:] == ("fields",) or (place[0] == "match" and place[2:] in ((), ("when",)))
    if not (spread and value and isinstance(value, dict | list)):
        yield f"{lead} {_yaml(value)}"
        return
    members = value.items() if isinstance(value, dict) else enumerate(value)
    lines = [line for name, member in members for line in _block(suggestion, (*place, name), member)]
    yield f"- {lines.pop(0)}" if is_item else lead
    yield from (f"  {line}" for line in lines)


def _comments(suggestion: Suggestion, place: Place) -> Iterator[str]:
    # A field's name may hold a line end, which would end the comment.
    for line in suggestion.comments.get(place, ()):
        yield "# " + "".join(each if each.isprintable() else " " for each in line)


def _yaml(value: Any) -> str:
    """Spell a value on one line."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_yaml(name)}: {_yaml(member)}' for name, member in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    if _PLAIN.fullmatch(value) or re.fullmatch("[0-9]+d", value):
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")
