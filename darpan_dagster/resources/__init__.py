"""What assets, ops and sensors get from Dagster: the installation, their hold on a batch, and the engine."""

import dagster as dg

from darpan.app import App
from darpan_dagster.resources.attempt import attempt
from darpan_dagster.resources.spark import engine


def resources(app: App) -> dict[str, dg.ResourceDefinition]:
    installation = dg.ResourceDefinition.hardcoded_resource(app, "The installation: its settings, store and storage.")
    return {"app": installation, "attempt": attempt, "engine": engine}
