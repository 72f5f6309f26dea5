"""No file goes unread: not a second one, one that is finished in the archive, or one with an odd name."""

import errno
import os
import random
import shutil
from datetime import timedelta
from unittest import mock

import pytest

from darpan.alerts.delivery import deliver
from darpan.sources.folder import Folder
from darpan.store.base import now
from support.automating import archiving, automation, drop, executions, make_due, on_folder, work
from support.installation import LEFT, RIGHT

pytestmark = pytest.mark.system  # some fifty stored runs
DAY = (now() - timedelta(1)).date().isoformat()
PARTS = "shop_{date}_*.csv"


class Automated:
    """The automation `daily`, fired in one of the three ways."""

    def __init__(self, darpan, way, **changes):
        schedule = {"schedule": "0 0 * * *", "window": "previous_day"} if way == "schedule" else {}
        self.darpan, self.way, self.root, self.known = darpan, way, on_folder(darpan, **schedule, **changes), 0
        make_due(darpan)

    def step(self):
        """The differences, or else the status, of each new execution."""
        if self.way == "run now":
            self.darpan("automations", "run", "daily", codes=(0, 1, 2, 3))
        else:
            work(self.darpan)
            work(self.darpan)
        results = [each["result"] for each in executions(self.darpan)]
        new, self.known, self.message = results[self.known :], len(results), results and results[-1]["message"]
        return [each["differences"] if each["status"] == "SUCCESS" else each["status"] for each in new]


every_way = pytest.mark.parametrize("way", ["drops", "schedule", "run now"])


@every_way
def test_two_files_for_a_day_fail_once_by_name_and_are_reconciled_when_merged(darpan, chat, way):
    daily = Automated(darpan, way, left={"connection": "drop", "path": PARTS}, chat_space="Finance")
    drop(daily.root, DAY, left=None)
    first, second = (daily.root / f"shop_{DAY}_{part}.csv" for part in "ab")
    first.write_text("id,total\nA,1\n")
    second.write_text(RIGHT)
    assert daily.step() == ["FAILED"]
    with darpan.active():
        deliver(darpan.app, seconds=20)
    (alert,) = chat.to("finance")
    assert (first.name in alert, second.name in alert) == (True, True)
    first.write_text(f"{RIGHT}A,1\n")
    second.unlink()
    assert daily.step() == [1]


@every_way
def test_a_second_file_fails_though_the_first_is_archived(darpan, way):
    daily = Automated(darpan, way, **archiving(left=PARTS))
    drop(daily.root, DAY, left=None)
    (daily.root / f"shop_{DAY}_a.csv").write_text(LEFT)
    assert daily.step() == [3]
    (daily.root / f"shop_{DAY}_b.csv").write_text(RIGHT)
    assert daily.step() == ["FAILED"]
    assert f'"shop_{DAY}_b.csv", "done/shop_{DAY}_a.csv"' in daily.message
    (daily.root / f"done/shop_{DAY}_a.csv").unlink()
    assert daily.step() == [0]


@every_way
def test_a_file_that_is_finished_in_the_archive_and_then_corrected_is_reconciled_whole(darpan, way):
    daily = Automated(darpan, way, **archiving())
    drop(daily.root, DAY, left=None)
    with (daily.root / f"shop_{DAY}.csv").open("w", buffering=1) as writer:
        writer.write("id,total\nB,2\n")
        assert daily.step() == [2]
        writer.write("C,4\n")
    assert daily.step() == [1]
    drop(daily.root, DAY, left=None, right=f"{RIGHT}E,6\n")
    assert daily.step() == [2]
    shutil.rmtree(daily.root / "done")
    drop(daily.root, DAY, left=None, right="id,total\nC,4\nB,2\n")
    assert daily.step() == [0]


@every_way
def test_a_fixed_name_is_finished_in_the_archive_but_a_new_one_gets_no_old_partner(darpan, way):
    daily = Automated(darpan, way, **archiving(left="shop_x.csv", right="erp_x.csv"), deadline="0s")
    drop(daily.root, "x")
    assert daily.step() == [3]
    with (daily.root / "done/shop_x.csv").open("a") as writer:
        writer.write("E,6\n")
    assert daily.step() == [4]
    drop(daily.root, "x", right=None)
    make_due(darpan)
    assert daily.step() == ["NO_DATA"]


