"""A home that the released version wrote opens whole. That version is taken from this repository's history."""

import json
import subprocess
import sys
import tarfile
from io import BytesIO

import pytest

from darpan.alerts.delivery import deliver
from darpan_dagster.instance import partitions
from darpan_dagster.instance.names import asset_key
from support.automating import automation, drop, work
from support.chat import Chat, webhook
from support.days import date, rows, run, states
from support.installation import EXAMPLES, LEFT, ORDERS, RIGHT, Installation, environment
from support.rpc import Client

RELEASED = "f10da6a"
COMMAND = "from darpan_dagster.cli.main import main; main()"
DAEMON = """
from darpan_dagster.launch import execute
from darpan_dagster.services import launches
from darpan_dagster.services.app import App
from darpan_dagster.services.automation import listing, watch
watch.tick(app := App.open(), listing.Lister(), "drop", 30)
for launch in launches.pending(app):
    execute(app, launch.key)
"""
ACCEPT = """
import sys
from darpan_dagster.services import annotations, app, differences, paging
caller = app.App.open().operator()
first = differences.page(caller, sys.argv[1], paging.Paging(0, 1)).items[0]
annotations.annotate(caller, sys.argv[1], first.fields["compare_id"], first.review.id, "accept", "Known.")
"""


class Released:
    def __init__(self, code, darpan):
        self.environment = environment() | darpan.environment | {"PYTHONPATH": f"{code}:{code}/spark"}

    def script(self, text, *arguments, stdin=""):
        command = [sys.executable, "-P", "-c", text, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, input=stdin, capture_output=True, text=True)
        assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
        return done.stdout

    def __call__(self, *arguments, stdin=""):
        return self.script(COMMAND, *arguments, stdin=stdin)

    def json(self, *arguments):
        return json.loads(self(*arguments, "--format", "json"))


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.check_output(["git", "archive", RELEASED, "spark", "darpan_dagster"], cwd=EXAMPLES.parent)
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture(params=["sqlite", "postgresql"])
def home(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else ""
    return Installation(tmp_path, DARPAN_DATABASE_URL=url)


def within(old, new):
    """Whether all that the released version gave is still given."""
    if isinstance(old, dict):
        return all(name in new and within(value, new[name]) for name, value in old.items())
    return len(old) == len(new) and all(map(within, old, new)) if isinstance(old, list) else old == new


def test_results_reviews_secrets_alerts_and_batches_survive_and_can_be_redone(code, home, monkeypatch):
    released, root = Released(code, home), home.folder / "drop"
    root.mkdir()
    archiving = {side: {**automation()[side], "archive": "done"} for side in ("left", "right")}
    documents = (
        ORDERS,
        {"kind": "connection", "id": "drop", "folder": str(root)},
        automation(**archiving, chat_space="Finance"),
    )
    released("spaces", "add", "Finance", stdin=webhook("finance"))
    released("save", home.file("all.yaml", "\n---\n".join(map(json.dumps, documents))))
    token = released("user", "add", "finance", "--role", "admin").strip()
    drop(root, "2026-12-14")
    released.script(DAEMON)  # which leaves its alert queued
    result = released.json(
        "run", "orders", home.file("l.csv", LEFT), home.file("r.csv", RIGHT), "--covers", "2026-12-14"
    )["run_result"]
    released.script(ACCEPT, result)
    before = released.json("runs"), released.json("outputs", "show", result)

    assert within(list(before), [home.json("runs"), home.json("outputs", "show", result)])
    assert [each["partition"] for each in home.json("runs")] == ["2026-12-14_2", "2026-12-14"]
    assert home.json("outputs", "base", result)["summary"]["total_differences"] == 2
    with Chat(home.folder) as chat:
        for name, value in chat.environment.items():
            monkeypatch.setenv(name, value)
        deliver(home.app, 5)
        assert chat.to("finance")[0].startswith("*Orders*: SUCCESS")
        with home.serving() as address:
            found = Client(address, token)("get#GeneratedOutputDifferences", fileName=result)["differences"]
        chat.shutdown()
    assert (found[0]["state"], found[0]["review"]["accepted"]["text"]) == ("open", "Known.")

    partitions.synchronize(home.app, home.dagster, [("default", "orders")])
    made = home.dagster.get_materialized_partitions(asset_key("default", "orders", "generated_outputs"))
    assert made == set(home.dagster.get_dynamic_partitions("default/orders")) == {"2026-12-14", "2026-12-14_2"}
    assert len(home.dagster.get_runs()) == 2
    assert [each["differences"] for each in home.json("rerun", "orders", "--from", "rules")] == [3, 3]
    drop(root, "2026-12-14", left=f"{RIGHT}E,6\n", right=None)  # a correction, whose partner was archived
    assert (work(home)[-1][1], home.json("runs")[0]["differences"]) == ("SUCCESS", 1)


def test_incremental_items_keep_their_ages_and_reviews_and_are_brought_forward(code, home):
    released = Released(code, home)
    released("save", home.file("orders.json", json.dumps({**ORDERS, "batches": "incremental", "late_arrival_days": 9})))
    for day, left, right in ((1, "A1 B1 C1 F1 L1", "F2"), (2, "K1", "K1 L1")):
        files = home.file("l.csv", rows(left)), home.file("r.csv", rows(right))
        result = released.json("run", "orders", *files, "--covers", date(day))["run_result"]
        if day == 1:
            released.script(ACCEPT, result)
    assert states(home, 2) == {"open": "A1* B1 C1 F1", "resolved": "L1", "settled": "L0"}
    assert [each["acceptance"]["text"] for each in home.json("open", "orders") if each["acceptance"]] == ["Known."]
    home("outputs", "delete", result)
    run(home, 3, "K1", "K1 B1")
    assert states(home, 3) == {"open": "C2 F2", "resolved": "B2", "written_off": "A2*"}
    home("rerun", "orders")
    assert states(home, 3) == {"open": "C2 F2", "resolved": "B2", "written_off": "A2*"}
