"""Fetch a batch's two inputs, once, and keep their bytes."""

import posixpath
import time
from collections.abc import Callable
from concurrent.futures import wait
from datetime import datetime
from functools import partial
from pathlib import Path
from threading import Event
from typing import TypeVar

import msgspec

from darpan_dagster.clients import sql
from darpan_dagster.clients.errors import ConnectionLost
from darpan_dagster.clients.folder import copy
from darpan_dagster.services.app import Refused
from darpan_dagster.services.attempt import Attempt
from darpan_dagster.services.automation.decide import newest_pair
from darpan_dagster.services.automation.firing import day_window
from darpan_dagster.services.automation.patterns import Dropped, Pattern, day_of
from darpan_dagster.services.background import in_background
from darpan_dagster.services.batches import midnight
from darpan_dagster.services.connections import open_files, using
from darpan_dagster.services.origins import (
    Absent,
    LocalFile,
    Origin,
    Original,
    Query,
    RemoteFile,
    as_json,
    keeping,
    origin_of,
    originals_of,
)
from darpan_spark.errors import BadInput, DarpanError
from darpan_spark.model import SIDES, Side

BACKOFF_SECONDS = (1, 2, 4)
_TO_STOP = 1  # seconds for a fetch to remove its partial file, which is otherwise the reaper's
T = TypeVar("T")


class NothingArrived(DarpanError):
    """A side's file is absent, so there is nothing to compare."""


def fetch_originals(attempt: Attempt) -> dict[Side, Original]:
    if attempt.batch.originals:
        return originals_of(attempt.batch)
    if attempt.batch.expired:
        raise Refused("this batch's inputs were deleted after `retention_days`.")
    origins = _located(attempt, {side: origin_of(attempt.batch, side) for side in SIDES})
    if absent := [(side, origin) for side, origin in origins.items() if isinstance(origin, Absent)]:
        raise NothingArrived(
            " ".join(
                f"No file of {attempt.comparison.label(side)} arrived{origin.token and ' for '}{origin.token}"
                f" ({origin.pattern})."
                for side, origin in absent
            )
        )
    stop = Event()
    fetching = {
        side: in_background(partial(_retried, partial(_fetch, attempt, side, origin, stop)))
        for side, origin in origins.items()
    }
    try:
        originals = {side: each.result() for side, each in fetching.items()}
    finally:
        stop.set()
        wait(fetching.values(), _TO_STOP)
    with attempt.committing():
        attempt.batch.originals = as_json(originals)
    return originals


def _located(attempt: Attempt, origins: dict[Side, Origin]) -> dict[Side, Origin]:
    """Look for the files that no sensor has seen, as when an automation is run now."""
    unseen = {side: each for side, each in origins.items() if isinstance(each, RemoteFile) and not each.path}
    if not unseen:
        return origins

    def find(origin: RemoteFile) -> list[Dropped]:
        with open_files(attempt.caller, origin.connection) as files:
            return Pattern(origin.pattern).find(files)

    token = next(iter(unseen.values())).token
    pair = newest_pair({side: _retried(partial(find, origin)) for side, origin in unseen.items()}, token)
    token = max((file.token for file in pair.values() if file), default="") or token
    if not attempt.batch.window and (day := day_of(token)):
        with attempt.committing():
            attempt.batch.covers = midnight(day)
    for side, file in pair.items():
        origins[side] = (
            msgspec.structs.replace(unseen[side], path=file.path) if file else Absent(unseen[side].pattern, token)
        )
    return origins


def _fetch(attempt: Attempt, side: Side, origin: Origin, stop: Event) -> Original:
    with keeping(attempt.app, attempt.new_location("originals")) as kept:

        def write(data: bytes) -> None:
            if stop.is_set():
                raise Refused("the fetch was stopped.")
            kept.write(data)

        if isinstance(origin, Query):
            days = [datetime.fromisoformat(each) for each in attempt.batch.window]
            window = dict(
                zip(
                    ("start", "end"),
                    days or day_window(attempt.batch.covers.date(), origin.timezone),
                    strict=True,
                )
            )
            with using(attempt.caller, origin.connection) as (_, settings):
                sql.export(settings["url"], origin.query, window, origin.timezone, write)
            return kept.original(f"{origin.connection}.csv")
        if isinstance(origin, RemoteFile) and origin.path:
            with open_files(attempt.caller, origin.connection) as files:
                before = files.stat(origin.path)
                files.download(origin.path, write)
                if files.stat(origin.path) != before or kept.size != before.size:
                    raise ConnectionLost(f"{origin.path} changed while it was being fetched.")
            return kept.original(posixpath.basename(origin.path), origin.path)
        assert isinstance(origin, LocalFile), "an upload is already among the originals"
        path = Path(origin.path)
        try:
            copy(path, write)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
            raise BadInput(f"{attempt.comparison.label(side)} ({path})", f"{error.strerror}.") from None
        return kept.original(path.name)


def _retried(work: Callable[[], T]) -> T:
    for pause in BACKOFF_SECONDS:
        try:
            return work()
        except ConnectionLost:
            time.sleep(pause)
    return work()
