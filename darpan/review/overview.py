"""What the review pages show beyond single things: how saved runs stand, and how run results relate."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Subquery, func, select

from darpan.access.caller import Caller
from darpan.access.users import TenantView, admits
from darpan.runs.results import ResultView, own_result, viewed
from darpan.saved_runs import versions as saved_runs
from darpan.saved_runs.versions import Version
from darpan.store.access import Membership
from darpan.store.base import Tenant
from darpan.store.runs import Batch, GeneratedOutput, RunResult, Status

TREND_BATCHES = 20


@dataclass(frozen=True)
class Point:
    covers: datetime
    differences: int


@dataclass(frozen=True)
class Standing:
    saved_run: Version
    last: ResultView | None  # of the batch with the latest date, so that a backfill does not hide today
    trend: list[Point]  # oldest first


def standings(caller: Caller, versions: list[Version] | None = None) -> list[Standing]:
    """How some saved runs stand, or all of them. The number of queries does not grow with theirs."""
    versions = saved_runs.list_current(caller).items if versions is None else versions
    slugs = [each.id for each in versions]
    latest, reconciled = _ranked(caller, slugs, list(Status)), _ranked(caller, slugs, [Status.SUCCESS])
    newest = viewed(caller).where(RunResult.id.in_(select(latest.c.id).where(latest.c.place == 1)))
    points = (
        select(RunResult.saved_run_id, Batch.place, Batch.covers, RunResult.summary)
        .join(Batch)
        .where(RunResult.id.in_(select(reconciled.c.id).where(reconciled.c.place <= TREND_BATCHES)))
        .order_by(Batch.place, Batch.created_at, RunResult.created_at)
    )
    trends: dict[str, dict[str, Point]] = defaultdict(dict)
    with caller.read() as session:
        rows = session.execute(newest.order_by(RunResult.created_at))
        last = {row[0].saved_run_id: ResultView.of(*row) for row in rows}
        for slug, place, covers, summary in session.execute(points):  # a rerun or correction replaces its batch's point
            if summary:
                trends[slug][place] = Point(covers, summary["total_differences"])
    return [Standing(each, last.get(each.id), list(trends[each.id].values())) for each in versions]


def superseded_by(caller: Caller, result_id: str) -> str | None:
    """The newest later run result that has an output, of the same batch or of its correction."""
    with caller.read() as session:
        result = own_result(caller, session, result_id)
        batch = session.get_one(Batch, result.batch_id)
        same = Batch.saved_run_id == batch.saved_run_id, Batch.place == batch.place, Batch.withdrawn_by.is_(None)
        later = caller.own(
            GeneratedOutput,
            GeneratedOutput.batch_id.in_(select(Batch.id).where(*same, Batch.created_at >= batch.created_at)),
            GeneratedOutput.run_result_id != result.id,
            GeneratedOutput.created_at > (result.finished_at or result.created_at),
        )
        output = session.scalars(later.order_by(GeneratedOutput.created_at.desc()).limit(1)).first()
        return output.run_result_id if output else None


def other_tenant_with(caller: Caller, result_id: str) -> TenantView | None:
    """The tenant that owns a run result, but only if the caller is one of its users too."""
    owner = (
        select(Tenant)
        .join(RunResult, RunResult.tenant == Tenant.slug)
        .join(Membership, Membership.tenant == Tenant.slug)
        .where(RunResult.id == result_id, admits(caller.name), Tenant.slug != caller.tenant)
    )
    with caller.read() as session:
        tenant = session.scalars(owner).first()
        return TenantView(tenant.slug, tenant.label) if tenant else None


def _ranked(caller: Caller, slugs: list[str], statuses: list[Status]) -> Subquery:
    """Run results with the place of their batch in its saved run, from the latest."""
    order = Batch.place.desc(), Batch.created_at.desc()
    place = func.dense_rank().over(partition_by=RunResult.saved_run_id, order_by=order)
    mine = RunResult.tenant == caller.tenant, RunResult.saved_run_id.in_(slugs), Batch.withdrawn_by.is_(None)
    return (
        select(RunResult.id, place.label("place")).join(Batch).where(*mine, RunResult.status.in_(statuses)).subquery()
    )
