import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape

from darpan_spark.output.report.marking import marked
from support.installation import LEFT, RIGHT
from support.visitor import texts


def report(darpan, left=LEFT, right=RIGHT, **settings):
    """The HTML of `darpan diff`, and the last line that it printed."""
    config = darpan.file("config.json", json.dumps({"key": "id", "compare": "all", **settings}))
    files, out = (darpan.file("left.csv", left), darpan.file("right.csv", right)), darpan.folder / "report.html"
    done = darpan("diff", *files, "--config", config, "--out", out, codes=(0, 1, 3))
    return out.read_text("utf-8"), done.out.splitlines()[-1].removesuffix(f" {out}.")


def test_a_report_holds_every_difference_and_needs_no_other_file(darpan):
    left, right = "id,line,total\nA,1,49.99\nB,1,1000\n", "id,line,total\nA,1,59.99\n"
    html, printed = report(darpan, left, right, key=["id", "line"], rules=[{"field": "total", "as": "number"}])
    assert (texts(html, "h1"), printed) == (["2 differences"], "Every difference is in")
    assert '<dl class="fields"><dt>id</dt><dd>A</dd><dt>line</dt><dd>1</dd></dl>' in html
    assert texts(html, "mark") == ["4", "5"]
    assert texts(html, "td", "num") == [
        "1",
        "1,049.99",
        "59.99",
        "990.00",
        "1,000.00",
        "0.00",
        "0.00",
        "0.00",
        "-10.00",
    ]
    assert re.findall(r'(?:src|href)="([^"]*)"|url\(|@import|<script', html) == ["#main"]


@pytest.mark.parametrize(
    ("text", "settings", "tone", "verdict"),
    [
        (LEFT, {}, "good", "No differences"),
        ("id,total\n", {}, "unsure", "Nothing to compare"),
        (LEFT, {"compare": None}, "unsure", "Same keys on both sides; no values were compared"),
        (LEFT + ",9\n", {}, "unsure", "No differences, but 2 without a key"),
    ],
)
def test_only_a_full_match_looks_like_one(darpan, text, settings, tone, verdict):
    html, _ = report(darpan, text, text, **settings)
    assert (re.findall(r'class="card verdict (\w+)"', html), texts(html, "h1")) == ([tone], [verdict])


def test_a_report_of_the_first_differences_says_so_and_shows_each_kind(darpan):
    html, printed = report(darpan, LEFT + "".join(f"K{number},1\n" for number in range(6000)))
    assert printed == "The first differences are in"
    assert texts(html, "p", "notice") == [
        "This report shows only 1,668 of 6,003 differences: the first of each type and rule. "
        "The CSV, JSON and Parquet formats hold them all."
    ]
    assert texts(html, "td", 'class="key"')[-2:] == ["D", "C"]


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("163.00", "1630.00", ("163.00", "163[0].00")),
        ("12 High St Leeds", "14 High St York", ("1[2] High St [Leeds]", "1[4] High St [York]")),
        ("ab", "a\u200bb", ("ab", "a[U+200B]b")),
        (None, "<b>", ("blank", "&lt;b&gt;")),
        ("x" * 10**6 + "1", "x" * 10**6 + "2", tuple(f"… 999,940 characters …{'x' * 60}[{n}]" for n in "12")),
        ("a " * 10**6, "b-" * 10**6, tuple(f"[{each * 150}… 1,999,700 characters …]" for each in ("a ", "b-"))),
    ],
    ids=["digit", "words", "invisible", "blank", "long start", "long change"],
)
def test_the_changed_part_is_marked(left, right, expected):
    plain = (re.sub("</?span.*?>", "", each) for each in marked(left, right))
    assert tuple(each.replace("<mark>", "[").replace("</mark>", "]") for each in plain) == expected


@given(*[st.text("ab <&", min_size=1, max_size=30)] * 2)
def test_marking_keeps_both_values_and_leaves_only_what_they_share_unmarked(left, right):
    both = marked(left, right)
    assert [re.sub("</?mark>", "", each) for each in both] == [escape(left), escape(right)]
    assert len({re.sub("<mark>.*?</mark>", "", each) for each in both}) == 1
