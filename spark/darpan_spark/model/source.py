"""One side of a comparison, as users write it."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from darpan_spark.model.documents import Document
from darpan_spark.model.feeds import JUDGING, NESTED, PREPARING, READING, Feeds
from darpan_spark.model.names import Expression, Format, Text, allowed
from darpan_spark.values.date_formats import layout_of
from darpan_spark.values.notation import Normalizer
from darpan_spark.values.zones import zone_names


class KeyField(Document):
    field: Annotated[Text, READING]  # by which readers find the header
    normalizer: Annotated[Normalizer | None, PREPARING] = None


def _key_fields(key: object) -> object:
    fields = key if isinstance(key, list | tuple) else [key]
    return [{"field": field} if isinstance(field, str | int) else field for field in fields]


Key = Annotated[
    tuple[KeyField, ...],
    Field(max_length=32),
    BeforeValidator(_key_fields, json_schema_input_type=list[KeyField | str] | str),
]


class Group(Document):
    sum: tuple[Text, ...] = ()


_READS_TIMES = Feeds(lambda source: "normalized_datasets" if source.where else "rule_diffs")


class Source(Document):
    """How to read one side and which of its records to compare."""

    label: Annotated[Text | None, JUDGING] = None
    key: Annotated[Key, NESTED] = ()
    format: Annotated[Format | None, READING] = None
    records: Annotated[Text | None, READING] = None
    delimiter: Annotated[Annotated[str, Field(pattern=r"^[\t\x01-\x08\x1c-\x1f !#-~]$")] | None, READING] = None
    encoding: Annotated[Text | None, READING] = None
    header: Annotated[bool | tuple[Text, ...], READING] = Field(
        True, description="`false`, or the names, if the file has none"
    )
    skip_rows: Annotated[Annotated[int, Field(ge=0, le=10_000)] | None, READING] = None
    sheet: Annotated[Text | None, READING] = None
    decimal: Annotated[Literal[".", ","], READING] = "."
    date_format: Annotated[Text | None, _READS_TIMES] = None
    timezone: Annotated[Text, _READS_TIMES] = "UTC"
    where: Annotated[Expression | None, PREPARING] = None
    group: Annotated[Group | None, PREPARING] = None
    json_schema: Annotated[dict[str, Any] | None, READING] = Field(None, alias="schema")

    @field_validator("format", mode="before")
    @classmethod
    def _any_case(cls, name: object) -> object:
        return name.lower() if isinstance(name, str) else name

    @field_validator("delimiter", mode="before")
    @classmethod
    def _spelt_tab(cls, delimiter: object) -> object:
        return "\t" if delimiter in ("\\t", "tab") else delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            if name:
                "".encode(codecs.lookup(name).name)
        except (LookupError, UnicodeError):
            raise ValueError(f'unknown encoding "{name}". Try utf-8, utf-16 or cp1252.') from None
        return name

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        return known_timezone(name)

    @field_validator("date_format")
    @classmethod
    def _known_directives(cls, date_format: str | None) -> str | None:
        if date_format:
            layout_of(date_format)
        return date_format

    @field_validator("where")
    @classmethod
    def _allowed_filter(cls, where: str | None) -> str | None:
        return allowed(where, qualified=False)

    @field_validator("json_schema")
    @classmethod
    def _valid_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is None:
            return None
        from darpan_spark.model.json_schema import checked_schema

        return checked_schema(schema)

    def reads_values_like(self, other: "Source") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in VALUE_SETTINGS)


VALUE_SETTINGS = ("decimal", "date_format", "timezone")


def known_timezone(name: str) -> str:
    if name != "UTC" and name not in zone_names():
        raise ValueError(f'unknown time zone "{name}". Use a name such as Europe/Berlin.')
    return name
