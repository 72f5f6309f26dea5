"""Spell Parquet's old INT96 times, which span more years to the nanosecond than any Arrow type.

Read in milliseconds they lose digits, and in nanoseconds they wrap around outside 1677 to 2262.
The two readings together are exact.
"""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types


def exact_times(coarse: pa.Array, fine: pa.Array) -> pa.Array:
    """A column read in milliseconds, with each INT96 time in it replaced by its text."""
    kind = coarse.type
    if kind == fine.type:
        return coarse
    if types.is_struct(kind):
        members = list(map(exact_times, coarse.flatten(), fine.flatten()))
        return pa.StructArray.from_arrays(members, kind.names, mask=coarse.is_null())
    if types.is_map(kind):
        keys, items = exact_times(coarse.values, fine.values).flatten()
        return pa.MapArray.from_arrays(coarse.offsets, keys, items, mask=coarse.is_null())
    if types.is_nested(kind):
        coarse, fine = (each.cast(pa.list_(each.type.value_field)) for each in (coarse, fine))
        return pa.ListArray.from_arrays(coarse.offsets, exact_times(coarse.values, fine.values), mask=coarse.is_null())
    # This product wraps around as the nanoseconds did.
    rest = pc.subtract(fine.cast(pa.int64()), pc.multiply(coarse.cast(pa.int64()), 1_000_000))
    digits = pc.ascii_lpad(rest.cast(pa.string()), 6, "0")
    text = pc.binary_join_element_wise(coarse.cast(pa.timestamp("ms")).cast(pa.string()), digits, "")
    return pc.replace_substring(pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), "."), " ", "T")
