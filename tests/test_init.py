import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from upath import UPath

from darpan.cli.main import execute
from darpan_spark.documents import load_documents
from darpan_spark.model import SavedRun
from darpan_spark.readers import stage
from support.comparing import as_csv

EXAMPLES = Path(__file__).parents[1] / "examples"


def suggested(left, right, *options):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run.yaml")
        assert execute(["init", str(left), str(right), "--out", str(out), *options]) == 0
        return SavedRun.model_validate(load_documents(out)[0])


def files(folder, left, right):
    paths = Path(folder, "left.csv"), Path(folder, "right.csv")
    for path, text in zip(paths, (left, right), strict=True):
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return paths


def test_nested_orders_are_paired_with_an_export_by_their_values():
    run = suggested(EXAMPLES / "orders/shop.json", EXAMPLES / "orders/erp.csv")
    assert run.left.written() == {
        "label": "shop.json",
        "records": "data.orders.edges",
        "key": [{"field": "node.id", "normalizer": "SHOPIFY_GID_TAIL"}],
    }
    assert [(rule.left, rule.right, rule.read_as) for rule in run.rules] == [
        ("node.createdAt", "ordered_at", "timestamp"),
        ("node.financialStatus", "status", "auto"),
        ("node.customer.name", "customer", "auto"),
        ("node.total.amount", "amount", "number"),
        ("node.total.currencyCode", "currency", "auto"),
    ]


def test_ledger_lines_are_grouped_and_read_in_their_own_notation():
    run = suggested(EXAMPLES / "payouts/payouts.csv", EXAMPLES / "payouts/ledger.csv")
    assert run.comparison().right.written() == {
        "label": "ledger.csv",
        "key": [{"field": "Reference", "normalizer": "CASE_FOLD"}],
        "decimal": ",",
        "date_format": "%d.%m.%Y",
        "group": {"sum": ["Amount"]},
    }


def test_a_key_grows_until_it_stops_repeating():
    run = suggested(EXAMPLES / "migration/old.csv", EXAMPLES / "migration/new.jsonl")
    assert [key.field for key in run.left.key] == [key.field for key in run.right.key] == ["account", "line"]


def test_an_ambiguous_date_format_is_left_to_the_user(tmp_path, capsys):
    paths = files(tmp_path, "id,day\n1,03/04/2026\n", "id,day\n1,13/04/2026\n")
    run = suggested(*paths)
    assert (run.left.date_format, run.right.date_format) == (None, "%d/%m/%Y")
    execute(["init", *map(str, paths)])
    assert '# date_format: "%d/%m/%Y"\n  # date_format: "%m/%d/%Y"\n' in capsys.readouterr().out


def test_stated_settings_are_used_and_kept(tmp_path):
    run = suggested(*files(tmp_path, "id\né\n".encode("cp1252"), "id\né\n"), "--left", "encoding=cp1252")
    assert run.left.written() == {"label": "left.csv", "encoding": "cp1252", "key": [{"field": "id"}]}


def test_no_file_is_overwritten(tmp_path, capsys):
    left, right = files(tmp_path, "id\n1\n", "id\n1\n")
    assert execute(["init", str(left), str(right), "--out", str(right)]) == 2
    assert "exists already" in capsys.readouterr().err
    assert right.read_text() == "id\n1\n"


@pytest.mark.parametrize("right", ["id,v\n", "other,w\nx,y\n", "id,v,v\n1,2,3\n"])
def test_files_with_little_in_common_still_get_a_valid_saved_run(tmp_path, right):
    assert suggested(*files(tmp_path, "id,v\n1,2\n", right)).comparison().left.key[0].field == "id"


NAMES = st.sampled_from(["null", "no", "007", "$.a", "a: b", "#c", "a\nb", "[x]", "{", "~", "\x85x\u2028y\x7f"])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(NAMES | st.text(min_size=1, max_size=4).map("n{}".format), min_size=2, max_size=4), st.booleans())
def test_every_suggested_field_is_found_whatever_its_name(names, as_json):
    names = [f"{name}{'_' * i}" for i, name in enumerate(names)]
    rows = [[f"{row}-{column}" for column in range(len(names))] for row in "abc"]
    text = json.dumps([dict(zip(names, row, strict=True)) for row in rows]) if as_json else as_csv([names, *rows])
    with tempfile.TemporaryDirectory() as folder:
        path = UPath(folder, "a.json" if as_json else "a.csv")
        path.write_bytes(text.encode())
        comparison = suggested(path, path).comparison()
        staged = stage(path, path.name, comparison.left, UPath(folder, "staged"))
    named = [comparison.left.key[0].field, *(rule.field for rule in comparison.rules)]
    assert (staged.rows, sorted(map(staged.index, named))) == (3, list(range(len(names))))
