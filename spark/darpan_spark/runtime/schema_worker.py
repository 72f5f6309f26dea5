"""The process that checks records against a JSON Schema. It is run as a script, so that it starts quickly.

A pattern or a `$ref` can take for ever, and `re` holds the GIL all the while, so no thread could be stopped.
The first line of input holds the schemas. Each later one holds records and the time allowed for them, and is
answered by a line with each record's violations, or `null` if a `$ref` cannot be followed.
"""

import json
import signal
import sys
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable


def main() -> None:
    lines = (json.loads(line, parse_float=_number, parse_int=_number) for line in sys.stdin.buffer)
    whole, of_a_record = next(lines)
    # An empty registry, since the default one fetches what it does not have.
    validator = dialect(whole)(whole, registry=Registry()).evolve(schema=of_a_record)
    declared = {name for keyword, member in members(whole) if keyword == "properties" for name in _names(member)}
    for records, seconds in lines:
        # Processor time, so that a busy machine is no fault. The signal ends the process, even an orphaned one.
        signal.setitimer(signal.ITIMER_PROF, float(seconds))
        try:
            answer = [_violations(validator, record, declared) for record in records]
        except (Unresolvable, RecursionError):
            answer = None
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(answer), flush=True)


def dialect(schema: dict[str, Any]) -> Any:
    return validators.validator_for(schema, default=Draft202012Validator)


def members(value: object) -> Iterator[tuple[str, object]]:
    """Every name in a schema, at any depth, with its value."""
    if isinstance(value, dict):
        yield from value.items()
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from members(inner)


def _names(properties: object) -> list[str]:
    return list(properties) if isinstance(properties, dict) else []


def _number(text: str) -> int | Decimal:
    number = Decimal(text)  # as a float, 0.07 is no multiple of 0.01
    return int(number) if number.adjusted() < 100 and number == number.to_integral_value() else number


def _violations(validator: Any, record: object, declared: set[str]) -> list[str]:
    try:
        return list(dict.fromkeys(_described(error, declared) for error in validator.iter_errors(record)))
    except ArithmeticError:
        return ["a number is too long to check against the schema"]


def _described(error: ValidationError, declared: set[str]) -> str:
    # The library's other messages quote the value, and a name that the schema lacks may be data too.
    path = ".".join("[*]" if isinstance(s, int) else s if s in declared else "*" for s in error.absolute_path)
    subject = f'"{path.replace(".[*]", "[*]")}"' if path else "the record"
    detail = f" ({error.message})" if error.validator == "required" else ""
    return f"{subject} breaks the schema's `{error.validator or 'false'}`{detail}"


if __name__ == "__main__":
    main()
