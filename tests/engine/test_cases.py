"""The cases in `tests/cases`.

A case gives `left` and `right` (file text), optionally `left_name`, `right_name`, `left_encoding` and
`config` (a saved run; by default key `id`, all fields compared). It expects either `error` (words of
the message) or `expect` (every difference; ␟ stands for U+001F), and optionally `status`, `dropped`
(a count) and `warns` (words of the warnings).

With `match`, records are named by side and row, as in "ONLY_IN_LEFT L3" and "RULE L1 fee". `matches` then
lists what the passes matched ("deposits L1 R2,R3"), and the optional `candidates` every offer ("L3 near R4").
"""

import tomllib
from pathlib import Path

import pytest

from darpan_spark.errors import DarpanError

FILES = sorted((Path(__file__).parents[1] / "cases").glob("*.toml"))
CASES = [case for file in FILES for case in tomllib.loads(file.read_text("utf-8"))["case"]]


def absent(words, text):
    return [word for word in words if word.lower() not in text.lower()]


def named(side, *rows):
    return ",".join(f"{side[0].upper()}{row}" for row in rows)


def by_row(result):
    other, differences = {"left": "right", "right": "left"}, result["differences"]
    return {
        "expect": [
            f"RULE L{d['left_row']} {d['rule']}" if "rule" in d else f"{d['type']} {named(d['side'], d['row'])}"
            for d in differences
        ],
        "matches": [
            f"{m['pass']} {named('left', *m['left'])} {named('right', *m['right'])}" for m in result["matches"]
        ],
        "candidates": [
            f"{named(d['side'], d['row'])} {offer['pass']} {named(other[d['side']], *offer['rows'])}"
            for d in differences
            for offer in d.get("candidates", ())
        ],
    }


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(compare, case):
    sides = [case[side].encode(case.get(f"{side}_encoding", "utf-8")) for side in ("left", "right")]
    names = [case.get(f"{side}_name", f"{side}.csv") for side in ("left", "right")]
    config = case.get("config", {"key": ["id"], "compare": "all"})
    if "error" in case:
        with pytest.raises(DarpanError) as refusal:
            compare(*sides, names, **config)
        assert absent(case["error"], refusal.value.in_full) == [], refusal.value
        return
    result = compare(*sides, names, **config)
    for name, found in (by_row(result.json) if "match" in config else {"expect": result.found}).items():
        assert sorted(found) == sorted(case.get(name, found)), name
    assert result.output.result.status == case.get("status", "SUCCESS")
    assert len(result.dropped) == case.get("dropped", 0)
    assert absent(case.get("warns", []), result.warnings) == [], result.warnings
