from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st
from upath import UPath

from darpan_spark.runtime.files import stream
from darpan_spark.runtime.merge import merge
from darpan_spark.runtime.table import Table

ROWS = st.lists(st.tuples(st.sampled_from([None, "", "a", "B", "é", "😀"]), st.integers(0, 5)), max_size=20)


def in_order(rows):
    return sorted(rows, key=lambda row: (row[0] is not None, row[0] or "", row[1]))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(ROWS, min_size=1, max_size=4), st.integers(1, 12))
def test_merging_ordered_tables_is_sorting_them_all(runs, size):
    with TemporaryDirectory() as scratch:
        tables, schema = [], pa.schema({"a": pa.string(), "b": pa.int64()})
        for number, rows in enumerate(runs):
            (folder := UPath(scratch, str(number))).mkdir()
            table = pa.Table.from_pylist([{"a": a, "b": b} for a, b in in_order(rows)], schema)
            pq.write_table(table, f"{folder}/part.parquet")
            tables.append(Table.written_to(folder))
        merged = merge(tables, ["a", "b"], size, UPath(scratch, "merged"))
        found = [(row["a"], row["b"]) for batch in stream(merged.parts()) for row in batch.to_pylist()]
    assert found == in_order(row for rows in runs for row in rows)
