"""The tenant's chat spaces, and the user's default among them."""

from starlette.responses import Response

from darpan.alerts import chat_spaces, subscriptions
from darpan.errors import Refused
from darpan.web.pages.forms import Returning
from darpan.web.pages.visit import Visit, page, redirect
from darpan_spark.errors import InvalidDefinition
from darpan_spark.model.documents import Document

_HERE = "/chat-spaces"


class Space(Document):
    space: str | None = None
    name: str = ""
    webhook: str | None = None
    active: bool = False


class Default(Returning):
    space: str | None = None


@page
def spaces(visit: Visit) -> Response:
    return visit.render("chat_spaces.html", 200, **_context(visit))


@page
def save(visit: Visit) -> Response:
    form = visit.parsed(Space)
    try:
        chat_spaces.save(visit.caller, form.space, name=form.name, webhook=form.webhook, active=form.active)
    except (InvalidDefinition, Refused) as error:
        return visit.render_refusal(error, "chat_spaces.html", **_context(visit))
    return redirect(_HERE)


@page
def delete(visit: Visit) -> Response:
    try:
        chat_spaces.delete(visit.caller, visit.id)
    except Refused as error:
        return visit.render_refusal(error, "chat_spaces.html", **_context(visit))
    return redirect(_HERE)


@page
def choose_default(visit: Visit) -> Response:
    form = visit.parsed(Default)
    subscriptions.set_default_space(visit.caller, form.space)
    return redirect(form.back)


def _context(visit: Visit) -> dict[str, object]:
    back = visit.parsed(Returning).back
    return {
        "spaces": chat_spaces.list_spaces(visit.caller).items,
        "default": subscriptions.default_space(visit.caller),
        "next": _HERE if back == "/" else back,
    }
