"""Reap on both sides: the run results that no process will end, and the Dagster runs that go with them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from dagster import DagsterRunStatus, RunsFilter
from sqlalchemy import select

from darpan.app import App
from darpan.automations.follow_up import follow_up
from darpan.runs import endings, reaper, workers
from darpan.runs.cleanup import clean_up
from darpan.store.base import now
from darpan.store.runs import ACTIVE, Batch, Definition, RunResult, Status
from darpan_dagster.instance.home import folder_of, instance_of
from darpan_dagster.instance.names import PARTITION_TAG, RESULT_TAG
from darpan_dagster.instance.runs import end_runs, runs_for

REAPER_JOB = "reap"
_STARTED = [DagsterRunStatus.STARTING, DagsterRunStatus.STARTED, DagsterRunStatus.CANCELING]
_FINISHED = [DagsterRunStatus.SUCCESS, DagsterRunStatus.FAILURE, DagsterRunStatus.CANCELED]
_PURGED_AT_ONCE = 1000


@dataclass(frozen=True)
class Tally:
    results: int
    runs: int
    removed: int  # abandoned or expired files and folders


def reap_all(app: App, minutes: float | None = None) -> Tally:
    """One whole pass: the dead, the stalled, what waits in vain, and the files and runs that nothing needs."""
    minutes = app.settings.reap_after_minutes if minutes is None else minutes
    dead, stalled = reaper.fail_dead(app), reaper.fail_stalled(app, minutes)
    runs = release(app, dead) + release(app, stalled) + fail_abandoned(app, now() - timedelta(minutes=minutes))
    finish_left_over(app)
    follow_up(app)
    _purge(app)
    _stamp(app).touch()
    return Tally(len(dead.results + stalled.results), runs, clean_up(app))


def reaped_within(app: App, period: timedelta) -> bool:
    return _stamp(app).exists() and _stamp(app).stat().st_mtime > (now() - period).timestamp()


def release(app: App, reaped: reaper.Reaped) -> int:
    """End the Dagster runs of what was reaped, each with its result's reason, and say how many they were."""
    instance = instance_of(app)
    runs = runs_for(instance, reaped.results)
    ended = [(runs[each.id].run_id, each.alert_message) for each in reaped.results if each.id in runs]
    ended += [(run_id, endings.DIED.message) for run_id in reaped.claimants]
    return sum(end_runs(instance, [run_id], reason or "") for run_id, reason in ended)


def fail_abandoned(app: App, before: datetime) -> int:
    """Fail the runs that Dagster launched before some time, and that no living process has taken on."""
    instance = instance_of(app)
    started = [
        run
        for run in instance.get_runs(RunsFilter(statuses=_STARTED, updated_before=before))
        if PARTITION_TAG in run.tags
    ]
    with app.db.read() as session:
        held = [
            batch
            for batch in session.scalars(select(Batch).where(Batch.claimed_by.is_not(None)))
            if workers.is_held(batch)
        ]
        theirs = select(RunResult).where(RunResult.dagster_run_id.in_([run.run_id for run in started]))
        alive = {each.dagster_run_id for each in session.scalars(theirs) if workers.find(each.worker or "")}
    alive |= {workers.holder_of(batch)[0] for batch in held}
    taking_turns = {batch.partition for batch in held}
    gone = [
        run.run_id
        for run in started
        if run.run_id not in alive and not (run.tags[PARTITION_TAG] in taking_turns and RESULT_TAG not in run.tags)
    ]
    return end_runs(instance, gone, endings.DIED.message or "")


def finish_left_over(app: App) -> None:
    """End the results that no attempt will: their run ended before its first step, or they have no assets to run."""
    current = (Definition.tenant == RunResult.tenant) & (Definition.slug == RunResult.saved_run_id)
    defined = (
        select(Definition.id).where(current, Definition.kind == "saved_run", Definition.current.is_(True)).exists()
    )
    with app.db.read() as session:
        active = session.scalars(select(RunResult).where(RunResult.status.in_(ACTIVE))).all()
        orphans = session.scalars(select(RunResult.id).where(RunResult.status == Status.PENDING, ~defined)).all()
    for result_id in orphans:
        endings.finish(app, result_id, endings.Ending(Status.FAILED, "Its saved run was deleted before it started."))
    for result_id, run in runs_for(instance_of(app), active).items():
        if run.is_finished:
            endings.finish(
                app, result_id, endings.CANCELLED if run.status == DagsterRunStatus.CANCELED else endings.DIED
            )


def _purge(app: App) -> None:
    """Dagster deletes no run by itself. The reaper's go after a day, and the others after `retention_days`."""
    instance, days = instance_of(app), app.settings.retention_days
    old = [RunsFilter(job_name=REAPER_JOB, statuses=_FINISHED, updated_before=now() - timedelta(1))]
    old += [RunsFilter(statuses=_FINISHED, updated_before=now() - timedelta(days))] if days else []
    for wanted in old:
        for run_id in instance.get_run_ids(wanted, limit=_PURGED_AT_ONCE):
            instance.delete_run(run_id)
            for shard in _shards(app, run_id):
                shard.unlink()


def _shards(app: App, run_id: str) -> list[Path]:
    """On SQLite each run has a database file of its own, which deleting the run only empties."""
    shard = folder_of(app) / "history" / "runs" / f"{run_id}.db"
    return [path for suffix in ("", "-wal", "-shm") if (path := Path(f"{shard}{suffix}")).exists()]


def _stamp(app: App) -> Path:
    return folder_of(app) / "reaped"
