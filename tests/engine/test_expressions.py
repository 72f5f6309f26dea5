import random
from decimal import ROUND_HALF_UP, Decimal, localcontext

import pytest

from darpan_spark.errors import InvalidDefinition, RuleFailed
from darpan_spark.expressions.parse import parse

TRUE = [
    "lower(left.name) || '!' = 'café!' AND upper(right.name) = 'CAFÉ' AND length(left.name) = 4",
    "left.name LIKE 'C_f%' AND left.name NOT LIKE 'c%' AND left.name ILIKE 'c%É' AND left.n NOT LIKE '1.5\\%'",
    "left.blank IS NULL AND coalesce(left.blank, left.n) = '1.50' AND NOT left.name IS NULL",
    "left.n = 1.5 AND left.n IN (1, 1.5) AND left.name NOT IN ('a', 'b') AND left.flag = true",
    "number(left.n) BETWEEN 1 AND 1.5 AND -number(left.n) < 0 AND abs(number(right.n) - 3) = 0.5",
    "2 / 3 = 0.666666666667 AND 1 / 0 IS NULL AND 7 % 4 = 3 AND round(number(right.n)) = 3 AND -1 / 8 = -0.125",
    "CASE WHEN number(left.n) > 2 THEN 100 WHEN left.n = '1.50' THEN 0.25 ELSE NULL END = 0.25",
    "CASE left.name WHEN 'x' THEN 'no' ELSE 'yes' END = 'yes' AND nullif(left.n, '1.50') IS NULL",
    "substring(left.name, 2, 2) = 'af' AND left(left.name, 1) = 'C' AND right(left.name, 9) = 'Café'",
    "substring(left.name, 9) IS NULL AND replace(left.name, 'é', 'e') = 'Cafe' AND trim('  a ') = 'a'",
    "starts_with(left.name, 'Ca') AND ends_with(left.name, 'é') AND contains(left.name, 'f')",
    "concat(left.name, left.blank) IS NULL AND left.blank IS NOT DISTINCT FROM right.blank",
    'timestamp(right."Paid at") - timestamp(left.`paid at`) = 86400.5 AND number(left.name) IS NULL',
    'timestamp(left."Paid at") + INTERVAL \'1\' DAY < timestamp(right."Paid at")',
    "timestamp(left.\"Paid at\") >= '2026-01-01' AND timestamp(left.\"Paid at\") < timestamp('2026-01-02')",
    " + ".join(["number(left.n) - 1"] * 40) + " = 20",
    " OR ".join(f"left.n = '{number}.50'" for number in range(300)),
    "left.name <> 'x''; DROP TABLE t; --'",
]
BROKEN = [
    "left.blank = right.blank",
    "left.blank <> 'x'",
    "number(left.name) > 0",
    "NOT number(left.name) > 0",
    "1 = 2",
]


def test_checks_mean_the_same_as_in_sql_and_null_is_broken(compare):
    header = ["id", "name", "n", "blank", "flag", "Paid at"]
    result = compare(
        [header, [1, "Café", "1.50", "", "TRUE", "2026-01-01"]],
        [header, [1, "café", "2.5", "", "false", "2026-01-02T00:00:00.5Z"]],
        key="id",
        rules=[{"id": check[:900], "check": check} for check in TRUE + BROKEN],
    )
    assert [each["rule"] for each in result.differences] == BROKEN


@pytest.mark.parametrize("op", ["+", "-", "*", "/"])
def test_arithmetic_is_exact(compare, op):
    chance, left, right = random.Random(op), [["id", "a", "b"]], [["id", "answer"]]
    with localcontext(prec=80):
        for key in range(200):
            a, b = (Decimal(chance.randrange(-(10**n), 10**n) or 1).scaleb(-chance.randrange(5)) for n in (12, 6))
            answer = {
                "+": a + b,
                "-": a - b,
                "*": a * b,
                "/": (a / b).quantize(Decimal("1e-12"), ROUND_HALF_UP),
            }[op]
            left.append([key, a, b])
            right.append([key, answer + (0 if key else Decimal("1e-12"))])
    check = f"number(left.a) {op} number(left.b) = number(right.answer)"
    assert compare(left, right, key="id", rules=[{"id": "sum", "check": check}]).found == ["RULE 0 sum"]


def test_arithmetic_that_would_have_to_round_fails_by_name(broken):
    with pytest.raises(RuleFailed, match=r'rule "big" cannot be evaluated.*limit is 38'):
        broken([("9" * 25, "9" * 25)], {"id": "big", "check": "number(left.v) * number(right.v) > 0"})


def test_where_reads_numbers_as_its_side_writes_them_and_keeps_what_it_cannot_judge(compare):
    source = {"decimal": ",", "where": "number(v) >= 1000.5"}
    result = compare("id;v\nA;1.000,50\nB;1.000,49\nC;n/a\n", "id\n", key="id", left=source)
    assert (result.found, result.summary.left.filtered) == (["ONLY_IN_LEFT A", "ONLY_IN_LEFT C"], 1)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("java_method('a', 'b') = 'c'", "java_method"),
        ("rand() < 1", "(?i)rand"),
        ("current_date = left.a", "not allowed"),
        ("left.a IN (SELECT 1)", "not allowed"),
        ("CAST(left.a AS INT) = 1", "not allowed"),
        ("left.a RLIKE 'x'", "not allowed"),
        ("left.a = 'x'; DROP TABLE t", "exactly one"),
        ("DROP TABLE t", "not allowed"),
        ("left.a > right.a", "number"),
        ("left.a > 5", "number"),
        ("left.a + 1 = 2", "number"),
        ("left.a = ''", "IS NULL"),
        ("a = 'x'", r"left\.a"),
        ("left.a", "boolean"),
        ("left.a = ", "not a valid"),
        ("number(left.a || right.a) = 1", "one side"),
        ("(" * 500 + "1 = 1" + ")" * 500, "nested|not a valid"),
        ("NOT " * 30 + "1 = 1", "nested"),
    ],
)
def test_anything_off_the_allow_list_is_refused(check, message):
    with pytest.raises(InvalidDefinition, match=message):
        parse(check, qualified=True)
