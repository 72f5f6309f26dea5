"""When this process last got further. A run that is alive but stuck shows by that."""

import time

_last = time.monotonic()


def mark() -> None:
    """Call this when some bytes, a batch of records or a query is done."""
    global _last
    _last = time.monotonic()


def idle_seconds() -> float:
    return time.monotonic() - _last
