"""Set up an automation on a folder, and do by hand what the daemon would."""

from darpan_dagster.launch import execute
from darpan_dagster.services import launches
from darpan_dagster.services.automation.listing import Lister
from darpan_dagster.services.automation.watch import tick
from darpan_dagster.store.runs import Trigger
from support.installation import LEFT, RIGHT


def automation(**changes):
    left, right = ({"connection": "drop", "path": f"{name}_{{date}}.csv"} for name in ("shop", "erp"))
    settings = {"left": left, "right": right, "settle": "0s", **changes}
    return {"kind": "automation", "id": "daily", "saved_run": "orders", **settings}


def on_folder(darpan, **changes):
    """Saves the automation `daily`, and returns the folder that it watches."""
    (root := darpan.folder / "drop").mkdir(exist_ok=True)
    darpan.save({"kind": "connection", "id": "drop", "folder": str(root)}, automation(**changes))
    return root


def drop(root, day, left=LEFT, right=RIGHT):
    for name, text in (("shop", left), ("erp", right)):
        if text is not None:
            (root / f"{name}_{day}.csv").write_text(text)


def fire(darpan):
    with darpan.active():
        return sum(tick(darpan.app, Lister(), trigger, 30) for trigger in (Trigger.DROP, Trigger.SCHEDULE))


def run_pending(darpan):
    with darpan.active():
        for launch in launches.pending(darpan.app):
            execute(darpan.app, launch.key)


def work(darpan):
    """Fire and run what is due, and return every execution so far as (token, status), oldest first."""
    fire(darpan)
    run_pending(darpan)
    return [(each["token"], each["result"]["status"]) for each in executions(darpan)]


def executions(darpan):
    return darpan.json("automations", "executions")[::-1]
