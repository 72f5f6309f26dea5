"""Decide who hears of a run result, and what they are told."""

import logging
import re
from typing import TYPE_CHECKING

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from darpan.access.caller import Caller
from darpan.store.alerts import ChatSpace, Delivery, Subscription
from darpan.store.automations import Automation
from darpan.store.base import Tenant
from darpan.store.runs import Definition, RunResult, Status, Trigger
from darpan_spark.errors import counted

if TYPE_CHECKING:
    from darpan.runs.results import ResultView

log = logging.getLogger("darpan")
_MOST_WARNINGS = 10
# Chat has no escapes, so what it would read as markup becomes a look-alike.
_LOOK_ALIKES = str.maketrans("<>*~`", "‹›∗∼ˋ")


def queue(caller: Caller, session: Session, result: RunResult, view: "ResultView") -> None:
    """Write a delivery row for each destination, and purge the subscriptions."""
    subscribed = Subscription.run_result_id == result.id
    wanted = set(session.scalars(select(Subscription.chat_space_id).where(subscribed)))
    session.execute(delete(Subscription).where(subscribed))
    own = _automation_space(caller, session, result)
    usable = ChatSpace.id.in_([*wanted, own]), ChatSpace.active.is_(True), ChatSpace.secret.is_not(None)
    spaces = session.scalars(caller.own(ChatSpace, *usable)).all()
    if own and own not in {space.id for space in spaces}:
        log.warning(
            'The chat space of automation "%s" is inactive or has no webhook, so it was not told of run result %s.',
            result.automation_id,
            result.id,
        )
    text = _message(caller, session, result, view) if spaces else ""
    session.add_all(
        Delivery(tenant=caller.tenant, run_result_id=result.id, chat_space_id=s.id, space_name=s.name, text=text)
        for s in spaces
    )


def _automation_space(caller: Caller, session: Session, result: RunResult) -> str | None:
    automation = caller.find(session, Automation, Automation.slug == result.automation_id)
    if not automation:
        return None
    if result.trigger == Trigger.RERUN and result.status == Status.SUCCESS:
        others = RunResult.batch_id == result.batch_id, RunResult.id != result.id
        if caller.find(session, RunResult, *others, RunResult.status == Status.SUCCESS):
            return None  # a backfill floods nobody
    return automation.chat_space_id


def _message(caller: Caller, session: Session, result: RunResult, view: "ResultView") -> str:
    versions = caller.own(Definition, Definition.kind == "saved_run", Definition.slug == view.saved_run)
    definition = session.scalars(versions.order_by(Definition.version.desc()).limit(1)).one()
    lines = [
        f"*{_plain(definition.title)}*: {view.status}",
        *([_plain(reason, 900)] if (reason := result.alert_message or view.message) else []),
        f"Tenant: {_plain(session.get_one(Tenant, caller.tenant).label)}",
        f"Covers: {view.covers:%Y-%m-%d}",
        f"Result ID: {view.id}",
    ]
    if summary := view.summary:
        sides = summary.left, summary.right
        lines.append(f"Differences: {summary.total_differences:,}")
        lines += [f"Only in {_plain(side.label)}: {side.only_here:,}" for side in sides]
        lines += [f"Dropped from {_plain(s.label)} for a blank key: {s.no_key:,}" for s in sides if s.no_key]
    if view.history:
        lines.append(f"Since earlier batches: {view.history}")
    elif view.status == Status.SUCCESS:
        lines.append("It has not been compared with earlier batches.")
    warnings = result.warnings or []
    lines += [f"Warning: {_plain(warning, 400)}" for warning in warnings[:_MOST_WARNINGS]]
    if warnings[_MOST_WARNINGS:]:
        lines.append(f"The result has {counted(len(warnings) - _MOST_WARNINGS, 'more warning')}.")
    return "\n".join([*lines, f"<{caller.app.settings.result_link(view.id)}|Open the result>"])


def _plain(text: str, longest: int = 200) -> str:
    """One line without markup, and short enough that a message stays under Chat's 32,000 bytes."""
    line = " ".join(text.split()).translate(_LOOK_ALIKES)[:longest]
    return re.sub(r"(?<![^\W_])_|_(?![^\W_])", "＿", line)  # within a word it is no markup
