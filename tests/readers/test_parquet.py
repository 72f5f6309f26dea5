import io
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from readers.staging import read, refusal


def parquet(values: pa.Array) -> bytes:
    file = io.BytesIO()
    pq.write_table(pa.table({"id": range(len(values)), "v": values}), file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (" e\u0301 ", pa.large_string(), "é"),
        ("x", pa.dictionary(pa.int8(), pa.string()), "x"),
        (2**64 - 1, pa.uint64(), "18446744073709551615"),
        (True, pa.bool_(), "true"),
        (0.1, pa.float32(), "0.1"),
        (1e22, pa.float64(), "10000000000000000000000"),
        (float("nan"), pa.float64(), "nan"),
        (Decimal("12345678901234567.890"), pa.decimal128(38, 3), "12345678901234567.890"),
        (Decimal(0), pa.decimal256(50, 10), "0.0000000000"),
        (date(2026, 3, 1), pa.date32(), "2026-03-01"),
        (time(10, 0), pa.time64("us"), "10:00:00"),
        (1_000_000_001, pa.timestamp("ns"), "1970-01-01T00:00:01.000000001"),
        (datetime(2026, 3, 1, tzinfo=UTC), pa.timestamp("us", "Asia/Tokyo"), "2026-03-01T00:00:00Z"),
        (timedelta(days=1, milliseconds=500), pa.duration("ms"), "24:00:00.5"),
        (timedelta(0), pa.duration("ns"), "00:00:00"),
        (UUID(int=1).bytes, pa.uuid(), "00000000-0000-0000-0000-000000000001"),
        (b"abc", pa.binary(), "abc"),
        (b"\xff\x00", pa.binary(2), "\\xff00"),
        (None, pa.null(), None),
        ([Decimal("1.50"), None], pa.list_(pa.decimal128(5, 2)), "[1.50,null]"),
        ([{"b": date(2026, 3, 1), "a": [1]}], None, '[{"a":[1],"b":"2026-03-01"}]'),
    ],
    ids=str,
)
def test_each_type_becomes_exact_text(value, kind, text):
    content = parquet(pa.array([value, None], kind))
    assert read(content, "a.parquet").table == [["id", "v"], ["0", text], ["1", None]]


@pytest.mark.parametrize("kind", [pa.struct([("a", pa.int8())]), pa.map_(pa.string(), pa.int8())], ids=str)
def test_structs_and_maps_become_dotted_fields(kind):
    fields, *rows = read(parquet(pa.array([None, {"a": 1}], kind)), "a.parquet").table
    assert [row[fields.index("v.a")] for row in rows] == [None, "1"]


def test_numbers_follow_the_decimal_mark_of_their_side():
    assert read(parquet(pa.array([1.234])), "a.parquet", decimal=",").table[1] == ["0", "1,234"]


def test_a_file_without_rows_keeps_its_fields():
    assert read(parquet(pa.array([], pa.string())), "a.parquet").table == [["id", "v"]]


def test_text_that_is_not_utf8_is_refused():
    content = parquet(pa.array([b"secret\xff"]).view(pa.string()))
    assert refusal(content, "a.parquet") == 'column "v" (string) holds a value that has no text form.'


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_are_their_shortest_text(numbers):
    rows = read(parquet(pa.array(numbers)), "a.parquet").table[1:]
    assert [Decimal(text) for _, text in rows] == [Decimal(repr(number)) for number in numbers]
