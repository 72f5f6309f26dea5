"""The result as one JSON document, with a difference on each line."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from darpan_spark.output.json_text import json_objects, json_values
from darpan_spark.output.published import BASE_NAMES, DROPPED, RULE_NAMES, Output
from darpan_spark.runtime.parallel import mapped

_ROWS = 8_192  # few enough that the text stays in the processor's cache
_BETWEEN = ",\n    "


def json_chunks(output: Output) -> Iterator[bytes]:
    """Stream the status, summary, warnings and files, then every difference and dropped record."""
    named = {**msgspec.to_builtins(output.result), **output.extra}
    head = msgspec.json.format(msgspec.json.encode(named), indent=2).removesuffix(b"\n}")
    summary = output.result.summary
    base = range(summary.total_differences - summary.rule_differences)
    yield head + b',\n  "differences": '
    yield from _array(
        chain(
            _objects(output.differences(base), BASE_NAMES),
            _objects(output.differences(output.span("RULE")), RULE_NAMES),
        )
    )
    yield b',\n  "dropped": '
    yield from _array(_objects(output.dropped(), DROPPED.names))
    yield b"\n}\n"


def _array(runs: Iterable[bytes]) -> Iterator[bytes]:
    started = False
    for objects in runs:
        yield _BETWEEN.encode() if started else b"[\n    "
        yield objects
        started = True
    yield b"\n  ]" if started else b"[]"


def _objects(batches: Iterable[pa.RecordBatch], names: Sequence[str]) -> Iterator[bytes]:
    pieces = (whole.slice(start, _ROWS).select(names) for whole in batches for start in range(0, len(whole), _ROWS))
    return mapped(_joined, pieces)


def _joined(piece: pa.RecordBatch) -> bytes:
    batch = pa.concat_batches([piece])  # a copy, because `json_values` searches all the bytes that a slice shares
    members = {
        name: ("", batch[name], "") if name == "record" else json_values(batch[name]) for name in batch.column_names
    }
    objects = json_objects(member for member in members.items() if member[0] != "message")
    if "message" in members and (told := batch["message"].is_valid()).true_count:
        objects = pc.if_else(told, json_objects(members.items()), objects)
    text: bytes = (
        pc.binary_join(pa.ListArray.from_arrays([0, len(objects)], objects), _BETWEEN)[0].as_buffer().to_pybytes()
    )
    return text
