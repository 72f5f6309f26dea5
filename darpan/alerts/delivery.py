"""Send the queued alerts. Any number of processes may do so at once."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec
from sqlalchemy import select, update

from darpan.access.caller import Caller, Role
from darpan.access.vault import Vault
from darpan.alerts import chat
from darpan.alerts.chat_text import chat_text
from darpan.alerts.events import Event
from darpan.app import App
from darpan.store.alerts import ChatSpace, Delivery
from darpan.store.base import now
from darpan_spark.errors import DarpanError

log = logging.getLogger("darpan")
MAX_ATTEMPTS = 150  # about a day
_LONGEST_WAIT = 600
_GAP = timedelta(seconds=1.05)
_LEASE = timedelta(seconds=2 * sum(chat.TIMEOUT))  # after which a sender is taken to have died
_PENDING = Delivery.state == "PENDING"


@dataclass(frozen=True)
class DeliveryView:
    id: str
    run_result: str
    space: str
    state: str
    attempts: int
    error: str | None
    created_at: datetime


def deliver(app: App, seconds: float, result_id: str | None = None) -> None:
    """Send all that comes due within some seconds, for one run result or for any."""
    deadline = now() + timedelta(seconds=seconds)
    wanted = (_PENDING, Delivery.run_result_id == result_id) if result_id else (_PENDING,)
    with app.db.read() as session:
        spaces = session.scalars(select(Delivery.chat_space_id).where(*wanted).distinct()).all()

    def drain(space_id: str | None) -> None:
        soon = select(Delivery.id).where(*wanted, Delivery.chat_space_id == space_id, Delivery.due_at < deadline)
        while now() < deadline:
            with app.db.read() as session:
                if not session.scalar(soon.limit(1)):
                    return
            if not _send_next(app, space_id):
                time.sleep(0.2)

    with ThreadPoolExecutor(16) as pool:  # a slow space delays no other
        list(pool.map(drain, spaces))


def list_deliveries(caller: Caller, *, undelivered: bool) -> list[DeliveryView]:
    wanted = caller.own(Delivery, *([Delivery.state != "SENT"] if undelivered else []))
    with caller.read() as session:
        return [
            DeliveryView(d.id, d.run_result_id, d.space_name, d.state, d.attempts, d.error, d.created_at)
            for d in session.scalars(wanted.order_by(Delivery.created_at.desc()))
        ]


def retry_failed(caller: Caller) -> int:
    failed = Delivery.tenant == caller.tenant, Delivery.state == "FAILED"
    with caller.write(Role.OPERATOR) as session:
        again = update(Delivery).where(*failed).values(state="PENDING", attempts=0, due_at=now())
        return len(session.execute(again.returning(Delivery.id)).all())


def _send_next(app: App, space_id: str | None) -> bool:
    with app.db.write() as session:
        due = select(Delivery).where(_PENDING, Delivery.chat_space_id == space_id, Delivery.due_at <= now())
        delivery = session.scalars(due.order_by(Delivery.created_at).limit(1)).first()
        space = session.get(ChatSpace, space_id) if space_id else None
        if not delivery or (space and space.free_at > now()):
            return False
        delivery.attempts += 1
        delivery.due_at = now() + _LEASE
        if space:
            space.free_at = delivery.due_at
    failure = _post(app, space, delivery)
    with app.db.write() as session:
        session.execute(update(ChatSpace).where(ChatSpace.id == space_id).values(free_at=now() + _GAP))
        delivery = session.get_one(Delivery, delivery.id)
        delivery.error = failure.reason if failure else None
        if not failure:
            delivery.state = "SENT"
        elif failure.retry and delivery.attempts < MAX_ATTEMPTS:
            delivery.due_at = now() + timedelta(seconds=min(max(2**delivery.attempts, failure.wait), _LONGEST_WAIT))
        else:
            delivery.state = "FAILED"
            log.warning(
                'The alert for run result %s did not reach "%s": %s. See `darpan alerts`.',
                *(delivery.run_result_id, delivery.space_name, failure.reason),
            )
    return True


def _post(app: App, space: ChatSpace | None, delivery: Delivery) -> chat.Failure | None:
    if not (space and space.active and space.secret):
        return chat.Failure("the space was deactivated or deleted", retry=False)
    try:
        return chat.post(Vault(app).open(space.secret), chat_text(msgspec.convert(delivery.event, Event)), delivery.id)
    except DarpanError as error:
        return chat.Failure(str(error), retry=True)
