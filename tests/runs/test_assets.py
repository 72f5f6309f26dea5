"""What an operator does from Dagster's UI, through the same jobs."""

from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import pytest

from darpan.store.runs import Status
from darpan_dagster.definitions import defs
from darpan_dagster.launching import dagster_runs
from support.automating import run_pending
from support.installation import LEFT, RIGHT

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialize(darpan, partition, *assets):
    with darpan.active():
        return defs.resolve_job_def("reconcile").execute_in_process(
            QUIET,
            darpan.app.dagster,
            partition_key=partition,
            asset_selection=[dg.AssetKey(name) for name in assets] or None,
            raise_on_error=False,
        )


def last_batch(darpan):
    return darpan.json("runs")[0]["batch"]


def test_the_assets_form_one_lineage_and_every_sensor_and_schedule_is_on():
    graph = defs.resolve_asset_graph()
    order = [key.path[0] for key in graph.toposorted_asset_keys]
    assert order == [
        "staged_sources",
        "normalized_datasets",
        "base_diffs",
        "rule_diffs",
        "generated_outputs",
        "difference_history",
    ]
    assert all(graph.get(key).description and graph.get(key).is_partitioned for key in graph.toposorted_asset_keys)
    assert {each.default_status.value for each in [*defs.sensors, *defs.schedules]} == {"RUNNING"}


def test_start_batch_queues_a_batch_from_a_saved_run_and_two_paths(darpan):
    config = {"saved_run": "orders", "left": str(darpan.file("l.csv", LEFT)), "right": str(darpan.file("r.csv", RIGHT))}
    with darpan.active():
        defs.resolve_job_def("start_batch").execute_in_process({**QUIET, "ops": {"new_batch": {"config": config}}})
    run_pending(darpan)
    assert [(each["status"], each["differences"]) for each in darpan.json("runs")] == [("SUCCESS", 3)]


def test_materializing_a_batch_gives_a_new_output_checks_and_metadata_without_record_values(darpan):
    darpan.run(left="id,total\nSECRETKEY,SECRETVALUE\nB,1\nB,1\n,5\n")
    done = materialize(darpan, last_batch(darpan))
    checks = {each.check_name: each.passed for each in done.get_asset_check_evaluations()}
    assert (done.success, checks) == (
        True,
        {"no_dropped_keys": False, "no_duplicate_keys": False, "keys_overlap": False},
    )
    counts = [
        each.materialization.metadata.get("dagster/row_count") for each in done.get_asset_materialization_events()
    ]
    assert [count.value for count in counts[:5]] == [7, 6, 6, 0, 6]
    assert "SECRET" not in str(darpan.app.dagster.all_logs(done.run_id))
    assert len(darpan.json("outputs", "list")) == 2


def test_a_run_without_the_outputs_is_no_run_result_and_later_stages_are_refused_by_name(darpan):
    darpan.run()
    assert materialize(darpan, last_batch(darpan), "normalized_datasets").success
    assert len(darpan.json("runs")) == 1
    assert not materialize(darpan, last_batch(darpan), "rule_diffs", "generated_outputs").success
    assert darpan.json("runs")[0]["message"].startswith("base_diffs is not materialized")


def test_an_output_made_without_its_history_gets_it_from_the_sensor(darpan):
    darpan.run()
    materialize(darpan, last_batch(darpan), "rule_diffs", "generated_outputs")
    (wanted,) = dagster_runs.without_history(darpan.app)
    materialize(darpan, wanted.partition, "difference_history")
    assert (darpan.json("runs")[0]["history"]["new"], dagster_runs.without_history(darpan.app)) == (3, [])


def test_a_partition_that_is_no_batch_is_refused(darpan):
    darpan.app.dagster.add_dynamic_partitions("batches", ["../../etc"])
    assert not materialize(darpan, "../../etc").success
    assert not (darpan.home / "data").exists()


def test_two_runs_of_one_batch_take_turns(darpan):
    darpan.run()
    with ThreadPoolExecutor(2) as pool:
        codes = list(pool.map(lambda _: darpan.spawn("rerun", "orders").wait(), range(2)))
    assert (codes, [each["differences"] for each in darpan.json("runs")]) == ([0, 0], [3, 3, 3])
    assert len(list(darpan.home.glob("data/default/stages/*"))) <= 4


@pytest.mark.parametrize("status", [Status.FAILED, Status.CANCELLED])
def test_a_run_that_ends_before_its_first_step_still_gets_a_result(darpan, status):
    darpan.run()
    run = darpan.app.dagster.create_run_for_job(
        defs.resolve_job_def("reconcile"), tags={"dagster/partition": last_batch(darpan)}
    )
    for _ in range(2):
        dagster_runs.run_ended(darpan.app, run, status, "Ended.")
    assert [each["status"] for each in darpan.json("runs")] == [status, "SUCCESS"]
