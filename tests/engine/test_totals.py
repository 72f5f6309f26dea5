import random
from collections import defaultdict
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from darpan_spark.errors import EngineFailed
from darpan_spark.rules import rule_diffs


def plainly(left, right, grouped):
    by_key, parts = (defaultdict(list), defaultdict(list)), defaultdict(Decimal)
    for amounts, rows in zip(by_key, (left, right), strict=True):
        for key, amount in rows:
            amounts[key].append(Decimal(amount))
    for key in {*by_key[0], *by_key[1]}:
        ones, others = by_key[0][key], by_key[1][key]
        part = "changed" if ones and others else "only_in_left" if ones else "only_in_right"
        part = "duplicates" if len(others) > 1 or (len(ones) > 1 and not grouped) else part
        parts[part if key else "no_key"] += sum(ones) - sum(others)
    return {name: amount for name, amount in parts.items() if amount}


@pytest.mark.parametrize(
    ("agreeing", "left", "rule"),
    [
        (0, {}, {}),
        (90, {}, {}),
        (90, {}, {"op": "<="}),
        (90, {"group": {"sum": ["v"]}}, {}),
        (90, {"timezone": "CET"}, {}),
    ],
)
def test_each_part_of_the_gap_is_what_plain_python_finds(compare, agreeing, left, rule):
    chance = random.Random(agreeing)
    same = [[f"k{n}", f"{n}.25"] for n in range(agreeing)]
    sides = [
        same + [[chance.choice(["", *"abcdefghijklmnop"]), f"{chance.randrange(-999, 999)}.{n}"] for n in range(16)]
        for _ in "lr"
    ]
    rules = [{"field": "v", "as": "number", **rule}]
    totals = (
        compare(*([["id", "v"], *rows] for rows in sides), key="id", left=left, rules=rules).summary.rules[0].totals
    )
    names = ("only_in_left", "only_in_right", "duplicates", "no_key", "changed")
    found = {name: Decimal(getattr(totals, name)) for name in names if Decimal(getattr(totals, name))}
    assert found == plainly(*sides, grouped="group" in left)
    assert "changed" in found


def test_totals_that_do_not_add_up_give_no_result(compare, monkeypatch):
    def after_a_change_to_a_settled_pair(engine, comparison, base, folder):
        (path,) = base.normalized.staged.records["left"].parts()
        staged = pq.read_table(path.path)
        pq.write_table(staged.set_column(2, "c1", pa.array(["1"] * 19 + ["2"])), path.path)
        return find(engine, comparison, base, folder)

    find, rows = rule_diffs.find_rule_diffs, [["id", "v"], *([n, 1] for n in range(20))]
    monkeypatch.setattr(rule_diffs, "find_rule_diffs", after_a_change_to_a_settled_pair)
    with pytest.raises(EngineFailed, match='rule "v" do not add up'):
        compare(rows, rows, key="id", rules=[{"field": "v", "as": "number"}])
