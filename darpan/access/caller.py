"""Whoever is calling, with their tenant and role."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from darpan.app import App
from darpan.errors import Forbidden, NotFound
from darpan.store.base import Owned, Tenant

Row = TypeVar("Row", bound=Owned)


class Role(IntEnum):
    VIEWER = 1
    MEMBER = 2
    ADMIN = 3
    OPERATOR = 4  # the command line and Dagster; no user has it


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


def operator(app: App, tenant: str = "default") -> Caller:
    with app.db.read() as session:
        if not session.get(Tenant, tenant):
            raise NotFound(f'there is no tenant "{tenant}". `darpan tenant add` makes one.')
    return Caller(app, tenant, Role.OPERATOR, "operator")
