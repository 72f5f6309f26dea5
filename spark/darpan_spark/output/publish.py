"""Write base differences, then rule differences, as one output."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from darpan_spark.errors import EngineFailed, counted
from darpan_spark.match.found import BASE_TYPES
from darpan_spark.model import Comparison
from darpan_spark.output.json_text import JsonPieces, json_objects, json_values
from darpan_spark.output.published import DIFFERENCES, DROPPED, Output
from darpan_spark.readers.fields import StagedFile
from darpan_spark.result import FileSummary, Result, Summary
from darpan_spark.rules.found import RuleDiffs
from darpan_spark.runtime.files import parquet_writer, stream, write_json
from darpan_spark.runtime.parallel import mapped
from darpan_spark.sides import SIDES, Side


def publish(comparison: Comparison, rules: RuleDiffs, folder: UPath, warnings: Iterable[str] = ()) -> Output:
    """Leave a folder that never changes: `differences.parquet`, `dropped.parquet`, and last `result.json`.

    The staged row (row=3, c0="A", c1="5") that only the left has becomes the difference
    ONLY_IN_LEFT, A, left, 3, {"id": "A", "total": "5"}. `warnings` come before those of the stages.
    """
    base, output = rules.base, Output(folder)
    staged = base.normalized.staged.sides
    left, right = (replace(base.sides[side], label=comparison.label(side)) for side in SIDES)
    summary = Summary(left, right, base.matched, rules.differences, base.differences + rules.differences, rules.rules)
    folder.mkdir(parents=True, exist_ok=True)
    _write(output.differences_file, DIFFERENCES, _differences(rules), summary.total_differences)
    dropped = (
        {"side": pa.repeat(side, len(batch)), "row": batch["row"], "record": _records(batch, staged[side])}
        for side in SIDES
        for batch in stream(base.normalized.dropped[side].parts())
    )
    _write(output.dropped_file, DROPPED, dropped, summary.dropped)
    files = {
        side: FileSummary(each.name, each.fields, tuple(key.field for key in comparison.source(side).key), each.records)
        for side, each in staged.items()
    }
    warnings = (*warnings, *_warnings(comparison, rules), *base.hints, *rules.warnings)
    write_json(
        output.result_file,
        Result("NO_DATA" if base.normalized.empty else "SUCCESS", summary, warnings, files),
    )
    return output


def _differences(rules: RuleDiffs) -> Iterator[dict[str, pa.Array]]:
    staged: Mapping[Side, StagedFile] = rules.base.normalized.staged.sides
    rows = max(256, 200_000 // max(10, *(len(side.fields) for side in staged.values())))
    yield from mapped(partial(_base, staged), stream(rules.base.unmatched.parts(), rows=rows))
    described = {
        column: pa.array([getattr(rule, name) for rule in rules.rules], pa.string())
        for column, name in {"rule": "id", "severity": "severity", "message": "message"}.items()
    }
    for batch in stream(rules.breaches.parts()):
        yield {
            **dict(zip(batch.column_names, batch.columns, strict=True)),
            **{column: values.take(batch["rule"]) for column, values in described.items()},
            "type": pa.repeat("RULE", len(batch)),
        }


def _base(staged: Mapping[Side, StagedFile], batch: pa.RecordBatch) -> dict[str, pa.Array]:
    on_left = pc.equal(batch["side"], "left")
    if 0 < on_left.true_count < len(batch):
        record = pc.if_else(on_left, *(_records(batch, staged[side]) for side in SIDES))
    else:
        record = _records(batch, staged["left" if on_left.true_count else "right"])
    named = {name: batch[name] for name in ("compare_id", "side", "row")}
    return {**named, "type": pa.array(BASE_TYPES).take(batch["kind"]), "record": record}


def _records(batch: pa.RecordBatch, staged: StagedFile) -> pa.Array:
    """Each record as a JSON object. A repeated name gets a number, so that no value is lost."""
    names: dict[str, JsonPieces] = {}
    for index, field in enumerate(staged.fields):
        name = field if field not in names else f"{field} (column {index + 1})"
        names[name] = json_values(batch[f"c{index}"])
    return json_objects(names.items())


def _write(path: UPath, schema: pa.Schema, batches: Iterable[Mapping[str, pa.Array]], expected: int) -> None:
    written = 0
    repetitive = ["type", "side", "rule", "severity", "message"]
    with parquet_writer(
        path,
        schema,
        compression="snappy",
        use_dictionary=repetitive,
        write_statistics=["type", "rule", "compare_id"],
    ) as file:
        for columns in batches:
            rows = len(next(iter(columns.values())))
            arrays = [columns[f.name].cast(f.type) if f.name in columns else pa.nulls(rows, f.type) for f in schema]
            file.write_batch(pa.record_batch(arrays, schema=schema))
            written += rows
    if written != expected:
        raise EngineFailed(f"{expected:,} records were counted but {written:,} were written, so no result is given.")


def _warnings(comparison: Comparison, rules: RuleDiffs) -> Iterator[str]:
    normalized = rules.base.normalized
    for side in SIDES:  # first, since an alert has room for only a few
        if not normalized.records(side) and not normalized.empty:
            title = normalized.staged.title(comparison, side)
            yield f"{title} has no records to compare, so every record of the other side is a difference."
    for side in SIDES:
        title, found = normalized.staged.title(comparison, side), normalized.sides[side]
        yield from normalized.staged.sides[side].warnings
        if found.no_key:
            yield (
                f'{title}: {counted(found.no_key, "record")} with a blank key "{comparison.source(side).key[0].field}" '
                "could not be compared. See the dropped records."
            )
