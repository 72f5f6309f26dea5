"""Decode JSON without changing a number or losing a member, and without building a large document."""

import json
import mmap
import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import msgspec
from msgspec import Raw

from darpan_spark.readers.reading import MB, Reading
from darpan_spark.readers.text import line_ends, occurrences, utf8_blocks

PIECE = MB // 4  # of JSON at once: more keeps objects alive long enough to cost garbage collections
_decode = msgspec.json.Decoder(float_hook=Raw).decode
_split_lines = msgspec.json.Decoder(Raw).decode_lines
_split = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | str | float | bool | None).decode
_MINUS_ZERO = re.compile(rb"-0[\s,\]}]")
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")
_TEXT = re.compile(rb"\S")


class RepeatedMember(Exception):
    """Decoders keep the last of two members of one name, and would lose the first in silence."""


def mapped(file: BinaryIO, reading: Reading) -> mmap.mmap:
    """The text in a temporary file, so that the system pages it in and out as it is read."""
    with tempfile.TemporaryFile() as spool:
        spool.writelines(utf8_blocks(file, reading))
        spool.flush()
        return mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ)


def release(text: mmap.mmap) -> None:
    """Give back the pages read so far, which would count as the process's memory."""
    if hasattr(mmap, "MADV_DONTNEED"):
        text.madvise(mmap.MADV_DONTNEED)


def documents(text: mmap.mmap, reading: Reading) -> Iterator[list[Raw]]:
    """The top-level values, checked but not decoded: one, or those of some lines at a time."""
    view, first = memoryview(text), _TEXT.search(text)
    second_line = text.find(b"\n", first.start() if first else 0) + 1
    in_lines = second_line and _TEXT.search(text, second_line) and _is_json(view[:second_line])
    start = 0
    while start < len(text):
        end = (in_lines and text.find(b"\n", start + PIECE) + 1) or len(text)
        try:
            yield _split_lines(view[start:end])
        except msgspec.DecodeError as error:
            cause, _, offset = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
            at = start + int(offset.rstrip(")")) if offset else end - 1
            for line in re.finditer(rb"\S.*", view[start:end]) if in_lines else ():
                if not _is_json(line[0]):
                    at = start + line.start()
                    break
            problem = f"the JSON is broken: {cause}." if offset else "the JSON is cut off."
            advice = "" if first and first[0] in b"[{" else " If the file is not JSON, set `format`."
            raise reading.refusal(problem + advice, line=line_ends(view[:at]) + 1) from None
        start = end


def split(value: Raw) -> Any:
    """Decode only the outermost object or array, leaving its contents as `Raw`."""
    parts = _split(value)
    if isinstance(parts, dict):
        inside = sum(1 + name.count(":") + occurrences(b":", memoryview(v)) for name, v in parts.items())
        if occurrences(b":", memoryview(value)) > inside:
            raise RepeatedMember
    return parts


def decoded(values: Sequence[Raw]) -> list[Any]:
    """Integers come as `int` or `Raw`, and all other numbers as `Raw`.

    >>> msgspec.json.encode(decoded([Raw("-0"), Raw("1.0E+2")]))
    b'[-0,1.0E+2]'
    """
    text = b"[%b]" % b",".join(values)
    # msgspec is the faster by far, but it reads -0 as 0. A member that it drops takes a colon along.
    if not _MINUS_ZERO.search(text) and not (b"\\" in text and _ESCAPED_COLON.search(text)):
        try:
            result = list(_decode(text))
            if occurrences(b":", msgspec.json.encode(result)) == occurrences(b":", text):
                return result
        except msgspec.ValidationError:  # an integer too long for `int`
            pass
    return list(json.loads(text, parse_int=Raw, parse_float=Raw, object_pairs_hook=_object))


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, value in members:
        if result.setdefault(name, value) != value:
            raise RepeatedMember(name)
    return result


def _is_json(text: bytes | memoryview) -> bool:
    try:
        msgspec.json.decode(text, type=Raw)
    except msgspec.DecodeError:
        return False
    return True
