"""Respell the pattern of an `extract` so that Sail's and Java's regular expressions read it alike."""

import re
import warnings
from dataclasses import dataclass
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NoReturn

from darpan_spark.errors import InvalidDefinition
from darpan_spark.values.date_formats import escaped

MAX_SIZE = 2_000  # characters and classes, with counted repeats written out
_CLASSES = {"DIGIT": "0-9", "WORD": "0-9A-Za-z_", "SPACE": r"\x{9}-\x{d}\x{20}\x{a0}"}
# `U` gives Java the word boundaries that Sail always has, and does nothing to a boundary on Sail.
_ANCHORS = {
    **dict.fromkeys(("AT_BEGINNING", "AT_BEGINNING_STRING"), r"\A"),
    **dict.fromkeys(("AT_END", "AT_END_STRING"), r"\z"),
    "AT_BOUNDARY": r"(?U:\b)",
    "AT_NON_BOUNDARY": r"(?U:\B)",
}
_REFUSED = {"GROUPREF": "a back-reference", "POSSESSIVE": "a possessive repeat", "ATOMIC": "an atomic group"}


@dataclass(frozen=True)
class Pattern:
    text: str
    group: int  # 0 for the whole match


def portable(pattern: str) -> Pattern:
    r"""
    >>> portable(r"INV(\d+)$")
    Pattern(text='INV((?:[0-9]){1,})\\z', group=1)
    """
    try:
        with warnings.catch_warnings(action="error"):  # of [[:alpha:]] and [a&&b], which mean other things elsewhere
            parsed = _parser.parse(pattern)
    except (re.error, Warning, OverflowError) as error:
        raise InvalidDefinition(f"extract(): '{pattern[:200]}' is not a valid pattern: {error}.") from None
    if parsed.state.groups > 2:
        _refuse("more than one group. Write the others as (?:...)")
    if _size(parsed) > MAX_SIZE:
        _refuse(f"more than {MAX_SIZE:,} characters, counting its repeats")
    return Pattern(_flagged(parsed, 0, parsed.state.flags), parsed.state.groups - 1)


def _flagged(items: Any, before: int, flags: int) -> str:
    if flags & re.MULTILINE:
        _refuse("the flag (?m)")
    body = "".join(_item(str(op), value, flags) for op, value in items)
    if (before ^ flags) & re.IGNORECASE:
        return f"(?{'iu' if flags & re.IGNORECASE else '-i'}:{body})"
    return body


def _item(op: str, value: Any, flags: int) -> str:
    match op:
        case "LITERAL":
            return escaped(chr(value))
        case "NOT_LITERAL":
            return f"[^{escaped(chr(value))}]"
        case "ANY":
            return "(?s:.)" if flags & re.DOTALL else r"[^\n]"
        case "IN":
            return f"[{''.join(_item(str(kind), each, flags) for kind, each in value)}]"
        case "NEGATE":
            return "^"
        case "RANGE":
            return "-".join(escaped(chr(end)) for end in value)
        case "CATEGORY":
            members = _CLASSES[str(value).rpartition("_")[2]]
            return f"[^{members}]" if "NOT" in str(value) else members
        case "AT":
            return _ANCHORS[str(value)]
        case "BRANCH":
            return f"(?:{'|'.join(_flagged(each, flags, flags) for each in value[1])})"
        case "SUBPATTERN":
            group, added, removed, items = value
            return f"({'' if group else '?:'}{_flagged(items, flags, (flags | added) & ~removed)})"
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, items = value
            if most > 1 and not items.getwidth()[0]:  # the engines stop repeating it at different times
                _refuse("a repeat of something that may be empty")
            times = f"{{{least},{'' if most == _parser.MAXREPEAT else most}}}"
            return f"(?:{_flagged(items, flags, flags)}){times}{'?' if op == 'MIN_REPEAT' else ''}"
    return _refuse(_REFUSED.get(op.partition("_")[0], "look-around"))


def _size(items: Any) -> int:
    size = 0
    for op, value in items:
        if str(op) in ("MAX_REPEAT", "MIN_REPEAT"):
            size += _size(value[2]) * max(value[0], 1 if value[1] == _parser.MAXREPEAT else value[1])
        elif str(op) in ("BRANCH", "SUBPATTERN"):
            size += sum(map(_size, value[1] if str(op) == "BRANCH" else value[3:]))
        else:
            size += 1
    return size


def _refuse(what: str) -> NoReturn:
    raise InvalidDefinition(f"extract(): a pattern cannot hold {what}.")
