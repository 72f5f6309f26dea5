from decimal import Decimal

import psutil
import pytest

from darpan_spark.model.json_schema import checked_schema
from readers.staging import read, refusal

RECORD = {
    "type": "object",
    "required": ["v"],
    "properties": {"id": {"type": "integer"}, "v": {"type": "number", "multipleOf": Decimal("0.01")}},
}
RECORDS = '[{"id": 1.0, "v": 0.07}, {"id": "secret", "v": 1}, {"id": 3}, {"id": 4, "v": 0.001}]'


@pytest.mark.parametrize(
    ("text", "name", "given_settings"),
    [
        (RECORDS, "a.json", {"schema": RECORD}),
        (RECORDS, "a.json", {"schema": {"items": {"$ref": "#/$defs/r"}, "$defs": {"r": RECORD}}}),
        (
            f'{{"a": {RECORDS}}}',
            "a.json",
            {"records": "a", "schema": {"properties": {"a": {"items": RECORD}}}},
        ),
        ("ID;v\n1;0,07\nsecret;1\n3;\n4;0,001\n", "a.csv", {"schema": RECORD, "decimal": ","}),
    ],
)
def test_violations_are_warnings_with_the_row_and_without_the_value(text, name, given_settings):
    assert read(text, name, **given_settings).warnings == [
        '"id" breaks the schema\'s `type` in row 2.',
        "the record breaks the schema's `required` ('v' is a required property) in row 3.",
        '"v" breaks the schema\'s `multipleOf` in row 4.',
    ]


def test_many_violations_of_a_kind_make_one_warning():
    assert read("id,v\n" + "x,1\n" * 7, schema=RECORD).warnings == [
        '"id" breaks the schema\'s `type` in row 1, row 2, row 3, row 4, row 5 and 2 more.'
    ]


def test_a_checked_schema_is_plain_json():
    assert checked_schema({"multipleOf": Decimal("0.01")}) == {"multipleOf": 0.01}


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ({"type": "text"}, "not a valid JSON Schema"),
        ({"pattern": "("}, "not a valid JSON Schema"),
        ({"$schema": 5}, "not a valid JSON Schema"),
        ({"items": {"$ref": "other.json"}}, "is never fetched"),
    ],
)
def test_a_bad_schema_is_refused(schema, problem):
    with pytest.raises(ValueError, match=problem):
        checked_schema(schema)


@pytest.mark.parametrize("reference", ["#/$defs/absent", "#"])
def test_a_reference_that_never_resolves_is_refused(reference):
    assert refusal("id\n1\n", schema={"$ref": reference}).startswith("a $ref in `schema` leads nowhere")


def test_a_name_that_the_schema_lacks_is_not_quoted():
    schema = {"properties": {"by": {"additionalProperties": {"type": "string"}}}}
    assert read('{"id": 1, "by": {"secret": 1}}', "a.json", schema=schema).warnings == [
        '"by.*" breaks the schema\'s `type` in row 1.'
    ]


NESTED = "^(a+)+$"
CHOICES = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(50)} | {"d50": False}


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"id": {"pattern": NESTED}}},
        {"patternProperties": {NESTED: {}}},
        {"additionalProperties": False, "patternProperties": {NESTED: {}}},
        {"unevaluatedProperties": False, "allOf": [{"patternProperties": {NESTED: {}}}]},
        {"$ref": "#/$defs/d0", "$defs": CHOICES},
    ],
)
def test_a_check_that_would_never_end_is_refused_and_leaves_no_process(schema, monkeypatch):
    monkeypatch.setattr("darpan_spark.readers.schema._SECONDS", 0.2)
    before, text = set(psutil.Process().children()), "a" * 60 + "!"
    assert refusal(f"id,{text}\n{text},1\n", schema=schema).startswith(
        "checking row 1 against `schema` takes too long."
    )
    assert set(psutil.Process().children()) <= before
