"""After an execution: archive its inputs and upload its result, if the automation asks for that."""

import hashlib
import logging
from collections.abc import Iterator
from functools import partial

from filelock import Timeout
from sqlalchemy import select

from darpan_dagster.services import outputs
from darpan_dagster.services.app import App, Caller, NotFound
from darpan_dagster.services.automation.document import AutomationDocument, ResultUpload
from darpan_dagster.services.automation.firing import automation_caller
from darpan_dagster.services.connections import open_files
from darpan_dagster.services.origins import Original, RemoteFile, origin_of, originals_of
from darpan_dagster.store.automations import Automation, Execution
from darpan_dagster.store.runs import ACTIVE, Batch, RunResult, Status
from darpan_spark.errors import DarpanError

log = logging.getLogger("darpan")


def follow_up(app: App, result_id: str | None = None) -> None:
    """Follow up one ended execution, or all that still need it. What fails is tried again by the reaper."""
    waiting = select(Execution, RunResult).join(RunResult).where(Execution.follow_up.is_(True))
    waiting = waiting.where(RunResult.id == result_id if result_id else RunResult.notified_at.is_not(None))
    with app.db.read() as session:
        rows = session.execute(waiting.where(RunResult.status.not_in(ACTIVE))).all()
    for execution, result in rows:
        lock = app.lock(f"follow-up.{execution.tenant}.{execution.automation_id}")
        try:
            with lock.acquire(timeout=60 if result_id else 0):
                _follow_up(automation_caller(app, execution.tenant), execution.id, result)
        except Timeout:
            continue


def _follow_up(caller: Caller, execution_id: str, result: RunResult) -> None:
    with caller.read() as session:
        execution = session.get_one(Execution, execution_id)
        automation = caller.find(session, Automation, Automation.slug == execution.automation_id)
    if not execution.follow_up:
        return
    notes, done = [], True
    if automation and result.status in (Status.SUCCESS, Status.SKIP_DUP):
        document = AutomationDocument.model_validate(automation.document)
        try:
            for note in _archive(caller, document, execution, result):
                notes.append(note)
            if document.upload and result.status == Status.SUCCESS:
                notes.append(_upload(caller, document.upload, result))
        except DarpanError as error:
            notes, done = [*notes, f"Will be tried again: {error}"], False
            log.warning("Archiving or uploading failed for run result %s: %s", result.id, error)
    with caller.app.db.write() as session:
        row = session.merge(execution)  # with the stamps that archiving changed
        row.follow_up, row.note = not done, " ".join(notes) or None


def _archive(caller: Caller, document: AutomationDocument, execution: Execution, result: RunResult) -> Iterator[str]:
    with caller.read() as session:
        batch = session.get_one(Batch, result.batch_id)
        unfetched = (
            select(Batch).join(RunResult).where(RunResult.automation_id == document.id, RunResult.status.in_(ACTIVE))
        )
        queued = session.scalars(unfetched.where(Batch.tenant == caller.tenant)).all()
    for side, original in originals_of(batch).items():
        origin, folder = origin_of(batch, side), document.feed(side).archive
        if not (folder and original.path and isinstance(origin, RemoteFile)):
            continue
        if any(other.sources[side].get("path") == original.path for other in queued):
            continue  # the last execution that needs it archives it
        note, moved = _move_if_unchanged(caller, origin.connection, original.path, original, folder)
        if moved and side in execution.stamps:  # the same file dropped again is a new drop
            execution.stamps = {**execution.stamps, side: "archived"}
        yield note


def _move_if_unchanged(caller: Caller, connection: str, path: str, original: Original, folder: str) -> tuple[str, bool]:
    with open_files(caller, connection) as files:
        content = hashlib.sha256()
        try:
            before = files.stat(path)
            if before.size == original.size:  # times are whole seconds over SFTP, so only the bytes prove it
                files.download(path, content.update)
            if content.hexdigest() != original.sha256 or files.stat(path) != before:
                return f"{path} has changed since it was staged, so it stays.", False
        except FileNotFoundError:
            return f"{path} is no longer there.", False
        return f"Archived as {files.move(path, folder)}.", True


def _upload(caller: Caller, upload: ResultUpload, result: RunResult) -> str:
    from darpan_spark.exports import WRITERS

    try:
        output = outputs.open_described(caller, result.id)
    except NotFound:
        return "The output was deleted before it was uploaded."
    name = f"{result.saved_run_id}_{result.created_at:%Y-%m-%d}_{result.id}.{upload.format}"
    with open_files(caller, upload.connection) as files:
        return f"Uploaded {files.upload(upload.path, name, partial(WRITERS[upload.format], output))}."
