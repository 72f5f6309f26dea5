"""Turn a file of any format into Parquet of clean text, or refuse it and say why."""

import threading
from collections.abc import Generator
from contextlib import closing
from importlib import import_module

from upath import UPath

from darpan_spark.model import Source
from darpan_spark.readers import tabular
from darpan_spark.readers.clean import clean
from darpan_spark.readers.fields import AmbiguousField, StagedFile, UnknownField
from darpan_spark.readers.parts import Parts
from darpan_spark.readers.reading import Chunk, Reading

# By name, so that a run imports only the libraries of the formats that it reads.
_READERS = {
    "csv": "delimited",
    "tsv": "delimited",
    "json": "json_records",
    "jsonl": "json_records",
    "xlsx": "workbook",
    "parquet": "parquet",
}


def stage_file(
    path: UPath,
    name: str,
    source: Source,
    folder: UPath,
    stop: threading.Event | None = None,
    memory: int | None = None,
) -> StagedFile:
    """Read the file at `path`, which its user knows as `name`, into Parquet parts in `folder`."""
    reading = Reading(path, name, source, stop, memory)
    with closing(Parts(folder)) as parts, closing(read(reading)) as chunks:
        for chunk in chunks:
            parts.add(chunk)
            reading.limit_fields(len(parts.fields))
    fields = tuple(field.name for field in parts.fields)
    staged = StagedFile(name, fields, parts.rows, parts.size, tuple(reading.warnings), reading.records)
    try:
        for key in source.key if staged.rows else ():
            staged.index(key.field)
    except (UnknownField, AmbiguousField) as error:
        raise reading.refusal(f"{error.marked}{reading.advice}") from None
    return staged


def read(reading: Reading) -> Generator[Chunk, None, None]:
    """Stream a source's records as clean text. Without a key, the header or the records are guessed."""
    reader = import_module(f"{__package__}.{_READERS[reading.format]}")
    with reading.open() as file, closing(reader.read(file, reading)) as raw:
        chunks = (Chunk(each.rows, {f: clean(v) for f, v in each.columns.items()}) for each in raw)
        if reading.format in ("csv", "tsv", "xlsx"):
            chunks = tabular.records(chunks, reading)
        if reading.source.json_schema is not None and reading.format not in ("json", "jsonl"):
            from darpan_spark.readers.schema import validated

            chunks = validated(chunks, reading)
        for chunk in chunks:
            reading.check_stop()
            yield chunk
