"""What all tables share."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Any, ClassVar

import msgspec
from sqlalchemy import JSON, DateTime, Dialect, ForeignKey, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return secrets.token_hex(8)


class UtcTime(TypeDecorator[datetime]):
    """SQLite has no time zones, so both databases hold UTC without one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


class Table(DeclarativeBase):
    """Names start with `darpan_`, since Dagster's tables may be in the same database."""

    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        datetime: UtcTime,
        dict[str, Any]: JSON(none_as_null=True),
        list[str]: JSON,
    }


class Tenant(Table):
    __tablename__ = "darpan_tenants"

    slug: Mapped[str] = mapped_column(primary_key=True)
    label: Mapped[str]


class Owned(Table):
    """A row of one tenant."""

    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id, sort_order=-3)
    tenant: Mapped[str] = mapped_column(ForeignKey(Tenant.slug), sort_order=-2)
    created_at: Mapped[datetime] = mapped_column(default=now, sort_order=-1)


def as_json(value: object) -> Any:
    return msgspec.to_builtins(value)


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
