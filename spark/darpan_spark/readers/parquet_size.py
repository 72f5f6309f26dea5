"""How many rows of a Parquet file to decode at once.

Its metadata gives encoded sizes, in which a value that fills every row counts once.
"""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from darpan_spark.readers.reading import MAX_RECORD, MB, NESTED_ROWS, Reading

STREAMED = {"pre_buffer": False, "buffer_size": MB // 4}
_USUAL_BYTES = 8 * MB
_MOST_BYTES = 32 * MB  # if every value were as long as the longest
_MOST_ROWS = 32_768
_UNKNOWN_ROWS = 512  # where nothing tells how long the values are
_PEEKED_ROWS = 256
_VALUE_BYTES = 32


def batch_rows(file: BinaryIO, source: pq.ParquetFile, number: int, reading: Reading) -> int:
    group = source.metadata.row_group(number)
    chunks = [group.column(i) for i in range(group.num_columns)]
    rows, most, size = max(group.num_rows, 1), _MOST_ROWS, 0
    texts = [i for i, c in enumerate(chunks) if c.physical_type == "BYTE_ARRAY" and c.has_dictionary_page]
    for i, chunk in enumerate(chunks):
        column = source.schema.column(i)
        size += chunk.num_values * (_VALUE_BYTES + max(column.length, 0))
        if column.max_repetition_level:  # it becomes JSON, which spells out the names for each value
            size, most = size + chunk.num_values * len(column.path), min(most, NESTED_ROWS)
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            most = min(most, _UNKNOWN_ROWS)
    if size > rows * 8 * MAX_RECORD:
        raise reading.refusal(f"its records are larger than the limit of {MAX_RECORD // MB} MB.")
    most = min(most, _USUAL_BYTES * rows // (group.total_byte_size + 1) + 1)
    if texts:
        encoded = pq.ParquetFile(file, metadata=source.metadata, read_dictionary=texts, **STREAMED)
        size += sum(_longest(encoded, number, i, min(most, _PEEKED_ROWS)) * chunks[i].num_values for i in texts)
    return int(min(most, _MOST_BYTES * rows // (size + 1) + 1))


def _longest(encoded: pq.ParquetFile, group: int, column: int, rows: int) -> int:
    """The length of the longest entry in a column's dictionary, all of which comes with the first value."""
    for batch in encoded.reader.iter_batches(rows, [group], column_indices=[column], use_threads=False):
        leaf = _leaf(batch[0])
        if not types.is_dictionary(leaf.type):  # Arrow expands decimals and JSON all the same
            return 0 if types.is_decimal(leaf.type) else _MOST_BYTES // _UNKNOWN_ROWS
        if len(leaf.dictionary):
            return int(pc.max(pc.binary_length(leaf.dictionary)).as_py())
    return 0


def _leaf(values: pa.Array) -> pa.Array:
    if isinstance(values.type, pa.BaseExtensionType):
        return _leaf(values.storage)
    if types.is_struct(values.type):
        return _leaf(values.field(0))
    return _leaf(values.values) if types.is_nested(values.type) else values
