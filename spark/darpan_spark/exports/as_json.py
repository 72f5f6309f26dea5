"""The result as one JSON document, with a difference on each line."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from darpan_spark.json_text import json_objects, json_values
from darpan_spark.output import BASE_NAMES, DROPPED, RULE_NAMES, Output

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


def _array(runs: Iterable[pa.Array]) -> Iterator[bytes]:
    started = False
    for objects in runs:
        yield _BETWEEN.encode() if started else b"[\n    "
        yield (
            pc.binary_join(pa.ListArray.from_arrays([0, len(objects)], objects), _BETWEEN)[0].as_buffer().to_pybytes()
        )
        started = True
    yield b"\n  ]" if started else b"[]"


def _objects(batches: Iterable[pa.RecordBatch], names: Sequence[str]) -> Iterator[pa.Array]:
    for whole in batches:
        for start in range(0, len(whole), _ROWS):
            # A copy, because `json_values` searches all the bytes that a slice shares.
            batch = pa.concat_batches([whole.slice(start, _ROWS).select(names)])
            members = {n: batch[n].cast(pa.string()) if n == "record" else json_values(batch[n]) for n in names}
            if "message" not in members or not batch["message"].null_count:
                yield json_objects(members.items())
                continue
            silent = json_objects(member for member in members.items() if member[0] != "message")
            told = batch["message"].is_valid()
            yield pc.if_else(told, json_objects(members.items()), silent) if told.true_count else silent
