"""Write a whole output as one file, a batch at a time. A sink need not be seekable."""

import shutil
from collections.abc import Callable, Iterator
from tempfile import TemporaryFile
from typing import BinaryIO

from darpan_spark.output.exports import as_matches
from darpan_spark.output.exports.as_csv import csv_chunks
from darpan_spark.output.exports.as_json import json_chunks
from darpan_spark.output.published import Output

MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "html": "text/html",
    "matches.csv": "text/csv",
}


def chunks(output: Output, extension: str) -> Iterator[bytes]:
    """The file as a stream, for a download. Formats that only write to a sink go by way of the disk."""
    if streamed := {"json": json_chunks, "csv": csv_chunks, "matches.csv": as_matches.csv_chunks}.get(extension):
        yield from streamed(output)
        return
    with TemporaryFile() as file:
        WRITERS[extension](output, file)
        file.seek(0)
        yield from iter(lambda: file.read(1 << 20), b"")


def _write_parquet(output: Output, sink: BinaryIO) -> None:
    with output.differences_file.open("rb") as file:
        shutil.copyfileobj(file, sink)


def _write_xlsx(output: Output, sink: BinaryIO) -> None:
    from darpan_spark.output.exports.as_xlsx import write_xlsx  # XlsxWriter is slow to import

    write_xlsx(output, sink)


def _write_html(output: Output, sink: BinaryIO) -> None:
    from darpan_spark.output.report.standalone import write_html  # so is Jinja

    write_html(output, sink)


WRITERS: dict[str, Callable[[Output, BinaryIO], None]] = {
    "json": lambda output, sink: sink.writelines(json_chunks(output)),
    "csv": lambda output, sink: sink.writelines(csv_chunks(output)),
    "parquet": _write_parquet,
    "xlsx": _write_xlsx,
    "html": _write_html,
}
