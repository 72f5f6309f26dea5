"""Start a batch: one pair of inputs for a saved run, with a pending run result."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from darpan.access.caller import Caller, Role
from darpan.errors import OverLimit
from darpan.runs import workers
from darpan.saved_runs import versions as saved_runs
from darpan.sources.origins import LocalFile, Origin, Query, Uploaded, as_json, origin_of
from darpan.store.access import Upload
from darpan.store.base import now
from darpan.store.runs import ACTIVE, Batch, Launcher, RunResult, Status, Trigger
from darpan_spark.model import Source
from darpan_spark.sides import SIDES, Side


def start_from_paths(
    caller: Caller,
    saved_run_id: str,
    paths: Sequence[Path],
    launcher: Launcher,
    members: Sequence[str] = (),
    covers: date | None = None,
) -> RunResult:
    with caller.write(Role.OPERATOR) as session:
        origins = {side: LocalFile(str(path.absolute())) for side, path in zip(SIDES, paths, strict=True)}
        batch = new_batch(caller, session, saved_run_id, origins, members, _covered(covers, [p.name for p in paths]))
        return new_result(caller, session, batch, Trigger.MANUAL, launcher)


def start_from_uploads(
    caller: Caller,
    saved_run_id: str,
    upload_ids: Sequence[str],
    members: Sequence[str] = (),
    covers: date | None = None,
) -> RunResult:
    """The server launches the run."""
    with caller.write(Role.MEMBER) as session:
        ids = dict(zip(SIDES, upload_ids, strict=True))
        complete = Upload.original.is_not(None)
        originals = {
            side: caller.get(session, Upload, f'upload "{each}"', Upload.id == each, complete).original or {}
            for side, each in ids.items()
        }
        day = _covered(covers, [original["name"] for original in originals.values()])
        batch = new_batch(caller, session, saved_run_id, {s: Uploaded(each) for s, each in ids.items()}, members, day)
        batch.originals = as_json(originals)
        return new_result(caller, session, batch, Trigger.MANUAL, Launcher.SERVER)


def to_rerun(caller: Caller, saved_run_id: str, since: date | None, until: date | None) -> list[Batch]:
    """The batches whose inputs are kept and that cover a day in a range, both ends included, oldest first."""
    caller.require(Role.OPERATOR)
    wanted = caller.own(Batch, Batch.saved_run_id == saved_run_id).order_by(Batch.covers, Batch.created_at)
    if since:
        wanted = wanted.where(Batch.covers >= midnight(since))
    if until:
        wanted = wanted.where(Batch.covers < midnight(until) + timedelta(days=1))
    with caller.read() as session:
        saved_runs.current(caller, session, saved_run_id)
        reconciled = select(RunResult.batch_id).where(RunResult.status != Status.SKIP_DUP)
        return [batch for batch in session.scalars(wanted.where(Batch.id.in_(reconciled))) if batch.originals]


def start_rerun(caller: Caller, batch: Batch) -> RunResult:
    with caller.write(Role.OPERATOR) as session:
        return new_result(caller, session, batch, Trigger.RERUN, Launcher.CALLER)


def new_batch(
    caller: Caller,
    session: Session,
    saved_run_id: str,
    origins: Mapping[Side, Origin],
    members: Sequence[str],
    covers: datetime,
) -> Batch:
    picked = saved_runs.resolve(caller, session, saved_run_id, members).saved_run.pick(members)
    key = f"{caller.tenant}/{saved_run_id}/{covers.astimezone(UTC):%Y-%m-%dT%H%M%SZ}"
    taken = set(session.scalars(select(Batch.key).where(Batch.key.startswith(key, autoescape=True))))
    keys = (f"{key}-{number}" if number > 1 else key for number in range(1, len(taken) + 2))
    batch = Batch(
        tenant=caller.tenant,
        key=next(each for each in keys if each not in taken),
        saved_run_id=saved_run_id,
        members=list(picked),
        covers=covers,
        sources=as_json(origins),
    )
    session.add(batch)
    session.flush()
    return batch


def new_result(caller: Caller, session: Session, batch: Batch, trigger: Trigger, launcher: Launcher) -> RunResult:
    if launcher == Launcher.SERVER:
        limit = caller.app.settings.runs_per_tenant
        active = caller.own(RunResult, RunResult.status.in_(ACTIVE), RunResult.launcher == launcher).subquery()
        if (session.scalar(select(func.count()).select_from(active)) or 0) >= limit:
            raise OverLimit(f"this tenant already has {limit} runs waiting or running. Try again when one ends.")
    result = RunResult(
        tenant=caller.tenant,
        saved_run_id=batch.saved_run_id,
        batch_id=batch.id,
        trigger=trigger,
        launcher=launcher,
        requested_by=caller.name,
        worker=workers.this_process() if launcher == Launcher.CALLER else None,
    )
    session.add(result)
    session.flush()
    return result


def resolve(caller: Caller, session: Session, batch: Batch) -> saved_runs.Resolved:
    """The saved run as it stands now, and as it applies to where a batch's sides come from."""
    resolved = saved_runs.resolve(caller, session, batch.saved_run_id, batch.members)
    queried: dict[str, Source] = {
        side: _for_query(resolved.comparison.source(side), origin)
        for side in SIDES
        if isinstance(origin := origin_of(batch, side), Query)
    }
    return replace(resolved, comparison=resolved.comparison.model_copy(update=queried))


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _for_query(source: Source, query: Query) -> Source:
    """Darpan itself wrote a query's rows to a file, so the settings for the side's own files do not apply."""
    kept = source.model_dump(include={"label", "key", "date_format", "where", "group", "json_schema"})
    timezone = source.timezone if query.timezone == "UTC" else query.timezone
    return Source.model_validate({**kept, "delimiter": ",", "skip_rows": 0, "timezone": timezone})


def _covered(given: date | None, names: Sequence[str]) -> datetime:
    """The given day; else the one date that the files' names hold; else the present."""
    named = {"-".join(match) for name in names for match in re.findall(r"(20\d\d)-(\d\d)-(\d\d)", name)}
    if not given and len(named) == 1:
        with suppress(ValueError):
            given = date.fromisoformat(named.pop())
    return midnight(given) if given else now()
