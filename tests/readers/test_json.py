import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darpan_spark.readers.fields import AmbiguousField, UnknownField, cleaned
from readers.staging import read, refusal

TWICE = 'an object holds a name twice, so either value could be meant. It is "v".'
ORDERS = '{"n": 2, "data": {"orders": [{"id": 1, "lines": [{"sku": "a"}, {"sku": "b"}]}, {"id": 2}]}}'


@pytest.mark.parametrize("name", ["a.json", "a.JSONL"])
@pytest.mark.parametrize("key", ["id", "$.id", "$[*].id", "ID"])
@pytest.mark.parametrize(
    "text", ['[\n{"id": 1},\n{"id": 2}]', '\ufeff{"id": 1}\r\n\r\n{"id": 2}', '{\n"id": 1\n}\n{\n"id": 2\n}']
)
def test_arrays_and_lines_read_alike(text, key, name):
    assert read(text, name, key=key).table == [["id"], ["1"], ["2"]]


@pytest.mark.parametrize(
    "given_settings",
    [
        {"records": "data.orders"},
        {"records": "$.Data.orders[*]"},
        {"key": "$.data.orders[*].id"},
        {"records": "data.orders", "key": "data.orders[*].id"},
        {"records": "data", "key": "orders[*].id"},
    ],
)
def test_records_and_key_paths_lead_to_the_same_records(given_settings):
    result = read(ORDERS, "a.json", **given_settings)
    assert result.table == [["id", "lines"], ["1", '[{"sku":"a"},{"sku":"b"}]'], ["2", None]]
    spellings = ["lines", " LINES", "$.lines", "$[*].lines", "$.data.orders[*].lines", "data.orders.lines"]
    assert {result.staged.index(spelling) for spelling in spellings} == {1}
    with pytest.raises(UnknownField):
        result.staged.index("other[*].lines")


def test_a_path_enters_nested_arrays_and_counts_where_it_cannot():
    result = read(ORDERS, "a.json", key="data.orders[*].lines[*].sku")
    assert result.table == [["sku"], ["a"], ["b"]]
    assert result.warnings == ['the path "data.orders.lines" is absent from 1 value.']


@pytest.mark.parametrize("number", ["-0", "-0.0", "1.0E+2", "1e999", "0.10", "9007199254740993", "9" * 5000], ids=len)
def test_numbers_stay_as_written(number):
    text = f'[{{"id": {number}, "v": [{number}, "{number}"]}}, {{"id": "x"}}]'
    assert read(text, "a.json").table[1] == [number, f'[{number},"{number}"]']


def test_objects_are_flattened_and_arrays_are_one_value():
    text = '[{"id": true, "a": {"b": {"c": " x "}, "d": [{"z": 1, "y": null}], "e": {}}}, {"a": "y"}, null]'
    assert read(text, "a.json").table == [
        ["id", "a", "a.b.c", "a.d", "a.e"],
        ["true", None, "x", '[{"y":null,"z":1}]', None],
        [None, "y", None, None, None],
        [None, None, None, None, None],
    ]


def test_numbers_follow_the_decimal_mark_of_their_side():
    text = '[{"id": 1.234, "v": 1.5}, {"id": 2, "v": "1.234"}]'
    assert read(text, "a.json", decimal=",").table[1:] == [["1,234", "1,5"], ["2", "1.234"]]


def test_a_dotted_name_does_not_overwrite_a_nested_one():
    result = read('[{"id": 1, "a.b": 2, "a": {"b": 3}}]', "a.json")
    assert result.table == [["id", "a.b", "a.b"], ["1", "2", "3"]]
    with pytest.raises(AmbiguousField):
        result.staged.index("a.b")


@pytest.mark.parametrize("text", ["[]", '{"orders": []}', '{"orders": null}'])
def test_no_records_is_no_error(text):
    assert read(text, "a.json", records="orders").table == [[]]


@pytest.mark.parametrize("layout", ["document", "lines"])
def test_a_field_first_seen_in_the_last_record_of_a_large_file_is_kept(layout):
    records = [{"id": str(n), "v": "x" * 200} for n in range(12_000)] + [{"id": "z", "late": "y"}]
    if layout == "lines":
        result = read("\n".join(map(json.dumps, records)), "a.jsonl")
    else:
        result = read(json.dumps({"a": {"b": records}}), "a.json", records="a.b")
    assert result.table == [["id", "v", "late"], *([r["id"], r.get("v"), r.get("late")] for r in records)]


