"""The passes against a few lines of plain Python, and what results say about them."""

import random
from collections import defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import product

import pytest

from darpan_spark.errors import RuleFailed
from darpan_spark.match import links

FIELDS = ["name", "amount", "day", "ref", "slip", "kind"]
AMOUNT, WINDOW = {"field": "amount", "as": "number"}, {"field": "day", "as": "date", "tolerance": "2d"}
EQUAL = [AMOUNT, AMOUNT, {"field": "ref"}, {"field": "day", "as": "date"}]
OTHERS = [
    WINDOW,
    {**AMOUNT, "tolerance": "1"},
    {**AMOUNT, "tolerance": "25%"},
    {"field": "ref", "if_present": True},
    {**WINDOW, "if_present": True},
    {"check": "left.kind <> right.kind"},
]


def read(condition, text):
    try:
        return {"number": Decimal, "date": date.fromisoformat}.get(condition.get("as"), str)(text) if text else None
    except (ArithmeticError, ValueError):
        return "unreadable"


def holds(condition, left, right):
    if "check" in condition:
        return left["kind"] != right["kind"]
    one, other = (read(condition, record[condition["field"]]) for record in (left, right))
    if None in (one, other) or "unreadable" in (one, other):
        return None in (one, other) and condition.get("if_present", False)
    if not (tolerance := condition.get("tolerance")):
        return one == other
    return abs(one - other) <= (
        max(abs(one), abs(other)) / 4 if tolerance == "25%" else {"1": 1, "2d": timedelta(2)}[tolerance]
    )


def candidates(settings, side, records):
    """Each as its records' names, the records as conditions see them, and its size."""
    its, groups, alike = settings.get(side, {}), defaultdict(list), defaultdict(list)
    for record in records:
        if (record["kind"] == "a" or "where" not in its) and (by := record["slip" if "sum" in its else "name"]):
            groups[by].append(record)
    for by, members in groups.items():
        if "sum" in its:
            amounts = [read(AMOUNT, each["amount"]) for each in members if each["amount"]]
            total = "x" if "unreadable" in amounts else str(sum(amounts)) if amounts else ""
            members = [{**each, "amount": total} for each in members]
        seen = tuple(read(each, members[0][each.get("field", "kind")]) for each in settings["when"])
        alike[seen if settings.get("sets") else by].append(members)
    return [(frozenset(r["name"] for g in each for r in g), each[0], len(each)) for each in alike.values()]


def links_of(settings, left, right):
    pairs = product(candidates(settings, "left", left), candidates(settings, "right", right))
    return [(a, b) for a, b in pairs if all(holds(*each) for each in product(settings["when"], a[1], b[1]))]


def plainly(passes, left, right):
    matches = set()
    for settings in (each for each in passes if not each.get("suggest")):
        found = links_of(settings, left, right)
        for a, b in found:
            if a[2] == b[2] and sum(x[0] == a[0] or y[0] == b[0] for x, y in found) == 1:
                matches.add((settings["id"], a[0], b[0]))
        taken = {name for _, *sides in matches for side in sides for name in side}
        left, right = ([each for each in side if each["name"] not in taken] for side in (left, right))
    offers = defaultdict(dict)
    for settings in passes:
        for a, b in links_of(settings, left, right):
            for own, other in ((a, b), (b, a)):
                for name in own[0]:
                    offers[name].setdefault(other[0], settings["id"])
    return matches, offers


def invented(rng):
    def record(name):
        amount = rng.choice([*(f"{n}{end}" for n in range(1, 7) for end in ("", ".00")), "-2", "", "x", odd])
        day = rng.choice([*(f"2026-03-{n:02}" for n in range(1, 12)), "", "soon"])
        rest = rng.choice(["", "", *"pqrstu"]), rng.choice(["", *"ABCDEFGHIJKL"]), rng.choice("ab")
        return dict(zip(FIELDS, (name, amount, day, *rest), strict=True))

    odd, passes = rng.choice(["2.5", "2.5000000001"]), []
    for number in range(rng.randint(1, 3)):
        settings = {"id": f"p{number}", "when": [rng.choice(EQUAL), *rng.sample(OTHERS, rng.randint(0, 2))]}
        shape = rng.choice(["sets", "sets", "left", "right", "both", "where", "suggest", "single"])
        settings |= {
            side: {"group_by": "slip", "sum": "amount"} for side in ("left", "right") if shape in (side, "both")
        }
        settings |= {"left": {"where": "kind = 'a'"}} if shape == "where" else {}
        passes.append(settings | ({shape: True} if shape in ("sets", "suggest") else {}))
    return passes, *([record(f"{side}{n}") for n in range(rng.randint(8, 24))] for side in "LR")


