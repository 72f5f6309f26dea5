"""Whatever is deleted from storage, a result is right or there is none."""

import shutil

import pytest

from support.installation import ORDERS

SAME = "id,total\n" + "".join(f"K{number},1\n" for number in range(20))
SIDES = {"left": f"{SAME}A,1\nC,3\n,9\n", "right": f"{SAME}C,4\n"}


def stored(darpan, pattern):
    found = sorted(darpan.home.glob(f"data/default/{pattern}"))
    assert found
    return found


def redone(darpan, *options):
    return darpan.json("outputs", "show", darpan.json("rerun", "orders", *options)[0]["id"])


@pytest.mark.parametrize("lost", ["*", "*/left", "*/right", "*/suspects", "*/keys", "*/differences"])
def test_a_stage_whose_files_are_gone_is_made_again_from_the_originals(darpan, lost):
    first = darpan.run(**SIDES)
    for folder in stored(darpan, f"stages/{lost}"):
        shutil.rmtree(folder)
    again = redone(darpan, "--from", "rules")
    assert [again[name] for name in ("summary", "differences", "dropped")] == [
        first[name] for name in ("summary", "differences", "dropped")
    ]


def test_a_stage_whose_file_is_cut_off_is_made_again_and_its_base_diffs_can_still_be_shown(darpan):
    first = darpan.run(**SIDES)
    for file in stored(darpan, "stages/*/suspects/*.parquet"):
        file.write_bytes(file.read_bytes()[:-9])
    assert darpan.json("outputs", "base", first["run_result"])["differences"] == first["differences"][:1]
    assert redone(darpan, "--from", "rules")["differences"] == first["differences"]


@pytest.mark.parametrize("change", [lambda data: data[:-4], lambda data: data.replace(b"C,4", b"C,3"), None])
def test_without_whole_originals_nothing_is_made_again(darpan, change):
    darpan.run(**SIDES)
    shutil.rmtree(darpan.home / "data/default/stages")
    for file in stored(darpan, "originals/*"):
        file.write_bytes(change(file.read_bytes())) if change else file.unlink()
    for options in ([], ["--from", "rules"]):
        assert "is gone or has changed" in darpan.refused("rerun", "orders", *options)
    assert len(darpan.json("outputs", "list")) == 1


def test_history_whose_files_are_gone_does_not_pass_for_one_with_nothing_open(darpan):
    darpan.save({**ORDERS, "batches": "incremental"})
    darpan.run("--covers", "2026-12-01", **SIDES)
    shutil.rmtree(*stored(darpan, "history/*/entries"))
    files = darpan.file("l.csv", SAME), darpan.file("r.csv", SAME)
    assert "rerun batch 2026-12-01" in darpan.refused("run", "orders", *files, "--covers", "2026-12-02")
    darpan("rerun", "orders")
    assert darpan.json("runs")[0]["history"]["open"] == 2
