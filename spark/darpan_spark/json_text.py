"""Write JSON a column at a time, since a result can hold millions of differences."""

import json
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

_ESCAPES = {c: json.dumps(c)[1:-1] for c in ("\\", '"', *map(chr, range(0x20)))}


def json_values(values: pa.Array) -> pa.Array:
    """Spell each text or integer as JSON.

    >>> json_values(pa.array(['say "hi"', None])).to_pylist()
    ['"say \\\\"hi\\\\""', 'null']
    """
    text = values.cast(pa.string())
    if not pa.types.is_integer(values.type):
        raw = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        for character, escape in _ESCAPES.items():
            if character.encode() in raw:
                text = pc.replace_substring(text, character, escape)
        text = pc.binary_join_element_wise('"', text, '"', "")
    return text.fill_null("null")


def json_objects(members: Iterable[tuple[str, pa.Array]]) -> pa.Array:
    """Join names, and values that are already JSON, into one object a row. It takes at least one."""
    pieces: list[str | pa.Array] = []
    for name, values in members:
        pieces += [f"{', ' if pieces else '{'}{json.dumps(name, ensure_ascii=False)}: ", values]
    return pc.binary_join_element_wise(*pieces, "}", "")
