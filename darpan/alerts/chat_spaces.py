"""A tenant's Google Chat spaces. A webhook goes in and never comes out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import parse_qs

from sqlalchemy import update
from sqlalchemy.orm import Session

from darpan.access.caller import Caller, Role, operator
from darpan.access.vault import Vault
from darpan.app import App
from darpan.errors import Refused
from darpan.store.alerts import ChatSpace, Subscription
from darpan.store.automations import Automation
from darpan.store.paging import EVERYTHING, Page, Paging, page_of
from darpan_spark.errors import InvalidDefinition

IMPORTED_NAME = "Default space"
_WEBHOOK = re.compile(r"https://chat\.googleapis\.com/v1/spaces/[\w-]{1,200}/messages\?([\w%&=.~+/-]{1,2000})", re.A)


@dataclass(frozen=True)
class SpaceView:
    id: str
    name: str
    active: bool
    has_webhook: bool

    @classmethod
    def of(cls, space: ChatSpace) -> "SpaceView":
        return cls(space.id, space.name, space.active, space.secret is not None)


def save(
    caller: Caller,
    space_id: str | None = None,
    *,
    name: str | None = None,
    webhook: str | None = None,
    active: bool | None = None,
) -> SpaceView:
    """Add a space, or change the one with `space_id`. What is not given stays as it is."""
    with caller.write(Role.ADMIN) as session:
        space = own_space(caller, session, space_id) if space_id else ChatSpace(tenant=caller.tenant)
        name = (space.name or "") if name is None else name.strip()
        if not 0 < len(name) <= 100 or not name.isprintable():
            raise InvalidDefinition("a chat space needs a name of up to 100 characters.")
        if (other := caller.find(session, ChatSpace, ChatSpace.name == name)) and other is not space:
            raise Refused(f'there already is a chat space "{name}".')
        space.name = name
        if webhook and webhook.strip():
            space.secret = Vault(caller.app).seal(checked_webhook(webhook))
        if active is not None:
            space.active = active
        session.add(space)
    return SpaceView.of(space)


def list_spaces(caller: Caller, paging: Paging = EVERYTHING) -> Page[SpaceView]:
    with caller.read() as session:
        return page_of(session, caller.own(ChatSpace).order_by(ChatSpace.name), paging, [ChatSpace.name], SpaceView.of)


def delete(caller: Caller, space_id: str) -> None:
    with caller.write(Role.ADMIN) as session:
        space = own_space(caller, session, space_id)
        if caller.find(session, Automation, Automation.chat_space_id == space.id) or caller.find(
            session, Subscription, Subscription.chat_space_id == space.id
        ):
            raise Refused(f'an automation or a subscription uses "{space.name}". Deactivate it instead.')
        session.delete(space)


def import_legacy(app: App, settings: Iterable[tuple[str, str]]) -> list[tuple[str, bool, int]]:
    """Turn (tenant, webhook) settings into spaces: all or none. Says for each if it was new, and how many it linked."""
    wanted = [(operator(app, tenant), checked_webhook(url, f'tenant "{tenant}": ')) for tenant, url in settings]
    done = []
    with app.db.write() as session:
        for caller, url in wanted:
            new = not caller.find(session, ChatSpace, ChatSpace.name == IMPORTED_NAME)
            if new:
                session.add(ChatSpace(tenant=caller.tenant, name=IMPORTED_NAME, secret=Vault(app).seal(url)))
            space = own_space(caller, session, IMPORTED_NAME)
            spaceless = Automation.tenant == caller.tenant, Automation.chat_space_id.is_(None)
            linking = update(Automation).where(*spaceless).values(chat_space_id=space.id).returning(Automation.id)
            linked = len(session.execute(linking).all())
            done.append((caller.tenant, new, linked))
    return done


def own_space(caller: Caller, session: Session, id_or_name: str) -> ChatSpace:
    by_id = caller.find(session, ChatSpace, ChatSpace.id == id_or_name)
    return by_id or caller.get(session, ChatSpace, f'chat space "{id_or_name}"', ChatSpace.name == id_or_name)


def checked_webhook(url: str, whose: str = "") -> str:
    match = _WEBHOOK.fullmatch(url.strip())
    if not match or not {"key", "token"} <= parse_qs(match[1]).keys():
        raise InvalidDefinition(
            f"{whose}a webhook is an https address on chat.googleapis.com, with the path "
            "/v1/spaces/SPACE/messages and the parameters key and token."
        )
    return match[0]
