"""End a query that takes too long, or that nobody waits for any more."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event, Thread

from darpan.sources.errors import ConnectionLost, ConnectionRefused
from darpan_spark.errors import DarpanError

TO_END = 5  # seconds for a server to be told


@dataclass
class Watchdog:
    """Its time-outs are in seconds."""

    lock_timeout: float = 120
    stall_timeout: float = 1800
    query_timeout: float = 3600
    stop: Event = field(default_factory=Event)
    _fed: float | None = None
    _reason: DarpanError | None = None

    def feed(self) -> None:
        self._fed = time.monotonic()

    @contextmanager
    def watching(self, end_query: Callable[[], object]) -> Iterator[None]:
        """`end_query` is called from another thread, and must make the block fail."""
        started, done = time.monotonic(), Event()

        def watch() -> None:
            while not (self._reason or done.is_set()):
                done.wait(0.1)
                self._reason = self._overrun(started)
            if self._reason:
                end_query()

        thread = Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        except Exception as error:
            raise self._reason or self._overrun(started) or error from None
        finally:
            done.set()
            thread.join(TO_END)

    def locked_out(self) -> ConnectionLost:
        return ConnectionLost(f"the query waited in vain for a lock (`lock_timeout` is {self.lock_timeout:,.0f}s).")

    def _overrun(self, started: float) -> DarpanError | None:
        advice = "Mend the query, or raise that setting of the connection."
        if self.stop.is_set():
            return ConnectionRefused("the query was stopped.")
        if time.monotonic() - started >= self.query_timeout:
            return ConnectionRefused(f"the query ran for {self.query_timeout:,.0f}s, its `query_timeout`. {advice}")
        if time.monotonic() - (self._fed or started) >= self.stall_timeout:
            kind = ConnectionLost if self._fed else ConnectionRefused  # rows that stop may be the network's fault
            return kind(f"the query sent nothing for {self.stall_timeout:,.0f}s, its `stall_timeout`. {advice}")
        return None
