"""Connections. Only the operator defines them, so a tenant can reach no other host or folder."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Self, TypeVar

import msgspec
from pydantic import field_validator, model_validator
from sqlalchemy import update
from sqlalchemy.orm import Session

from darpan.access.caller import Caller, Role
from darpan.access.vault import Vault
from darpan.errors import Refused
from darpan.sources.errors import ConnectionLost, ConnectionRefused, SignInRefused
from darpan.sources.files import Files
from darpan.sources.kinds import KINDS, FolderSettings, Kind, SftpSettings, SqlSettings, Takes
from darpan.sources.sql import Database
from darpan.store.automations import Automation, Connection
from darpan.store.base import now
from darpan_spark.errors import InvalidDefinition, listed
from darpan_spark.model import Slug
from darpan_spark.model.documents import Document
from darpan_spark.sides import SIDES

Opened = TypeVar("Opened", Files, Database)
_AFTER_A_REFUSAL = timedelta(hours=6)  # servers lock an account after a few wrong passwords


class ConnectionDocument(Document):
    kind: Literal["connection"] = "connection"
    id: Slug
    sftp: SftpSettings | None = None
    folder: FolderSettings | None = None
    sql: SqlSettings | None = None

    @property
    def given(self) -> dict[str, Kind]:
        return {kind: settings for kind in KINDS if (settings := getattr(self, kind))}

    @field_validator("folder", mode="before")
    @classmethod
    def _just_the_root(cls, folder: object) -> object:
        return {"root": folder} if isinstance(folder, str) else folder

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.given) != 1:
            raise ValueError("give one of `sftp`, `folder` and `sql`.")
        return self


@dataclass(frozen=True)
class ConnectionView:
    id: str
    kind: str


def store(caller: Caller, session: Session, document: ConnectionDocument) -> None:
    """Read its secrets from the environment or a key file, and keep them encrypted."""
    caller.require(Role.OPERATOR)
    ((kind, settings),) = document.given.items()
    row = caller.find(session, Connection, Connection.slug == document.id)
    if row and KINDS[row.kind].takes != settings.takes:
        _refuse_if_used(caller, session, document.id)
    row = row or Connection(tenant=caller.tenant, slug=document.id)
    row.kind, row.secret = kind, Vault(caller.app).seal(msgspec.json.encode(settings.stored()).decode())
    row.refused_at = None
    session.add(row)


def list_connections(caller: Caller) -> list[ConnectionView]:
    with caller.read() as session:
        rows = session.scalars(caller.own(Connection).order_by(Connection.slug))
        return [ConnectionView(row.slug, row.kind) for row in rows]


def delete(caller: Caller, slug: str) -> None:
    with caller.write(Role.OPERATOR) as session:
        _refuse_if_used(caller, session, slug)
        session.delete(own_connection(caller, session, slug))


def check_takes(caller: Caller, session: Session, slug: str, wanted: Takes) -> None:
    if (takes := KINDS[own_connection(caller, session, slug).kind].takes) != wanted:
        raise InvalidDefinition(f'connection "{slug}" takes a {takes}.')


def open_files(caller: Caller, slug: str) -> AbstractContextManager[Files]:
    return _opened(caller, slug, Files)  # type: ignore[type-abstract]


def open_database(caller: Caller, slug: str) -> AbstractContextManager[Database]:
    return _opened(caller, slug, Database)


@contextmanager
def _opened(caller: Caller, slug: str, wanted: type[Opened]) -> Iterator[Opened]:
    with ExitStack() as stack:
        # One signs in at a time, so that the others hear of a refusal before they try.
        with caller.app.lock(f"sign-in.{caller.tenant}.{slug}"), ExitStack() as signing_in:
            kind, stored = signing_in.enter_context(_using(caller, slug))
            opened = signing_in.enter_context(KINDS[kind].open(stored))
            stack.push(signing_in.pop_all())
        if not isinstance(opened, wanted):
            raise ConnectionRefused("it has been replaced by one of another kind.")
        yield opened


@contextmanager
def _using(caller: Caller, slug: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """A connection's kind and decrypted settings. Its failures get its name."""
    caller.require(Role.OPERATOR)
    with caller.read() as session:
        row = own_connection(caller, session, slug)
    if row.refused_at and now() < row.refused_at + _AFTER_A_REFUSAL:
        raise _resting(slug, "the server did not accept the user's password or key.", row.refused_at)
    try:
        yield row.kind, msgspec.json.decode(Vault(caller.app).open(row.secret))
    except SignInRefused as error:
        with caller.app.db.write() as session:
            unchanged = update(Connection).where(Connection.id == row.id, Connection.secret == row.secret)
            session.execute(unchanged.values(refused_at=(at := now())))
        raise _resting(slug, str(error), at) from None
    except (ConnectionLost, ConnectionRefused) as error:
        raise type(error)(f'connection "{slug}": {error}') from None
    except PermissionError:
        raise ConnectionRefused(f'connection "{slug}": permission denied.') from None
    except OSError as error:
        raise ConnectionLost(f'connection "{slug}": {error.strerror or error}.') from None


def own_connection(caller: Caller, session: Session, slug: str) -> Connection:
    return caller.get(session, Connection, f'connection "{slug}"', Connection.slug == slug)


def _resting(slug: str, reason: str, refused_at: datetime) -> ConnectionRefused:
    return ConnectionRefused(
        f'connection "{slug}": {reason.rstrip(".")}. So as not to lock the account, Darpan does not try again until the'
        f" connection is saved again, or {refused_at + _AFTER_A_REFUSAL:%Y-%m-%d %H:%M} UTC."
    )


def _refuse_if_used(caller: Caller, session: Session, slug: str) -> None:
    users = [
        automation.slug
        for automation in session.scalars(caller.own(Automation))
        if any(automation.document.get(part, {}).get("connection") == slug for part in (*SIDES, "upload"))
    ]
    if users:
        raise Refused(f'connection "{slug}" is used by {listed(users)}. Change or delete those first.')
