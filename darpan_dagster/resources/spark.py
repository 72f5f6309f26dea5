"""The engine, whose Spark session starts only if a stage needs it."""

import os

import dagster as dg
from dagster_pyspark import LazyPySparkResource
from pyspark.sql import SparkSession

from darpan.process import spare_the_collector
from darpan.runs.cleanup import remove_dead_scratch
from darpan.store.private import private_folder
from darpan_spark.runtime.engine import Engine
from darpan_spark.runtime.session import EngineSettings, spark_config


@dg.resource(required_resource_keys={"app"}, description="Embedded Sail, or the Apache Spark that DARPAN_SPARK names.")
def engine(context: dg.InitResourceContext) -> Engine:
    spare_the_collector()
    settings = context.resources.app.settings

    def session(fitted: EngineSettings) -> SparkSession:
        remove_dead_scratch(settings.home / "scratch")
        scratch = private_folder(settings.home / "scratch" / str(os.getpid()))
        # Made here, since Dagster stores the fields of resources in definitions, and these may be secret.
        spark: SparkSession = LazyPySparkResource(spark_config=spark_config(fitted, scratch)).spark_session
        return spark

    return Engine(settings.engine, session)
