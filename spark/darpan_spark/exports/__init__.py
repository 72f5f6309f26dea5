"""Write a whole output as one file, a batch at a time. A sink need not be seekable."""

from collections.abc import Callable
from typing import BinaryIO

import pyarrow.parquet as pq

from darpan_spark.exports.as_csv import csv_chunks
from darpan_spark.exports.as_json import json_chunks
from darpan_spark.output import DIFFERENCES, Output

__all__ = ["WRITERS", "csv_chunks", "json_chunks"]


def _write_parquet(output: Output, sink: BinaryIO) -> None:
    with pq.ParquetWriter(sink, DIFFERENCES) as writer:
        for batch in output.differences():
            writer.write_batch(batch.cast(DIFFERENCES))


def _write_xlsx(output: Output, sink: BinaryIO) -> None:
    from darpan_spark.exports.as_xlsx import write_xlsx  # XlsxWriter is slow to import

    write_xlsx(output, sink)


WRITERS: dict[str, Callable[[Output, BinaryIO], None]] = {
    "json": lambda output, sink: sink.writelines(json_chunks(output)),
    "csv": lambda output, sink: sink.writelines(csv_chunks(output)),
    "parquet": _write_parquet,
    "xlsx": _write_xlsx,
}
