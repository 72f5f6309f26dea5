"""One installation of Darpan, and whoever is calling it."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from typing import TYPE_CHECKING, TypeVar

from filelock import FileLock
from sqlalchemy import URL, ColumnElement, Select, select
from sqlalchemy.orm import Session
from upath import UPath

from darpan_dagster.services.storage import prepare_area, restrict_areas
from darpan_dagster.settings import Settings
from darpan_dagster.store.base import Owned, Tenant
from darpan_dagster.store.database import Database, sqlite_files
from darpan_dagster.store.private import restrict
from darpan_spark.errors import DarpanError

if TYPE_CHECKING:
    from dagster import DagsterInstance

    from darpan_dagster.services.vault import Vault

Row = TypeVar("Row", bound=Owned)


class NotFound(DarpanError):
    """The thing does not exist, or is another tenant's."""


class Forbidden(DarpanError):
    """The caller's role is too low."""


class Refused(DarpanError):
    """The request is understood, but the present state does not allow it."""


class OverLimit(DarpanError):
    """A stated limit on size or rate was reached."""


class Role(IntEnum):
    VIEWER = 1
    MEMBER = 2
    ADMIN = 3
    OPERATOR = 4  # the command line and Dagster; no user has it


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

    @cached_property
    def vault(self) -> "Vault":
        from darpan_dagster.services.vault import Vault

        return Vault(self)

    @cached_property
    def dagster(self) -> "DagsterInstance":
        from darpan_dagster.services.dagster_home import open_instance

        return open_instance(self)

    def operator(self, tenant: str = "default") -> "Caller":
        with self.db.read() as session:
            if not session.get(Tenant, tenant):
                raise NotFound(f'there is no tenant "{tenant}". `darpan tenant add` makes one.')
        return Caller(self, tenant, Role.OPERATOR, "operator")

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


@dataclass(frozen=True)
class Caller:
    """Services reach a tenant's rows only through this, naming the role that they need."""

    app: App
    tenant: str
    role: Role
    name: str

    def require(self, role: Role) -> None:
        if self.role < role:
            raise Forbidden(f"this needs the role {role.name.lower()}, and yours is {self.role.name.lower()}.")

    def read(self) -> AbstractContextManager[Session]:
        return self.app.db.read()

    def write(self, role: Role) -> AbstractContextManager[Session]:
        self.require(role)
        return self.app.db.write()

    def own(self, table: type[Row], *conditions: ColumnElement[bool]) -> Select[Row]:
        return select(table).where(table.tenant == self.tenant, *conditions)

    def find(self, session: Session, table: type[Row], *conditions: ColumnElement[bool]) -> Row | None:
        return session.scalars(self.own(table, *conditions).limit(1)).first()

    def get(self, session: Session, table: type[Row], what: str, *conditions: ColumnElement[bool]) -> Row:
        """Another tenant's row is missing in just the way that one which never existed is."""
        if row := self.find(session, table, *conditions):
            return row
        raise NotFound(f"there is no {what}.")
