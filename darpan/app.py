"""One installation of Darpan: its settings, its database and its storage."""

import os
from functools import cache, cached_property

from filelock import FileLock
from sqlalchemy import URL, select
from upath import UPath

from darpan.settings import Settings
from darpan.store.areas import prepare_area, restrict_areas
from darpan.store.base import Tenant
from darpan.store.database import Database, sqlite_files
from darpan.store.private import restrict


class App:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        given = settings.database_url and settings.database_url.get_secret_value()
        with self.lock("store"):  # SQLite refuses, and does not wait, when two processes turn on WAL
            sqlite = URL.create("sqlite", database=str(settings.home / "darpan.db"))
            self.db = Database(settings.postgres_url or given or sqlite)
            if not settings.postgres_url:
                with self.db.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        self._restrict_existing()

    @staticmethod
    def open() -> "App":
        """The installation that the environment names."""
        return _opened(*sorted(item for item in os.environ.items() if item[0].startswith("DARPAN_")))

    def lock(self, name: str) -> FileLock:
        return FileLock(self.settings.home / f"{name}.lock", mode=0o600)

    @cached_property
    def storage(self) -> UPath:
        for tenant in self._tenants():
            prepare_area(self.settings, tenant)
        return self.settings.storage

    def _restrict_existing(self) -> None:
        """An earlier version, or a restored backup, may have left these open. The home itself may be anyone's."""
        home = self.settings.home
        named = (home / name for name in ("dagster", "secret.key", "dagster.token"))
        spilled = (each for each in home.glob("scratch/*") if each.name.isdecimal())
        for path in (*named, *spilled, *sqlite_files(home / "darpan.db")):
            restrict(path)
        restrict_areas(self.settings, self._tenants())

    def _tenants(self) -> list[str]:
        with self.db.read() as session:
            return list(session.scalars(select(Tenant.slug)))


@cache
def _opened(*_environment: tuple[str, str]) -> App:
    return App(Settings.load())
