"""Save, list, pause, resume, run and delete automations."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy.orm import Session

from darpan.access.caller import Caller, Role
from darpan.alerts.chat_spaces import own_space
from darpan.automations.document import AutomationDocument
from darpan.automations.firing import Firing, fire
from darpan.automations.locate import newest_token
from darpan.runs.results import ResultView, viewed
from darpan.saved_runs import versions as saved_runs
from darpan.sources.connections import check_takes
from darpan.store.alerts import ChatSpace
from darpan.store.automations import Automation, Execution
from darpan.store.base import now
from darpan.store.paging import EVERYTHING, Page, Paging, page_of
from darpan.store.runs import Launcher, RunResult, Trigger


@dataclass(frozen=True)
class AutomationView:
    id: str
    saved_run: str
    trigger: str
    paused: bool
    chat_space: str | None
    next_fire: datetime | None
    problem: str | None  # why its files cannot be listed at present
    document: dict[str, Any]

    @classmethod
    def of(cls, row: Automation, space: str | None) -> "AutomationView":
        document = AutomationDocument.model_validate(row.document)
        return cls(
            id=row.slug,
            saved_run=row.saved_run_id,
            trigger=document.schedule or "file drops",
            paused=row.paused,
            chat_space=space,
            next_fire=None if row.paused else next(document.fires_after(row.scheduled_until), None),
            problem=(row.watch.get("outage") or {}).get("reason"),
            document={**row.document, **({"chat_space": space} if space else {})},
        )


@dataclass(frozen=True)
class ExecutionView:
    id: str
    automation: str
    token: str
    note: str | None  # what became of archiving and uploading
    result: ResultView


def save(caller: Caller, document: AutomationDocument) -> AutomationView:
    with caller.write(Role.ADMIN) as session:
        store(caller, session, document)
    return get(caller, document.id)


def store(caller: Caller, session: Session, document: AutomationDocument) -> None:
    saved_runs.resolve(caller, session, document.saved_run, document.members)
    for use in (document.left, document.right, document.upload):
        if use:
            check_takes(caller, session, use.connection, "path" if use.path else "query")
    space = own_space(caller, session, document.chat_space) if document.chat_space else None
    row = caller.find(session, Automation, Automation.slug == document.id)
    if not row or any(row.document.get(name) != document.written().get(name) for name in ("schedule", "timezone")):
        row = row or Automation(tenant=caller.tenant, slug=document.id)
        row.scheduled_until = now()  # a new schedule owes nothing for the past
    row.saved_run_id, row.chat_space_id = document.saved_run, space.id if space else None
    row.document = document.model_copy(update={"chat_space": None}).written()  # a space can be renamed
    session.add(row)


def list_automations(caller: Caller, paging: Paging = EVERYTHING) -> Page[AutomationView]:
    wanted = caller.own(Automation).add_columns(ChatSpace.name).outerjoin(ChatSpace).order_by(Automation.slug)
    with caller.read() as session:
        return page_of(session, wanted, paging, [Automation.slug, Automation.saved_run_id], AutomationView.of)


def get(caller: Caller, slug: str) -> AutomationView:
    with caller.read() as session:
        row = _own(caller, session, slug)
        space = caller.find(session, ChatSpace, ChatSpace.id == row.chat_space_id)
        return AutomationView.of(row, space.name if space else None)


def set_paused(caller: Caller, slug: str, *, paused: bool) -> AutomationView:
    """Fires that fall in a pause are not made up. Files dropped during one are."""
    with caller.write(Role.ADMIN) as session:
        row = _own(caller, session, slug)
        if row.paused and not paused:
            row.scheduled_until = now()
        row.paused = paused
    return get(caller, slug)


def delete(caller: Caller, slug: str) -> None:
    """Its executions stay, so saving it again repeats no old file."""
    with caller.write(Role.ADMIN) as session:
        session.delete(_own(caller, session, slug))


def run_now(caller: Caller, slug: str, launcher: Launcher) -> ExecutionView:
    """Fire it for the present window, or for the newest pair of files."""
    caller.require(Role.MEMBER)
    with caller.read() as session:
        document = AutomationDocument.model_validate(_own(caller, session, slug).document)
    firing = Firing.scheduled(document, now()) if document.schedule else Firing(newest_token(caller, document))
    with caller.write(Role.MEMBER) as session:
        _own(caller, session, slug)
        execution = fire(caller, session, document, firing, Trigger.RUN_NOW, launcher)
    return get_execution(caller, execution.id)


def get_execution(caller: Caller, execution_id: str) -> ExecutionView:
    return _executions(caller, Execution.id == execution_id, EVERYTHING).items[0]


def list_executions(caller: Caller, slug: str | None = None, paging: Paging = EVERYTHING) -> Page[ExecutionView]:
    if slug:
        get(caller, slug)
    return _executions(caller, Execution.automation_id == slug if slug else Execution.tenant == caller.tenant, paging)


def _executions(caller: Caller, condition: Any, paging: Paging) -> Page[ExecutionView]:
    def view(*row: Any) -> ExecutionView:
        *result, execution = row
        return ExecutionView(
            execution.id, execution.automation_id, execution.token, execution.note, ResultView.of(*result)
        )

    wanted = viewed(caller).add_columns(Execution).join(Execution, Execution.run_result_id == RunResult.id)
    with caller.read() as session:
        searched = [Execution.automation_id, Execution.token, RunResult.status]
        return page_of(session, wanted.where(condition).order_by(Execution.created_at.desc()), paging, searched, view)


def _own(caller: Caller, session: Session, slug: str) -> Automation:
    return caller.get(session, Automation, f'automation "{slug}"', Automation.slug == slug)
