"""The matches as a file of their own, with a row for each record in one."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

import pyarrow.parquet as pq

from darpan_spark.output.exports.as_csv import table_chunks
from darpan_spark.output.exports.as_json import array_chunks
from darpan_spark.output.matches import MEMBERS, stream_members
from darpan_spark.output.published import Output


def csv_chunks(output: Output) -> Iterator[bytes]:
    return table_chunks(MEMBERS, stream_members(output))


def _write_parquet(output: Output, sink: BinaryIO) -> None:
    with pq.ParquetWriter(sink, MEMBERS, use_dictionary=["pass", "side", "batch", "file"]) as file:
        for batch in stream_members(output):
            file.write_batch(batch)


def _write_xlsx(output: Output, sink: BinaryIO) -> None:
    from darpan_spark.output.exports.as_xlsx import write_matches_xlsx  # XlsxWriter is slow to import

    write_matches_xlsx(output, sink)


MATCH_WRITERS: dict[str, Callable[[Output, BinaryIO], None]] = {
    "json": lambda output, sink: sink.writelines(array_chunks(stream_members(output), MEMBERS.names)),
    "csv": lambda output, sink: sink.writelines(csv_chunks(output)),
    "parquet": _write_parquet,
    "xlsx": _write_xlsx,
}
