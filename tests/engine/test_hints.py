import pytest


@pytest.mark.parametrize(
    ("left", "right", "advice"),
    [
        ("{},50", "{}.50", '`decimal: ","` on left'),
        ("{},000.50", "{}000.5", "`as: number` on the rule"),
        ("0{}/04/2026", "2026-04-0{}", '`date_format: "%d/%m/%Y"` on left and `as: date` on the rule'),
        ("0{}/11/2026", "11/0{}/2026", "order of day and month"),
        ("{} Jan 2026", "2026-01-0{}", "set `as: date` on the rule"),
        ("Paid {}", "PAID {}", "`normalizer: CASE_FOLD` on the rule"),
    ],
)
def test_differences_of_spelling_stay_differences_and_name_their_setting(compare, left, right, advice):
    sides = ([["id", "v"], *([key, value.format(key)] for key in range(1, 6))] for value in (left, right))
    result = compare(*sides, key="id", compare="all")
    assert len(result.found) == 5
    assert advice in result.warnings


@pytest.mark.parametrize(
    ("left", "right", "advice"),
    [
        ("AB{}", "ab{}", "CASE_FOLD"),
        ("00{}", "{}", "STRIP_LEADING_ZEROS"),
        ("gid://shopify/Order/{}", "{}", "SHOPIFY_GID_TAIL"),
        ("INV-{}", "INV {}", "ALPHANUMERIC"),
        ("{}.0", "{}", "`as: number` on the key"),
        ("{} Mar 2026", "2026-03-0{}", "`as: date` on the key"),
        ("#100{}", "SO-100{}", """`fields: {digits: "extract(id, '[0-9]+')"}` on left"""),
        ("a{}", "b9{}", "No key is on both sides"),
    ],
)
def test_keys_that_would_match_under_a_normalizer_say_so(compare, left, right, advice):
    result = compare(*([["id"], *([key.format(n)] for n in range(1, 6))] for key in (left, right)), key="id")
    assert result.summary.matched == 0
    assert advice in result.warnings


def test_keys_that_would_match_in_another_order_say_so(compare):
    rows = "a,b\nx,1\ny,2\n"
    assert "`key: [a, b]`" in compare(rows, rows, left={"key": ["a", "b"]}, right={"key": ["b", "a"]}).warnings


def test_real_differences_get_no_hint(compare):
    times = ("id,v\n" + "".join(f"{key},2026-01-01T10:00:0{second}Z\n" for key in "ABC") for second in "12")
    assert compare(*times, key="id", compare="all").warnings == ""
    assert compare("id,v\nA,1\nB,2\nC,x\n", "id,v\nA,3\nB,4\nD,y\n", key="id", compare="all").warnings == ""
