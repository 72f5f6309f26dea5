"""Stream a query's rows as CSV, from a database that is only ever read."""

from collections.abc import Callable

from sqlalchemy import make_url

from darpan_dagster.clients import sqlite
from darpan_dagster.clients.watchdog import Watchdog
from darpan_dagster.clients.window import Window


def export(url: str, query: str, window: Window, watchdog: Watchdog, write: Callable[[bytes], object]) -> None:
    def written(data: bytes) -> None:
        write(data)
        watchdog.feed()

    address = make_url(url)
    if address.get_backend_name() == "sqlite":
        sqlite.export(address.database or "", query, window, watchdog, written)
    else:
        from darpan_dagster.clients import postgres

        postgres.export(address, query, window, watchdog, written)
