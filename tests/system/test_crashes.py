import os
import signal
import subprocess
import time

import pytest

from darpan_dagster.services import results
from darpan_spark.pipeline import STAGES
from support.automating import drop, executions, on_folder
from support.installation import DARPAN, ORDERS, RIGHT

MANY = "id,total\n" + "".join(f"{number},1\n" for number in range(600_000))


def in_stage(darpan, process, stage):
    caller = darpan.operator()
    while [each.stage for each in results.list_results(caller).items[:1]] != [stage]:
        assert process.poll() is None, darpan.log.read_text()
        time.sleep(0.005)


def test_a_kill_in_each_stage_leaves_no_output_no_lost_file_and_after_the_reaper_nothing_stuck(darpan):
    darpan.save({**ORDERS, "rules": [{"field": "total", "as": "number"}]})
    archiving = {
        side: {"connection": "drop", "path": f"{name}_{{date}}.csv", "archive": "done"}
        for side, name in (("left", "shop"), ("right", "erp"))
    }
    drop(root := on_folder(darpan, **archiving), "2026-12-14", left=MANY)
    for stage in STAGES:
        process = darpan.spawn("automations", "run", "daily")
        in_stage(darpan, process, stage)
        process.kill()
        process.wait()
    assert (darpan.json("outputs", "list"), len(list(root.glob("*.csv")))) == ([], 2)
    darpan("reap", "--older-than", 0)
    assert [(each["result"]["status"], each["result"]["stage"]) for each in executions(darpan)] == [
        ("FAILED", s) for s in STAGES
    ]
    assert {run.status.value for run in darpan.app.dagster.get_runs()} == {"FAILURE"}
    assert list(darpan.home.glob("data/*/outputs/*")) == list(darpan.home.glob("scratch/*")) == []
    assert len(list(darpan.home.glob("data/*/stages/*"))) <= 1 + 2 + 3 + 4  # those that were complete
    assert darpan.json("automations", "run", "daily")[0]["result"]["differences"] == 600_003


@pytest.mark.parametrize("how", ["darpan cancel", "Ctrl-C", "Dagster"])
def test_cancelling_stops_the_work_and_ends_cancelled(darpan, how):
    os.mkfifo(endless := darpan.folder / "endless.csv")
    process = darpan.spawn("run", "orders", endless, darpan.file("right.csv", RIGHT))
    with endless.open("wb", buffering=0) as feed, pytest.raises(BrokenPipeError):
        if how == "Ctrl-C":
            process.send_signal(signal.SIGINT)
        elif how == "Dagster":
            darpan.app.dagster.report_run_canceling(darpan.app.dagster.get_runs()[0])
        else:
            darpan("cancel", darpan.json("runs")[0]["id"])
        for _ in range(6000):
            feed.write(b"id\n")
            time.sleep(0.01)
    assert (process.wait(), darpan.json("runs")[0]["status"]) == (2, "CANCELLED")
    assert darpan.app.dagster.get_runs()[0].status.value == "CANCELED"
    assert "Traceback" not in darpan.log.read_text()


@pytest.mark.parametrize("megabytes", [2, 12, 24])  # too little for the originals, the staged sources, the differences
def test_a_full_disk_fails_the_run_clearly(darpan, megabytes):
    (disk := darpan.folder / "disk").mkdir()
    mounted = f'mount -t tmpfs -o size={megabytes}m tmpfs "$DARPAN_STORAGE_URL" && exec "$@"'
    run = [DARPAN, "run", "orders", darpan.file("left.csv", MANY), darpan.file("right.csv", RIGHT)]
    environment = os.environ | darpan.environment | {"DARPAN_STORAGE_URL": str(disk)}
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", mounted, "sh", *run],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.startswith("error: The disk is full")) == (2, True), done.stderr
    assert (darpan.json("runs")[0]["status"], darpan.json("outputs", "list")) == ("FAILED", [])