@pytest.mark.parametrize(
    ("text", "given_settings", "start"),
    [
        ('[{"id": 1},\n{"id": "secret', {}, "line 2: the JSON is cut off."),
        ('{"id": 1}\n{"id": 2,\n{"id": 3}\n', {}, "line 2: the JSON is broken"),
        ('[{"id": NaN}]', {}, "line 1: the JSON is broken"),
        ('[{"id": "\\ud83d and so on"}]', {}, "line 1: the JSON is broken"),
        ("id,v\nsecret,1\n", {}, "line 1: the JSON is broken: invalid character. If the file is not JSON"),
        ('[{"id": 1, "v": 1, "v": "secret"}]', {}, TWICE),
        ('[{"id": "\\u003a", "v": 1, "v": 2}]', {}, TWICE),
        ('[{"id": 1, "v": 1, "v": true}]', {}, TWICE),
        (f'{{"a": [{{"id": "{"x" * 2**20}"}}], "a": []}}', {"records": "a"}, "an object holds a name twice"),
        ('[{"id": 1}, "secret"]', {}, "row 2: the record is not an object."),
        (
            ORDERS,
            {"records": "data.order"},
            'there is nothing at "data.order". Where it ends, the names are "or',
        ),
        (
            ORDERS,
            {"key": ["n", "data.orders[*].id"]},
            'the key fields "n", "data.orders[*].id" sit under diff',
        ),
        (
            ORDERS,
            {},
            'there is no field "id". The fields are "n", "data.orders". If the records are in one of its',
        ),
        ('{"id": 1, "a": ' + '{"a": ' * 101 + "1" + "}" * 102, {}, "values are nested more than 100 deep"),
        ('[{"id": 1, "secret": 1, "secret": 2}]', {}, "an object holds a name twice"),
        ('{"secret": {"id": 1}}', {"records": "a"}, 'there is nothing at "a". Where it ends, the names are "secret"'),
        ('{"secret": [{"id": 1}]}', {}, 'there is no field "id". The fields are "secret".'),
        (json.dumps({"id": 1, "secret" * 2000: {"a": 1}}), {}, "the name of a field is over 10,000 characters"),
        ("[" * 100_000, {}, "values are nested more than 100 deep"),
        (json.dumps([{"id": 1, f"f{n}": 1} for n in range(2000)]), {}, "there are more than 2,000 fields"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_broken_json_is_refused_with_the_cause(text, given_settings, start):
    assert refusal(text, "a.json", **given_settings).startswith(start)


def test_the_warning_about_a_wrapper_does_not_name_its_members():
    assert read('{"id": 1, "secret": [{"id": 2}]}', "a.json").warnings == [
        "the whole file is read as one record. If the records are in one of its arrays, set `records`."
    ]


def test_many_fields_that_few_records_have_take_little_memory(largest_allocation):
    nested = {f"a{i}": {f"b{j}": 1 for j in range(100)} for i in range(100)}
    text = json.dumps([nested, *[{}] * 20_000], separators=(",", ":"))
    assert refusal(text, "a.json").startswith("there are more than 2,000 fields")
    assert largest_allocation() < 100 * 2**20


def leaves(value, name):
    if isinstance(value, dict):
        return {k: v for member in value for k, v in leaves(value[member], f"{name}.{member}").items()}
    if not isinstance(value, str | None):
        value = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return {name: cleaned(value)} if value and cleaned(value) else {}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text('e:," \r\n\u0301-0', max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(VALUES, min_size=1, max_size=4))
def test_every_leaf_ends_up_under_its_path(values):
    fields, *rows = read(json.dumps([{"id": None, "v": value} for value in values]), "a.json").table
    found = [{name: text for name, text in zip(fields, row, strict=True) if text} for row in rows]
    assert found == [leaves(value, "v") for value in values]


def test_an_object_that_is_sometimes_null_is_not_a_blank_field():
    records = [{"id": "x" * 200, "a": None, "b": None}] * 6_000 + [{"id": "y", "a": {"c": 1}}]
    assert read(json.dumps(records), "a.json").staged.fields == ("id", "a.c", "b")
