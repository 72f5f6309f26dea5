"""One tick over the automations: list their files, decide what is due, and fire it."""

import logging
from collections import defaultdict
from datetime import datetime, timedelta
from itertools import islice, takewhile

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from darpan_dagster.services import results
from darpan_dagster.services.app import App, Caller
from darpan_dagster.services.automation.decide import Due, Look, Outage, Watch
from darpan_dagster.services.automation.document import AutomationDocument
from darpan_dagster.services.automation.firing import Firing, automation_caller, fire
from darpan_dagster.services.automation.listing import Host, Lister, Listing
from darpan_dagster.services.origins import as_json
from darpan_dagster.store.automations import Automation, Execution
from darpan_dagster.store.base import now
from darpan_dagster.store.runs import Launcher, RunResult, Status, Trigger
from darpan_spark.errors import DarpanError
from darpan_spark.model import Side

log = logging.getLogger("darpan")
_OUTAGE = timedelta(minutes=10)  # before people are told that a host cannot be reached
_FIRES_A_TICK = 50


def tick(app: App, lister: Lister, trigger: Trigger, seconds: float = 3) -> int:
    """Look at every automation with this trigger, and say how many executions that made."""
    with app.db.read() as session:
        rows = session.scalars(select(Automation).where(Automation.paused.is_(False))).all()
    watched, wanted = [], defaultdict[Host, set[str]](set)
    for row in rows:
        document = AutomationDocument.model_validate(row.document)
        if bool(document.schedule) != (trigger == Trigger.SCHEDULE):
            continue
        if not document.schedule or row.watch.get("due") or _fires_due(document, row):
            watched.append((row, document))
            for side, pattern in document.patterns.items():
                wanted[row.tenant, document.feed(side).connection].add(pattern.text)
    found, fired = lister.listings(app, wanted, seconds), 0
    for row, document in watched:
        listings = {
            side: listing
            for side, pattern in document.patterns.items()
            if (listing := found.get((row.tenant, document.feed(side).connection), {}).get(pattern.text))
        }
        if len(listings) == len(document.patterns):
            try:
                fired += _advance(automation_caller(app, row.tenant), row, document, listings)
            except DarpanError as error:
                log.error('Automation "%s" of tenant "%s" cannot fire: %s', row.slug, row.tenant, error)
    return fired


def _advance(caller: Caller, known: Automation, document: AutomationDocument, listings: dict[Side, Listing]) -> int:
    """What it fires and what it remembers change in one transaction, so a crash repeats and loses nothing."""
    with caller.app.db.write() as session:
        row = session.get(Automation, known.id)
        if not row or row.paused or row.document != known.document:
            return 0
        look = Look(document, msgspec.convert(row.watch, Watch), listings, now())
        if document.schedule:
            for moment in _fires_due(document, row):
                look.watch.due.append(Due(moment))
                row.scheduled_until = moment
            firings, trigger = look.fires(), Trigger.SCHEDULE
        else:
            firings, trigger = _drops(caller, session, look), Trigger.DROP
        for firing in firings:
            fire(caller, session, document, firing, trigger, Launcher.DAEMON)
        row.watch = as_json(look.watch)
        return len(firings)


def _drops(caller: Caller, session: Session, look: Look) -> list[Firing]:
    if problems := [listing for listing in look.listings.values() if listing.problem]:
        _note_outage(caller, session, look, problems[0])
        return []
    look.watch.outage = None
    tokens = {file.token for listing in look.listings.values() for file in listing.files}
    mine = Execution.tenant == caller.tenant, Execution.automation_id == look.document.id
    earlier = select(Execution.stamps).where(*mine, Execution.token.in_(tokens) if len(tokens) < 1000 else mine[0])
    return look.drops(session.scalars(earlier) if tokens else ())


def _note_outage(caller: Caller, session: Session, look: Look, listing: Listing) -> None:
    """Files that cannot be seen would otherwise wait in silence, so one failed execution tells of it."""
    outage = look.watch.outage = look.watch.outage or Outage(look.now, "")
    outage.reason = listing.problem or ""
    if not outage.told and (listing.lasting or look.now - outage.since >= _OUTAGE):
        outage.told = True
        unseen = Firing(files=dict.fromkeys(look.listings))
        execution = fire(caller, session, look.document, unseen, Trigger.DROP, Launcher.DAEMON)
        message = f"Dropped files cannot be listed, and will be reconciled once they can: {outage.reason}"
        results.end(session.get_one(RunResult, execution.run_result_id), Status.FAILED, message)


def _fires_due(document: AutomationDocument, row: Automation) -> list[datetime]:
    """Fires missed while Darpan was down are among them."""
    present = now()
    return list(islice(takewhile(lambda at: at <= present, document.fires_after(row.scheduled_until)), _FIRES_A_TICK))
