"""After an execution: archive its inputs and upload its result, if the automation asks for that."""

import hashlib
import logging
from collections.abc import Iterator
from functools import partial

from filelock import Timeout
from sqlalchemy import ColumnElement, delete, select, update

from darpan.access.caller import Caller
from darpan.app import App
from darpan.automations.archive import archived_by, version_of
from darpan.automations.document import AutomationDocument, ResultUpload
from darpan.automations.firing import automation_caller
from darpan.errors import NotFound
from darpan.runs import outputs
from darpan.sources.connections import open_files
from darpan.sources.files import Entry, Files
from darpan.sources.originals import KeptOriginal, originals_of
from darpan.sources.origins import RemoteFile, origins_of
from darpan.store.automations import ArchivedFile, Automation, Execution
from darpan.store.runs import ACTIVE, Batch, RunResult, Status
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
        same_token = archived_by(caller.tenant, document.id).where(ArchivedFile.token == execution.token)
        archived = session.scalars(same_token).all()
    for side, original in originals_of(batch).items():
        origin, folder = origins_of(batch)[side], document.side(side).archive
        if not (folder and original.path and isinstance(origin, RemoteFile)):
            continue
        known = {row.archived_as: row for row in archived if row.side == side}
        if done := next((row for row in known.values() if row.batch_id == batch.id), None):  # by an earlier try
            yield f"Archived as {done.archived_as or done.path}."
            continue
        if any(other.sources[side].get("path") == original.path for other in queued):
            continue  # the last execution that needs it archives it
        kept = known.get(original.path)
        with open_files(caller, origin.connection) as files:
            try:
                entry = _if_unchanged(files, original.path, original)
            except FileNotFoundError:
                yield f"{original.path} is no longer there."
                continue
            if not entry:
                yield f"{original.path} has changed since it was staged, so it stays."
                continue
            row = ArchivedFile(tenant=caller.tenant, automation_id=document.id, side=side, token=execution.token)
            row.connection, row.path = origin.connection, kept.path if kept else original.path
            row.archived_as = original.path if kept else files.move(original.path, folder)
            row.version, row.batch_id = version_of(entry), batch.id
            _record(caller, row)
        if side in execution.stamps:  # the same file dropped again is a new drop
            execution.stamps = {**execution.stamps, side: "archived"}
        yield f"Archived as {row.archived_as}."


def _if_unchanged(files: Files, path: str, original: KeptOriginal) -> Entry | None:
    content, before = hashlib.sha256(), files.stat(path)
    if before.size == original.size:  # times are whole seconds over SFTP, so only the bytes prove it
        files.download(path, content.update)
    return before if content.hexdigest() == original.sha256 and files.stat(path) == before else None


def _record(caller: Caller, row: ArchivedFile) -> None:
    def same(*names: str) -> list[ColumnElement[bool]]:
        return [getattr(ArchivedFile, name) == getattr(row, name) for name in ("tenant", *names)]

    with caller.app.db.write() as session:
        session.execute(delete(ArchivedFile).where(*same("automation_id", "side", "token", "path")))
        # An archive that was cleared out gives its names to other files.
        session.execute(update(ArchivedFile).where(*same("connection", "archived_as")).values(archived_as=None))
        session.add(row)


def _upload(caller: Caller, upload: ResultUpload, result: RunResult) -> str:
    from darpan_spark.output.exports import WRITERS

    try:
        output = outputs.open_described(caller, result.id)
    except NotFound:
        return "The output was deleted before it was uploaded."
    name = f"{result.saved_run_id}_{result.created_at:%Y-%m-%d}_{result.id}.{upload.format}"
    with open_files(caller, upload.connection) as files:
        return f"Uploaded {files.upload(upload.path, name, partial(WRITERS[upload.format], output))}."
