"""Differences over time, and what people said about them."""

from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from darpan.store.base import Owned
from darpan.store.runs import GeneratedOutput


class StoredHistory(Owned):
    """The state of every difference as of one output."""

    __tablename__ = "darpan_ledgers"

    output_id: Mapped[str] = mapped_column(ForeignKey(GeneratedOutput.id, ondelete="CASCADE"), unique=True)
    after: Mapped[str | None]  # the ID of the history that this one continues
    counts: Mapped[dict[str, Any]]
    location: Mapped[str]


class Annotation(Owned):
    """One thing that a person did about a difference. Rows are only ever added."""

    __tablename__ = "darpan_annotations"
    __table_args__ = (Index(None, "tenant", "saved_run_id", "difference"),)

    saved_run_id: Mapped[str]
    difference: Mapped[str]  # a hash of members, type, compare ID and rule
    compare_id: Mapped[bytes]  # PostgreSQL's text cannot hold every character
    values: Mapped[str]  # a hash of the values that the person saw
    action: Mapped[str]
    text: Mapped[str]
    created_by: Mapped[str]
