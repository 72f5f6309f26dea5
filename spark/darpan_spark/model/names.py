"""The kinds of value that saved runs are made of."""

import unicodedata
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

Severity = Literal["INFO", "WARN", "ERROR"]
Format = Literal["csv", "tsv", "json", "jsonl", "xlsx", "parquet"]

# IDs become folder names and parts of partition keys.
Slug = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Text = Annotated[
    str,
    Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$"),
    AfterValidator(lambda text: unicodedata.normalize("NFC", text)),
]
Expression = Annotated[str, Field(min_length=1, max_length=20_000, pattern=r"^[^\x00]*$")]


def allowed(expression: str | None, *, qualified: bool) -> str | None:
    if expression:
        from darpan_spark.expressions.parse import parse  # sqlglot is slow to import

        parse(expression, qualified=qualified)
    return expression