def test_a_name_that_the_archive_gives_again_is_not_taken_for_the_earlier_days_file(darpan):
    daily = Automated(darpan, "drops", **archiving(left="{date}/shop_x.csv", right="{date}/erp_x.csv"))
    for day, right in (("2026-12-14", RIGHT), ("2026-12-15", LEFT)):
        shutil.rmtree(daily.root / "done", ignore_errors=True)
        (daily.root / day).mkdir()
        drop(daily.root / day, "x", right=right)
        assert len(daily.step()) == 1
    drop(daily.root / "2026-12-14", "x", left=f"{RIGHT}E,6\n", right=None)
    assert daily.step() == [1]


def test_a_wildcard_does_not_lead_into_the_archive(darpan):
    daily = Automated(darpan, "drops", **archiving(left="*/shop_{date}.csv", right="*/erp_{date}.csv"))
    (daily.root / "east").mkdir()
    drop(daily.root / "east", DAY)
    assert daily.step() == [3]


def test_run_now_does_not_pass_off_one_batch_as_the_day(darpan):
    feeds = {side: {**automation()[side]} for side in ("left", "right")}
    for feed in feeds.values():
        feed["path"] = feed["path"].replace("{date}", "{date}_{batch}")
    daily = Automated(darpan, "run now", **feeds)
    drop(daily.root, f"{DAY}_1")
    drop(daily.root, f"{DAY}_2", left=RIGHT)
    assert (daily.step(), f"shop_{DAY}_1.csv" in daily.message) == (["FAILED"], True)
    work(darpan)
    assert daily.step() == [3, 0, "SKIP_DUP"]


@every_way
def test_a_mistyped_folder_is_told_of_but_a_days_folder_may_be_yet_to_come(darpan, way):
    daily = Automated(darpan, way, left={"connection": "drop", "path": "out/{date}/in/shop.csv"})
    drop(daily.root, DAY)
    assert (daily.step(), 'there is no folder "out"' in daily.message) == (["FAILED"], True)
    (daily.root / "out" / DAY).mkdir(parents=True)
    assert daily.step() == (["NO_DATA"] if way == "run now" else [])
    darpan.file(f"drop/out/{DAY}/in/shop.csv", LEFT)
    assert daily.step() == [3]


def test_a_name_that_is_not_utf_8_is_read_and_archived(darpan):
    daily = Automated(darpan, "drops", **archiving(left="shop_{batch}.csv", right="erp_{batch}.csv"))
    drop(daily.root, os.fsdecode(b"k\xf6ln"))
    assert (daily.step(), executions(darpan)[0]["token"]) == ([3], "k\\xf6ln")
    assert (daily.root / os.fsdecode(b"done/shop_k\xf6ln.csv")).exists()


def test_every_listed_name_leads_back_to_its_own_file(tmp_path):
    chance, pieces = random.Random(1), [b"\\", b"x", b"\xfc", b"fc", b"5c", b"\xc3\xbc", b"\xc3", b"\\xfc"]
    names = {b"".join(chance.choices(pieces, k=4)) for _ in range(300)}
    for name in names:
        (tmp_path / os.fsdecode(name)).write_bytes(name)
    folder, read = Folder(str(tmp_path)), []
    for entry in folder.entries(""):
        folder.download(entry.name.encode().decode(), read.append)
    assert sorted(read) == sorted(names)


def test_an_upload_to_a_folder_that_turns_out_full_gets_no_name_and_is_tried_again(darpan):
    daily = Automated(darpan, "drops", upload={"connection": "drop", "path": "results"})
    drop(daily.root, DAY)
    with mock.patch("darpan.sources.folder.os", wraps=os) as system:
        system.fsync.side_effect = OSError(errno.ENOSPC, "No space left on device")
        daily.step()
    assert (list((daily.root / "results").iterdir()), "No space" in executions(darpan)[0]["note"]) == ([], True)
    darpan("reap")
    assert executions(darpan)[0]["note"].startswith("Uploaded")
