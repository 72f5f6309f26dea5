"""What Darpan's things are called in Dagster."""

import dagster as dg

from darpan_spark.pipeline import HISTORY, STAGES

LOCATION, REPOSITORY = "darpan", "__repository__"
ASSET_JOB = "__ASSET_JOB"  # Dagster's own, which holds every asset
ASSETS = (*(stage.name for stage in STAGES), HISTORY)

PARTITION_TAG = "dagster/partition"
TENANT_TAG, SAVED_RUN_TAG = "darpan/tenant", "darpan/saved_run"
FOLLOWED_TAG, BACKFILL_TAG = "darpan/followed", "dagster/backfill"
RESULT_TAG, AUTOMATION_TAG = "darpan/run_result", "darpan/automation"


def asset_key(tenant: str, saved_run: str, name: str) -> dg.AssetKey:
    return dg.AssetKey([tenant, saved_run, name])


def partitions_name(tenant: str, saved_run: str) -> str:
    return f"{tenant}/{saved_run}"
