"""Set up a process that runs comparisons."""

import gc
import os
import signal


def tune_process() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # so that runs end properly, and scratch files go
        signal.signal(stop, signal.default_int_handler)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses it, and its threads spin at start-up
    spare_the_collector()


def spare_the_collector() -> None:
    """Importing, and decoding JSON, make many objects and no garbage. Collecting took a third of their time."""
    gc.set_threshold(200_000)
