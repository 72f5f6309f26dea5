"""Check records against a JSON Schema. Violations are warnings, and nothing is ever fetched."""

import json
import re
import signal
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from decimal import Decimal
from typing import IO, Any, cast

import msgspec

from darpan_spark.errors import counted
from darpan_spark.readers.fields import positions
from darpan_spark.readers.reading import Chunk, Reading
from darpan_spark.runtime import schema_worker

_AT_ONCE = 100  # records
_SECONDS = 2  # for those, and one more for each `_BYTES_A_SECOND` of them
_BYTES_A_SECOND = 50_000
_MOST_KINDS = 20
_MOST_ROWS = 5
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?")
_encode = msgspec.json.Encoder(decimal_format="number").encode


def validated(chunks: Iterable[Chunk], reading: Reading) -> Generator[Chunk, None, None]:
    """Pass on a table's records, checking each as an object of its values that are not blank."""
    with closing(Violations(reading)) as violations:
        for chunk in chunks:
            violations.check_table(chunk)
            yield chunk
        violations.report()


def validated_json(pieces: Iterable[list[Any]], reading: Reading) -> Iterator[list[Any]]:
    with closing(Violations(reading)) as violations:
        for records in pieces:
            violations.check(records)
            yield records
        violations.report()


class Violations:
    """Counts what breaks a source's schema, by field and keyword."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._row = reading, 0
        self._counts: Counter[str] = Counter()
        self._rows: defaultdict[str, list[int]] = defaultdict(list)
        whole = reading.source.json_schema or {}
        self._schema = _of_a_record(whole, reading.records or "")
        pipe = subprocess.PIPE
        command = [sys.executable, "-P", schema_worker.__file__]
        self._worker = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self._input, self._output = cast(IO[bytes], self._worker.stdin), cast(IO[bytes], self._worker.stdout)
        self._send(_encode([whole, self._schema]))

    def close(self) -> None:
        with suppress(BrokenPipeError), self._worker:
            self._worker.kill()

    def check_table(self, chunk: Chunk) -> None:
        properties = self._schema.get("properties", {})
        known = list(dict.fromkeys([*properties, *self._schema.get("required", ())]))
        records: list[dict[str, Any]] = [{} for _ in range(chunk.rows)]
        for field, values in chunk.columns.items():
            name = next((known[i] for i in positions(field.name, known)), field.name)
            wanted = properties[name].get("type", []) if isinstance(properties.get(name), dict) else []
            for record, text in zip(records, values.to_pylist(), strict=True):
                if text is not None:
                    record[name] = _typed(text, wanted, self._reading.source.decimal)
        self.check(records)

    def report(self) -> None:
        for kind, count in list(self._counts.items())[:_MOST_KINDS]:
            rows = ", ".join(f"row {row:,}" for row in self._rows[kind])
            more = f" and {count - _MOST_ROWS:,} more" if count > _MOST_ROWS else ""
            self._reading.warn(f"{kind} in {rows}{more}.")
        if (rest := len(self._counts) - _MOST_KINDS) > 0:
            self._reading.warn(f"the schema is broken in {counted(rest, 'more way')}.")

    def check(self, records: list[Any]) -> None:
        for start in range(0, len(records), _AT_ONCE):
            self._reading.check_stop()
            for kinds in self._violations(records[start : start + _AT_ONCE]):
                self._row += 1
                for kind in kinds:
                    self._counts[kind] += 1
                    if self._counts[kind] <= _MOST_ROWS:
                        self._rows[kind].append(self._row)

    def _violations(self, records: list[Any]) -> list[list[str]]:
        text = _encode(records)
        self._send(b"[%b,%f]" % (text, _SECONDS + len(text) / _BYTES_A_SECOND))
        if answer := self._output.readline():
            violations: list[list[str]] | None = json.loads(answer)
            if violations is None:
                raise self._reading.refusal("a $ref in `schema` leads nowhere, or in a circle.")
            return violations
        rows = f"rows {self._row + 1:,} to {self._row + len(records):,}" if records[1:] else f"row {self._row + 1:,}"
        if self._worker.wait() == -signal.SIGPROF:
            raise self._reading.refusal(
                f"checking {rows} against `schema` takes too long. Simplify its patterns, "
                "above all a repeat within a repeat such as (a+)+, and choices that refer to further choices."
            )
        raise self._reading.refusal(
            f"checking {rows} against `schema` failed with code {self._worker.returncode}. Simplify the schema."
        )

    def _send(self, line: bytes) -> None:
        with suppress(BrokenPipeError):  # the missing answer tells that the worker has ended
            self._input.write(line + b"\n")
            self._input.flush()


def _of_a_record(schema: dict[str, Any], path: str) -> dict[str, Any]:
    """A schema may describe one record, or the whole document around the records."""
    inner: Any = schema
    for name in [*filter(None, path.split(".")), None]:
        while isinstance(inner.get("items"), dict):
            inner = inner["items"]
        if name and not isinstance(inner := inner.get("properties", {}).get(name), dict):
            return _of_a_record(schema, "")
    return dict(inner)


def _typed(text: str, wanted: str | list[str], decimal: str) -> object:
    """A table has only text, so text that spells the wanted type counts as that type."""
    if ("number" in wanted or "integer" in wanted) and _NUMBER.fullmatch(plain := text.replace(decimal, ".")):
        return Decimal(plain)
    if "boolean" in wanted and text.lower() in ("true", "false"):
        return text.lower() == "true"
    return text
