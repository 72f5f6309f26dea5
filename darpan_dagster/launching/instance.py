"""Dagster's instance, which lives in `DARPAN_HOME` and is configured from Darpan's settings."""

import os
import re
import secrets
from typing import Any

import yaml
from dagster import DagsterInstance
from dagster._core.instance.ref import InstanceRef

from darpan.app import App
from darpan.errors import Refused
from darpan.store.private import private_folder, write_secret

PARTITIONS = "batches"
RESULT_TAG = "darpan/run_result"
AUTOMATION_TAG = "darpan/automation"
PARTITION_TAG = "dagster/partition"
_URL_VARIABLE = "DARPAN_DAGSTER_DATABASE_URL"


def open_instance(app: App) -> DagsterInstance:
    """Also sets the environment by which Dagster's own processes find the instance."""
    home = app.settings.home / "dagster"
    os.environ["DAGSTER_HOME"] = str(home)
    if app.settings.postgres_url:
        os.environ[_URL_VARIABLE] = app.settings.postgres_url
    text = "# Darpan writes this file from its own settings. Edits are lost.\n" + yaml.safe_dump(_config(app))
    with app.lock("dagster"):  # two processes must not create its tables at once
        private_folder(home)
        file = home / "dagster.yaml"
        if not file.exists() or file.read_text() != text:
            file.write_text(text)
        # Dagster takes the file's path for a glob, so under a folder with brackets it would find no settings.
        instance = DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=_config(app)))
        instance.get_dynamic_partitions(PARTITIONS)
        return instance


def ui_secret(app: App) -> str:
    """What opens Dagster's UI. It is made once."""
    file = app.settings.home / "dagster.token"
    with app.lock("key"):
        if not file.exists():
            write_secret(file, secrets.token_urlsafe(32))
    if not re.fullmatch(rb"[\w-]{32,}", secret := file.read_bytes().strip()):
        raise Refused(f"{file} does not hold a token. Delete it, and `darpan up` makes a new one.")
    return secret.decode()


def _config(app: App) -> dict[str, Any]:
    one_each = {"value": {"applyLimitPerUniqueValue": True}, "limit": 1}
    # Only reconciliations are limited, so stuck ones can never keep the reaper waiting.
    limits = [
        {"key": PARTITION_TAG, "limit": app.settings.concurrent_runs},
        {"key": PARTITION_TAG, **one_each},
        {"key": AUTOMATION_TAG, **one_each},
    ]
    config: dict[str, Any] = {
        "telemetry": {"enabled": False},
        "run_queue": {
            "max_concurrent_runs": -1,
            "tag_concurrency_limits": limits,
            "dequeue_interval_seconds": 1,
        },
        "run_monitoring": {"enabled": True, "poll_interval_seconds": 30},  # fails a run that never starts
        "sensors": {"use_threads": True, "num_workers": 8},
        "compute_logs": {
            "module": "dagster._core.storage.noop_compute_log_manager",
            "class": "NoOpComputeLogManager",
        },
        "python_logs": {"managed_python_loggers": ["darpan"], "python_log_level": "INFO"},
        "retention": {"sensor": {"purge_after_days": {"skipped": 1, "failure": 30, "success": 30}}},
    }
    if app.settings.postgres_url:
        config["storage"] = {"postgres": {"postgres_url": {"env": _URL_VARIABLE}}}
    return config