@pytest.mark.parametrize("seed", range(16))
def test_random_passes_match_what_plain_python_does_in_any_row_order(compare, monkeypatch, seed):
    rng = random.Random(seed)
    passes, left, right = invented(rng)
    matches, offers = plainly(passes, left, right)
    identities = []
    for few_pairs in (links._FEW_PAIRS, -1000):  # the second time, as if every value were crowded
        monkeypatch.setattr(links, "_FEW_PAIRS", few_pairs)
        sides = {"left": rng.sample(left, len(left)), "right": rng.sample(right, len(right))}
        files = ([FIELDS, *(list(each.values()) for each in side)] for side in sides.values())
        result = compare(*files, match=passes, rules=[AMOUNT]).json

        def names(side, rows, sides=sides):
            return frozenset(sides[side][row - 1]["name"] for row in rows)

        assert {(m["pass"], names("left", m["left"]), names("right", m["right"])) for m in result["matches"]} == matches
        for each in (each for each in result["differences"] if each["type"] != "RULE"):
            other = "right" if each["side"] == "left" else "left"
            found = [(names(other, offer["rows"]), offer["pass"]) for offer in each.get("candidates", ())]
            rows = {record["name"]: row for row, record in enumerate(sides[other])}
            wanted = sorted(offers[each["record"]["name"]].items(), key=lambda o: (o[1], min(map(rows.get, o[0]))))
            assert found == wanted[:5]
        identities.append([(each["type"], each["identity"]) for each in result["differences"]])
    assert identities[0] == identities[1]


def payments(count, start, seconds):
    moments = (datetime.fromisoformat("2026-01-01") + timedelta(seconds=start + n * seconds) for n in range(count))
    return [["amount", "day", "ref"], *(["9.99", moment.isoformat(), n] for n, moment in enumerate(moments))]


@pytest.mark.parametrize(
    "condition", [{"field": "day", "as": "timestamp", "tolerance": "5s"}, {"field": "ref", "if_present": True}]
)
def test_many_payments_of_one_amount_are_ordinary(compare, condition):
    result = compare(payments(20_000, 0, 60), payments(20_000, 2, 60), match=[{"id": "p", "when": [AMOUNT, condition]}])
    assert (result.summary.matched, result.found) == (20_000, [])


def test_a_large_set_is_offered_by_its_first_rows(compare):
    result = compare(payments(30, 0, 1), payments(25, 0, 1), match=[{"id": "p", "sets": True, "when": [AMOUNT]}])
    assert result.differences[0]["candidates"] == [{"pass": "p", "rows": list(range(1, 21)), "more": 5}]


def test_a_runaway_pass_is_named_with_its_crowded_value(compare):
    wide = {"id": "wide", "when": [AMOUNT, {"field": "day", "as": "timestamp", "tolerance": "3d"}]}
    with pytest.raises(RuleFailed, match=r'pass "wide" would have to look at [0-9,]+ pairs') as refusal:
        compare(payments(12_000, 0, 1), payments(12_000, 0, 1), match=[wide])
    assert "9.99" in refusal.value.in_full
    assert "9.99" not in str(refusal.value)


def test_a_record_is_known_by_its_id_its_key_or_its_values_wherever_it_sits(compare):
    def identities(left):
        found = compare(left, "id,v\nZ,0\n", key="id", left={"record_id": "ref"}, match=[{"id": "v", "when": "v"}])
        return sorted((each["identity"], each["compare_id"]) for each in found.differences if each["side"] == "left")

    known = identities("id,ref,v\nA,r1,1\nB,,2\n,r3,3\n,,4\n,,4\n")
    assert known == identities("V,ref,id,new\n4,,,\n3,r3,,\n2,,B,\n4,,,\n1,r1,A,\n")
    (digest,) = {identity[:-2] for identity, _ in known if "-" in identity}
    assert set(known) == {("r1", "A"), ("B", "B"), ("r3", "r3"), *((f"{digest}-{n}",) * 2 for n in (1, 2))}


def test_results_show_the_files_value_beside_the_one_that_replaced_it(compare):
    left = {"fields": {"v": "number(v) / 100"}, "record_id": ["id", "v"]}
    alone, broken = compare("id,v\nA,150\nB,200\n", "id,v\nA,1.6\n", key="id", compare="all", left=left).json[
        "differences"
    ]
    assert (alone["record"], alone["identity"]) == ({"id": "B", "v (in file)": "200", "v": "2"}, "B\x1f2")
    assert (broken["left_value"], broken["left_in_file"], broken["identity"]) == ("1.5", "150", "A\x1f1.5")


def test_control_totals_and_accounting_cover_matches_with_several_records(compare):
    deposits = {"id": "d", "right": {"group_by": "slip", "sum": "amount"}, "when": ["slip", {**AMOUNT, "tolerance": 1}]}
    summary = compare(
        "slip,amount\nS,30.5\n,7\n", "slip,amount\nS,10\nS,20\n,2\n", match=[deposits], rules=[AMOUNT]
    ).summary
    totals = summary.rules[0].totals
    assert (totals.gap, totals.only_in_left, totals.only_in_right, totals.changed) == ("5.50", "7.00", "-2.00", "0.50")
    assert (summary.matched, summary.right.merged, summary.rule_differences, summary.share_matched) == (1, 1, 1, "60%")


def test_many_derived_fields_build_on_each_other_and_on_a_full_lookup(compare):
    fields = {"f0": "lookup('n', id)", **{f"f{n}": f"number(f{n - 1}) + 1" for n in range(1, 20)}}
    lookups = {"n": {f"k{n}": str(n) for n in range(50_000)}}
    result = compare("id\nk49999\n", "f19\n50018\n", key="f19", left={"fields": fields}, lookups=lookups)
    assert (result.summary.matched, result.found) == (1, [])
