"""Choose and configure the engine: Sail inside this process, or Apache Spark."""

import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from darpan_spark.gate import guarded

EMBEDDED = "embedded"
_EMBEDDED_URL = "sc://127.0.0.1:0"  # never dialled: `getOrCreate` finds the session that `_sail` made


@dataclass(frozen=True)
class EngineSettings:
    spark: str  # `embedded`, a master URL or a Spark Connect URL
    memory: int  # bytes that this process may use
    extra: Mapping[str, str] = field(default_factory=dict)  # more Spark settings

    @property
    def embedded(self) -> bool:
        return self.spark == EMBEDDED

    @property
    def working_memory(self) -> int:
        """What joins, groups and sorts may hold; Python, buffers and the allocator take the rest."""
        return max((self.memory - (600 << 20)) * 55 // 100, 200 << 20)


def spark_config(settings: EngineSettings, scratch: Path) -> dict[str, str]:
    """The session's settings. This starts the embedded engine, which spills into `scratch`, and its one session."""
    config = {
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.ansi.enabled": "true",
        "spark.python.sql.dataFrameDebugging.enabled": "false",  # it walks the stack for every expression
    }
    if settings.embedded:
        _sail(settings.working_memory, scratch)
        return {**config, "spark.remote": _EMBEDDED_URL}
    if settings.spark.startswith("sc://"):
        return {**config, "spark.remote": settings.spark, **settings.extra}
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    config |= {
        "spark.master": settings.spark,
        "spark.app.name": "darpan",
        "spark.driver.memory": f"{max(settings.working_memory >> 20, 600)}m",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",  # a batch job minds no pauses
        "spark.log.level": "OFF",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    if settings.spark.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        config |= {
            "spark.local.dir": str(scratch),
            "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        }
    if re.fullmatch(r"local(\[.*\])?", settings.spark):  # its two ports then want a secret, which Spark makes up
        config["spark.authenticate"] = "true"
    return {**config, **settings.extra}


@cache
def _sail(pool: int, scratch: Path) -> Any:
    for name, value in {
        "RUST_LOG": "off",
        "SAIL_RUNTIME__MEMORY_POOL__TYPE": "fair",
        "SAIL_RUNTIME__MEMORY_POOL__FAIR__MAX_SIZE": str(pool),
        "SAIL_RUNTIME__TEMPORARY_FILES__PATHS": json.dumps([str(scratch)], ensure_ascii=False),
        "SAIL_RUNTIME__TEMPORARY_FILES__MAX_SIZE": str(1 << 50),
        "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(365 * 86400),  # or an idle session loses its settings
        "SAIL_PARQUET__DICTIONARY_ENABLED": "false",
        "SAIL_PARQUET__STATISTICS_ENABLED": "none",
        "SAIL_PARQUET__SKIP_ARROW_METADATA": "true",  # or pyarrow reads string views, which its kernels refuse
        "SAIL_PARQUET__COMPRESSION": "snappy",
        "SAIL_PARQUET__MAX_ROW_GROUP_SIZE": "131072",
    }.items():
        os.environ.setdefault(name, value)
    from pysail.spark import SparkConnectServer
    from pyspark.sql.connect.client import DefaultChannelBuilder
    from pyspark.sql.connect.session import SparkSession

    server = SparkConnectServer("127.0.0.1", 0)

    def start() -> Any:
        server.start()
        return server.listening_address

    target = guarded(start)

    class ThroughTheGate(DefaultChannelBuilder):
        def toChannel(self) -> Any:
            self.setChannelOption("grpc.enable_http_proxy", 0)  # the one that alerts need
            return self._insecure_channel(target)

    SparkSession.builder.channelBuilder(ThroughTheGate(_EMBEDDED_URL)).create()
    return server
