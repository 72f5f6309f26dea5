"""The run's hold on its batch, from the first asset to the last."""

from collections.abc import Iterator

import dagster as dg

from darpan.app import App
from darpan.automations.follow_up import follow_up
from darpan.runs.attempt import Attempt
from darpan_dagster.launching.dagster_runs import run_info


@dg.resource(description="Claims the batch, keeps the run result's heartbeat, and finishes it.")
def attempt(context: dg.InitResourceContext) -> Iterator[Attempt]:
    assert context.run
    held = Attempt(App.open(), run_info(context.run))
    try:
        yield held
    finally:
        held.close()
        if held.result_id:
            follow_up(held.app, held.result_id)
