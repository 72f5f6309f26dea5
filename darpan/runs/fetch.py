"""Fetch a batch's two inputs, once, and keep their bytes."""

import posixpath
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from threading import Event
from typing import TypeVar

from darpan.automations.archive import archived_by
from darpan.automations.locate import latest_execution, locate
from darpan.errors import Refused
from darpan.runs.attempt import Attempt
from darpan.sources import sql
from darpan.sources.background import in_background
from darpan.sources.connections import open_files, using
from darpan.sources.errors import ConnectionLost
from darpan.sources.folder import copy
from darpan.sources.origins import (
    Absent,
    KeptOriginal,
    LocalFile,
    Origin,
    Query,
    RemoteFile,
    Several,
    as_json,
    keeping,
    origin_of,
    originals_of,
)
from darpan.sources.watchdog import TO_END, Watchdog
from darpan.sources.window import Window
from darpan.store.automations import ArchivedFile
from darpan.store.runs import Batch
from darpan_spark.errors import BadInput, DarpanError, listed
from darpan_spark.sides import SIDES, Side

BACKOFF_SECONDS = (1, 2, 4)
T = TypeVar("T")


class NothingArrived(DarpanError):
    """A side's file is absent, so there is nothing to compare."""


def fetch_originals(attempt: Attempt) -> dict[Side, KeptOriginal]:
    if attempt.batch.originals:
        return originals_of(attempt.batch)
    if attempt.batch.expired:
        raise Refused("this batch's inputs were deleted after `retention_days`.")
    origins, stop = {side: origin_of(attempt.batch, side) for side in SIDES}, Event()
    if unseen := {side: each for side, each in origins.items() if isinstance(each, RemoteFile) and not each.path}:
        origins |= _retried(partial(locate, attempt, unseen), stop)
    if several := [(side, origin) for side, origin in origins.items() if isinstance(origin, Several)]:
        raise Refused(
            " ".join(
                f"{len(origin.paths)} files of {attempt.comparison.label(side)} fit {origin.pattern}"
                f"{origin.token and ' for '}{origin.token}: {listed(origin.paths)}."
                for side, origin in several
            )
            + " A side takes one file, so none was read. Merge them into one, or remove all but one."
        )
    if absent := [(side, origin) for side, origin in origins.items() if isinstance(origin, Absent)]:
        raise NothingArrived(
            " ".join(
                f"No file of {attempt.comparison.label(side)} arrived{origin.token and ' for '}{origin.token}"
                f" ({origin.pattern})."
                for side, origin in absent
            )
        )
    fetching = {
        side: in_background(partial(_retried, partial(_fetch, attempt, side, origin, stop), stop))
        for side, origin in origins.items()
    }
    try:
        originals = {side: each.result() for side, each in fetching.items()}
    finally:
        stop.set()
        wait(fetching.values(), TO_END)  # for a query to end, and a partial file to go
    with attempt.committing():
        attempt.batch.originals = as_json(originals)
    return originals


def _fetch(attempt: Attempt, side: Side, origin: Origin, stop: Event) -> KeptOriginal:
    if isinstance(origin, RemoteFile) and origin.path:
        return _fetch_remote(attempt, side, origin, origin.path, stop)
    with keeping(attempt.app, attempt.new_location("originals")) as kept:
        write = _stoppable(kept.write, stop)
        if isinstance(origin, Query):
            day = attempt.batch.covers.date()
            start, end = [datetime.fromisoformat(at).date() for at in attempt.batch.window] or (day, day + timedelta(1))
            with using(attempt.caller, origin.connection) as (_, settings):
                watchdog = Watchdog(**settings.get("timeouts", {}), stop=stop)
                sql.export(settings["url"], origin.query, Window(start, end, origin.timezone), watchdog, write)
            return kept.original(f"{origin.connection}.csv")
        assert isinstance(origin, LocalFile), "an upload is already among the originals"
        path = Path(origin.path)
        try:
            copy(path, write)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
            raise BadInput(f"{attempt.comparison.label(side)} ({path})", f"{error.strerror}.") from None
        return kept.original(path.name)


def _fetch_remote(attempt: Attempt, side: Side, origin: RemoteFile, path: str, stop: Event) -> KeptOriginal:
    """The file where it was dropped; or else where it was archived; or else as it was last reconciled."""
    name = posixpath.basename(path)
    if not origin.archived and (original := _download(attempt, origin.connection, path, name, stop)):
        return original
    with attempt.caller.read() as session:
        archived = archived_by(attempt.batch.tenant, latest_execution(session, attempt.batch.id).automation_id)
        same = ArchivedFile.side == side, ArchivedFile.token == origin.token, ArchivedFile.path == path
        row = session.scalars(archived.where(*same)).first()
        if not row or not (origin.archived or row.created_at > attempt.batch.created_at):
            raise ConnectionLost(f'connection "{origin.connection}": {path} is no longer there.')
        stored = originals_of(session.get_one(Batch, row.batch_id)).get(side)
    if row.archived_as and (original := _download(attempt, origin.connection, row.archived_as, name, stop)):
        return original
    if stored and (attempt.app.storage / stored.location).exists():
        return replace(stored, path=None)
    raise Refused(f"{path} was archived, and neither that copy nor Darpan's own is left. Put the file in place again.")


def _download(attempt: Attempt, connection: str, path: str, name: str, stop: Event) -> KeptOriginal | None:
    """None if there is no such file."""
    with open_files(attempt.caller, connection) as files:
        try:
            before = files.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        with keeping(attempt.app, attempt.new_location("originals")) as kept:
            files.download(path, _stoppable(kept.write, stop))
            if files.stat(path) != before or kept.size != before.size:
                raise ConnectionLost(f"{path} changed while it was being fetched.")
            return kept.original(name, path)


def _stoppable(write: Callable[[bytes], object], stop: Event) -> Callable[[bytes], None]:
    def unless_stopped(data: bytes) -> None:
        if stop.is_set():
            raise Refused("the fetch was stopped.")
        write(data)

    return unless_stopped


def _retried(work: Callable[[], T], stop: Event) -> T:
    for pause in BACKOFF_SECONDS:
        try:
            return work()
        except ConnectionLost:
            if stop.wait(pause):
                raise
    return work()
