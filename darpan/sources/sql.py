"""Stream a query's rows as CSV, from a database that is only ever read."""

from collections.abc import Callable

from sqlalchemy import make_url

from darpan.sources import sqlite
from darpan.sources.watchdog import Watchdog
from darpan.sources.window import Window


def export(url: str, query: str, window: Window, watchdog: Watchdog, write: Callable[[bytes], object]) -> None:
    def written(data: bytes) -> None:
        write(data)
        watchdog.feed()

    address = make_url(url)
    if address.get_backend_name() == "sqlite":
        sqlite.export(address.database or "", query, window, watchdog, written)
    else:
        from darpan.sources import postgres

        postgres.export(address, query, window, watchdog, written)
