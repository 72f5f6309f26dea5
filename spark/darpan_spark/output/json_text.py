"""Write JSON a column at a time, since a result can hold millions of differences."""

import json
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_ESCAPES = {c: json.dumps(c)[1:-1] for c in ("\\", '"', *map(chr, range(0x20)))}

# JSON that is not joined up yet: what comes before each value, the values, and what comes after.
JsonPieces = tuple[str, pa.Array, str]


def json_values(values: pa.Array) -> JsonPieces:
    """Spell each text or integer as JSON."""
    text = values.cast(pa.string())
    if pa.types.is_integer(values.type):
        return "", text.fill_null("null"), ""
    raw = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    controls = np.frombuffer(raw, np.uint8).min(initial=0x20) < 0x20
    for character in _ESCAPES if controls else '\\"':
        if character.encode() in raw:
            text = pc.replace_substring(text, character, _ESCAPES[character])
    if not text.null_count:
        return '"', text, '"'
    return "", pc.binary_join_element_wise('"', text, '"', "").fill_null("null"), ""


def json_name(name: str) -> str:
    """What stands before a member's value."""
    return f"{json.dumps(name, ensure_ascii=False)}: "


def json_objects(members: Iterable[tuple[str, JsonPieces]], more: Iterable[pa.Array] = ()) -> pa.Array:
    """Join names and values into one object a row. It takes at least one; `more` is text that follows them.

    >>> print(*json_objects([("a", json_values(pa.array(['say "hi"', None])))]))
    {"a": "say \\"hi\\""} {"a": null}
    """
    pieces: list[str | pa.Array] = []
    between = "{"
    for name, (before, values, after) in members:
        pieces += [f"{between}{json_name(name)}{before}", values]
        between = f"{after}, "
    end, extra = between.removesuffix(", "), list(more)
    return pc.binary_join_element_wise(*pieces, *([end, *extra, "}"] if extra else [end + "}"]), "")
