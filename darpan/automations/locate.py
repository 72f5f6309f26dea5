"""Look for a batch's files when no sensor has seen them, as when an automation is run now."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from darpan.automations import archive
from darpan.automations.firing import file_origin
from darpan.automations.listing import listing_of
from darpan.automations.pairs import Found, Pair
from darpan.errors import Refused
from darpan.runs.attempt import Attempt
from darpan.runs.batches import midnight
from darpan.sources.connections import open_files
from darpan.sources.origins import Origin, RemoteFile
from darpan.sources.patterns import State, Watched, day_of
from darpan.store.automations import Execution
from darpan.store.runs import ACTIVE, RunResult, Status
from darpan_spark.errors import listed
from darpan_spark.sides import Side


def locate(attempt: Attempt, unseen: Mapping[Side, RemoteFile]) -> dict[Side, Origin]:
    watched = {side: Watched(each.connection, each.pattern, each.archive) for side, each in unseen.items()}
    listings = {}
    for side, each in watched.items():
        with open_files(attempt.caller, each.connection) as files:
            listings[side] = listing_of(files, each)
    with attempt.committing() as (session, _):
        execution = latest_execution(session, attempt.batch.id)
        rows = archive.still_needed(session, execution.tenant, execution.automation_id, listings.values())
        found = archive.with_archived(watched, listings, rows)
        pair = found.newest(next(iter(unseen.values())).token)
        _refuse_to_leave_out(session, execution, found, pair)
        execution.token = pair.token
        if not attempt.batch.window and (day := day_of(pair.token)):
            attempt.batch.covers = midnight(day)
    return {side: file_origin(watched[side], pair.token, files) for side, files in pair.files.items()}


def latest_execution(session: Session, batch_id: str) -> Execution:
    fired = select(Execution).join(RunResult).where(RunResult.batch_id == batch_id)
    return session.scalars(fired.order_by(Execution.created_at.desc()).limit(1)).one()


def _refuse_to_leave_out(session: Session, execution: Execution, found: Found, taken: Pair) -> None:
    """One execution reads one pair, which must not pass for a day that has other batches unread."""
    if not any(pattern.tokens == {"date", "batch"} for pattern in found.patterns.values()):
        return
    day = taken.token[:10]
    mine = Execution.tenant == execution.tenant, Execution.automation_id == execution.automation_id
    fine = RunResult.status.in_([*ACTIVE, Status.SUCCESS, Status.SKIP_DUP])
    read = set(session.scalars(select(Execution.token).join(RunResult).where(*mine, fine, Execution.token >= day)))
    unread = [
        file.path
        for pair in found.pairs
        if day and pair.token.startswith(day) and pair.token not in {*read, taken.token}
        for side, file in pair.each
        if side in found.paired and file.state == State.DROPPED
    ]
    if unread:
        raise Refused(
            f"{day} has several batches, and this run would read only the last and leave out {listed(unread)}."
            " Let `darpan up` reconcile each, or put them in place one batch at a time."
        )
