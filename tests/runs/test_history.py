import random

import pytest

from darpan.review import annotations, differences
from darpan.store.paging import EVERYTHING
from support.automating import drop, on_folder, work
from support.installation import ORDERS


def rows(text):
    return "id,total\n" + "".join(f"{each[0]},{each[1:]}\n" for each in text.split())


def latest(darpan, day):
    return next(each for each in darpan.json("runs") if each["covers"].startswith(f"2026-12-0{day}"))


def states(darpan, day):
    """Each difference of a day's history as its key, its age, and a star if it is accepted."""
    pages = {
        state: differences.page(darpan.operator(), latest(darpan, day)["id"], EVERYTHING, state=state).items
        for state in ("new", "open", "resolved", "settled")
    }
    return {
        state: " ".join(sorted(f"{d.fields['compare_id']}{d.age_days}{'*' if d.review.accepted else ''}" for d in page))
        for state, page in pages.items()
        if page
    }


def accept(darpan, day, key):
    result = latest(darpan, day)["id"]
    (found,) = [
        d for d in differences.page(darpan.operator(), result, EVERYTHING).items if d.fields["compare_id"] == key
    ]
    return annotations.annotate(darpan.operator(), result, key, found.review.id, "accept", "Bank fee")


def test_five_days_of_drops_with_late_arrivals_a_fix_an_acceptance_and_a_backfill(darpan):
    darpan.save({**ORDERS, "batches": "incremental", "late_arrival_days": 2})
    root = on_folder(darpan)

    def day(number, left, right):
        drop(root, f"2026-12-0{number}", rows(left), rows(right))
        work(darpan)
        return states(darpan, number)

    # A, B, C and D lack a partner; F and G differ.
    assert day(1, "A1 B1 C1 D1 F1 G1", "F2 G2") == {"new": "A0 B0 C0 D0 F0 G0"}
    assert accept(darpan, 1, "G").accepted.text == "Bank fee"
    # A's partner arrives and agrees. B's arrives and does not.
    assert day(2, "K1", "K1 A1.0 B9") == {"new": "B0", "open": "B1 C1 D1 F1 G1*", "resolved": "A1", "settled": "A0"}
    # Day 3 is missing. F is sent again, fixed, and C's partner is a day too late.
    assert day(4, "F1", "F1 C1") == {"new": "C0", "open": "B2 B3 C3 D3 G3*", "resolved": "F3"}
    # G's values change, so its acceptance lapses.
    assert day(5, "G1", "G3") == {"open": "B3 B4 C1 C4 D4 G4"}
    # Day 3 is backfilled, with D's partner in time.
    assert day(3, "K1", "K1 D1") == {"open": "B1 B2 C2 F2 G2*", "resolved": "D2", "settled": "D0"}
    assert states(darpan, 4) == {"new": "C0", "open": "B2 B3 C3 G3*", "resolved": "F3"}
    assert states(darpan, 5) == {"open": "B3 B4 C1 C4 G4"}
    assert latest(darpan, 4)["history"] == {"new": 1, "open": 4, "resolved": 1, "settled": 0, "accepted": 1}


@pytest.mark.parametrize("seed", range(2))
def test_snapshots_run_in_any_order_give_the_history_of_their_dates(darpan, seed):
    chance = random.Random(seed)
    missing = {day: set(chance.sample("ABCDEF", chance.randrange(5))) for day in range(1, 5)}
    for day in chance.sample(sorted(missing), 4):
        left = rows(" ".join(f"{key}1" for key in ["Z", *missing[day]]))
        darpan.run("--covers", f"2026-12-0{day}", left=left, right=rows("Z1"))
    darpan("rerun", "orders", "--since", "2026-12-02", "--until", "2026-12-02")
    since = {}
    for day, keys in missing.items():
        expected = {"new": keys - since.keys(), "open": keys & since.keys(), "resolved": since.keys() - keys}
        ages = {
            state: [f"{key}{day - since.get(key, day)}" for key in sorted(each)] for state, each in expected.items()
        }
        assert states(darpan, day) == {state: " ".join(each) for state, each in ages.items() if each}
        since = {key: since.get(key, day) for key in keys}


def test_without_late_arrival_days_a_late_partner_settles_nothing(darpan):
    darpan.save({**ORDERS, "batches": "incremental"})
    darpan.run("--covers", "2026-12-01", left=rows("A1"), right=rows(""))
    darpan.run("--covers", "2026-12-02", left=rows(""), right=rows("A1"))
    assert states(darpan, 2) == {"new": "A0", "open": "A1"}


def test_an_empty_day_resolves_nothing_and_the_command_line_gives_the_counts(darpan):
    darpan.run("--covers", "2026-12-01")
    darpan.run("--covers", "2026-12-02", left=rows(""), right=rows(""), codes=(3,))
    files = darpan.file("shop_2026-12-03.csv", rows("A1 C3 X1")), darpan.file("erp.csv", rows("C3"))
    assert "1 new, 1 still open, 2 resolved" in darpan("run", "orders", *files).out
