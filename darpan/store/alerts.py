"""Chat spaces, who wants to hear of a run, and the messages that are owed."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from darpan.store.base import Owned, now
from darpan.store.runs import RunResult


class ChatSpace(Owned):
    __tablename__ = "darpan_chat_spaces"
    __table_args__ = (UniqueConstraint("tenant", "name"),)

    name: Mapped[str]
    secret: Mapped[str | None]  # the webhook URL, encrypted
    active: Mapped[bool] = mapped_column(default=True)
    free_at: Mapped[datetime] = mapped_column(default=now)  # Chat takes one request a second for a space


class Subscription(Owned):
    __tablename__ = "darpan_subscriptions"
    __table_args__ = (UniqueConstraint("run_result_id", "user"),)

    run_result_id: Mapped[str] = mapped_column(ForeignKey(RunResult.id))
    user: Mapped[str]
    chat_space_id: Mapped[str] = mapped_column(ForeignKey(ChatSpace.id))


class Delivery(Owned):
    __tablename__ = "darpan_deliveries"
    __table_args__ = (UniqueConstraint("run_result_id", "chat_space_id"),)

    run_result_id: Mapped[str] = mapped_column(ForeignKey(RunResult.id))
    chat_space_id: Mapped[str | None] = mapped_column(ForeignKey(ChatSpace.id, ondelete="SET NULL"))
    space_name: Mapped[str]
    event: Mapped[dict[str, Any]]  # what happened; each channel words it for itself
    state: Mapped[str] = mapped_column(default="PENDING", index=True)  # then SENT or FAILED
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime] = mapped_column(default=now)
    error: Mapped[str | None]
