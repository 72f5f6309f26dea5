"""Connections. Only the operator defines them, so a tenant can reach no other host or folder."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
from pydantic import Field, field_validator, model_validator
from sqlalchemy import make_url, update
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

from darpan.access.caller import Caller, Role
from darpan.automations.document import Duration, duration
from darpan.errors import Refused
from darpan.sources.errors import ConnectionLost, ConnectionRefused, SignInRefused
from darpan.sources.files import Files
from darpan.sources.folder import Folder
from darpan.store.automations import Automation, Connection
from darpan.store.base import now
from darpan_spark.errors import InvalidDefinition, listed
from darpan_spark.model import Slug, Text
from darpan_spark.model.documents import Document
from darpan_spark.sides import SIDES

_AFTER_A_REFUSAL = timedelta(hours=6)  # servers lock an account after a few wrong passwords


class SftpSettings(Document):
    host: Text
    port: int = Field(22, ge=1, le=65535)
    user: Text
    host_key: str | tuple[str, ...]
    root: Text = "."
    password_env: Text | None = None
    key_file: Path | None = None
    key_env: Text | None = None
    passphrase_env: Text | None = None

    @model_validator(mode="after")
    def _one_credential(self) -> Self:
        if sum(map(bool, (self.password_env, self.key_file, self.key_env))) != 1:
            raise ValueError("give one of `password_env`, `key_file` and `key_env`.")
        return self


class FolderSettings(Document):
    root: Path


class SqlSettings(Document):
    url: Text | None = None
    url_env: Text | None = None
    password_env: Text | None = None
    lock_timeout: Duration | None = None
    stall_timeout: Duration | None = None
    query_timeout: Duration | None = None

    @property
    def timeouts(self) -> dict[str, float]:
        """Those that are given, in seconds."""
        return {name: duration(text).total_seconds() for name, text in self if text and name.endswith("_timeout")}

    @model_validator(mode="after")
    def _some_time(self) -> Self:
        if 0 in self.timeouts.values():
            raise ValueError("a time-out is at least 1s.")
        return self


class ConnectionDocument(Document):
    kind: Literal["connection"] = "connection"
    id: Slug
    sftp: SftpSettings | None = None
    folder: FolderSettings | None = None
    sql: SqlSettings | None = None

    @field_validator("folder", mode="before")
    @classmethod
    def _just_the_root(cls, folder: object) -> object:
        return {"root": folder} if isinstance(folder, str) else folder

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.sftp, self.folder, self.sql))) != 1:
            raise ValueError("give one of `sftp`, `folder` and `sql`.")
        return self


@dataclass(frozen=True)
class ConnectionView:
    id: str
    kind: str


def store(caller: Caller, session: Session, document: ConnectionDocument) -> None:
    """Read its secrets from the environment or a key file, and keep them encrypted."""
    caller.require(Role.OPERATOR)
    kind, settings = _resolved(document)
    row = caller.find(session, Connection, Connection.slug == document.id)
    if row and (row.kind == "sql") != (kind == "sql"):
        _refuse_if_used(caller, session, document.id)
    row = row or Connection(tenant=caller.tenant, slug=document.id)
    row.kind, row.secret = kind, caller.app.vault.seal(msgspec.json.encode(settings).decode())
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


@contextmanager
def open_files(caller: Caller, slug: str) -> Iterator[Files]:
    with ExitStack() as stack:
        # One signs in at a time, so that the others hear of a refusal before they try.
        with caller.app.lock(f"sign-in.{caller.tenant}.{slug}"), ExitStack() as signing_in:
            kind, settings = signing_in.enter_context(using(caller, slug))
            if kind == "folder":
                files: Files = Folder(settings["root"])
            else:
                from darpan.sources import sftp

                files = signing_in.enter_context(sftp.connect(sftp.SftpLogin(**settings)))
            stack.push(signing_in.pop_all())
        yield files


@contextmanager
def using(caller: Caller, slug: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """A connection's kind and decrypted settings. Its failures get its name."""
    caller.require(Role.OPERATOR)
    with caller.read() as session:
        row = own_connection(caller, session, slug)
    if row.refused_at and now() < row.refused_at + _AFTER_A_REFUSAL:
        raise _resting(slug, "the server did not accept the user's password or key.", row.refused_at)
    try:
        yield row.kind, msgspec.json.decode(caller.app.vault.open(row.secret))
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


def _resolved(document: ConnectionDocument) -> tuple[str, dict[str, Any]]:
    if document.sftp:
        return "sftp", _sftp_login(document.sftp)
    if document.sql:
        return "sql", {"url": _database_url(document.sql), "timeouts": document.sql.timeouts}
    assert document.folder
    if not (root := document.folder.root.expanduser().absolute()).is_dir():
        raise InvalidDefinition(f"the folder {root} does not exist.")
    return "folder", {"root": str(root)}


def _sftp_login(settings: SftpSettings) -> dict[str, Any]:
    from darpan.sources import sftp, ssh_keys

    key = settings.key_file.expanduser().read_text("latin-1") if settings.key_file else _secret(settings.key_env)
    secrets = _secret(settings.password_env), key, _secret(settings.passphrase_env)
    pinned = settings.host_key if isinstance(settings.host_key, str) else "\n".join(settings.host_key)
    login = sftp.SftpLogin(settings.host, settings.port, settings.user, pinned, settings.root, *secrets)
    for line in ssh_keys.key_lines(pinned) or [""]:
        ssh_keys.public_keys(line)
    if key:
        ssh_keys.private_key(key, login.passphrase)
    return asdict(login)


def _database_url(settings: SqlSettings) -> str:
    try:
        url = make_url(settings.url or _secret(settings.url_env) or "")
    except (ArgumentError, ValueError):
        url = None
    if not url or url.get_backend_name() not in ("postgresql", "postgres", "sqlite") or not url.database:
        raise InvalidDefinition("`url` or `url_env` must give postgresql://user@host/database or sqlite:///file.")
    if url.get_backend_name() == "sqlite":
        url = url.set(database=str(Path(url.database).absolute()))
    return url.set(password=_secret(settings.password_env)).render_as_string(hide_password=False)


def _secret(variable: str | None) -> str | None:
    if variable and not os.environ.get(variable):
        raise InvalidDefinition(f"the environment variable {variable} is not set.")
    return os.environ[variable] if variable else None
