"""Spell names and values for an expression."""

import re
from collections.abc import Iterable
from contextlib import suppress

from sqlglot import Tokenizer

from darpan_spark.errors import InvalidDefinition
from darpan_spark.expressions.parse import parse


def quoted(name: str) -> str:
    """
    >>> [quoted(name) for name in ("Debit", "Paid in", "null")]
    ['Debit', '`Paid in`', '`null`']
    """
    if re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and name.upper() not in Tokenizer.KEYWORDS:
        with suppress(InvalidDefinition):
            if any(parse(f"{name} IS NULL", qualified=False).find("field")):
                return name
    return "`{}`".format(name.replace("`", "``"))


def literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def one_of(field: str, values: Iterable[str | None]) -> str:
    """
    >>> one_of("flag", ["D", None])
    "flag = 'D' OR flag IS NULL"
    """
    values = set(values)
    texts = sorted(literal(value) for value in values if value)
    tests = [f"{field} IN ({', '.join(texts)})"] if texts[1:] else [f"{field} = {text}" for text in texts]
    return " OR ".join(tests + [f"{field} IS NULL"] * (None in values))
