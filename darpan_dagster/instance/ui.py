"""Dagster's webserver, behind a secret. `darpan up` starts `python -m` of this, and hands it a listening socket."""

import hmac
import logging
import re
import socket
import sys
import time
from contextlib import suppress
from threading import Thread
from urllib.parse import quote, urlencode

import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster._utils.log import configure_loggers
from dagster_webserver import cli
from dagster_webserver.app import create_app_from_workspace_process_context
from dagster_webserver.version import __version__
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from darpan.app import App
from darpan.automations import catalog
from darpan_dagster.instance.home import instance_of, ui_secret
from darpan_dagster.instance.names import LOCATION, REPOSITORY

log = logging.getLogger("darpan")
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")  # any port, for tunnels


class Guard:
    """Dagster checks no caller, and takes mutations even by GET. Nothing reaches it but through this."""

    def __init__(self, dagster: ASGIApp, secret: str) -> None:
        self._dagster, self._secret = dagster, secret
        # Cookies know no ports, so each installation's has a name of its own.
        self._cookie, self._pass = f"darpan_dagster_{self._derived('name')[:8]}", self._derived("cookie")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer: ASGIApp | None = None if scope["type"] == "lifespan" else self._intercepted(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            answer = WebSocketClose()
        await (answer or self._dagster)(scope, receive, send)

    def _intercepted(self, request: HTTPConnection) -> Response | None:
        if not _OWN_HOST.fullmatch(request.headers.get("host", "")):
            return PlainTextResponse("Open Dagster's UI at 127.0.0.1 or localhost.", 403)
        if _from_elsewhere(request):
            return PlainTextResponse("This request came from another site.", 403)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(bearer.strip(), self._secret):
            return None
        if _same(request.query_params.get("token", ""), self._secret):
            return self._signed_in(request)
        if not _same(request.cookies.get(self._cookie, ""), self._pass):
            message = "Open the link that `darpan up` prints, or send its token as `Authorization: Bearer TOKEN`."
            return PlainTextResponse(message, 401, {"www-authenticate": "Bearer"})
        if request.scope["path"] == "/graphql" and "query" in request.query_params:  # any link or image could do this
            return PlainTextResponse("A browser must send its query in the body of a POST.", 403)
        return None

    def _signed_in(self, request: HTTPConnection) -> Response:
        """Move the secret out of the address."""
        rest = urlencode([each for each in request.query_params.multi_items() if each[0] != "token"])
        path = "/" + quote(request.scope["path"].lstrip("/"))
        response = RedirectResponse(f"{path}?{rest}" if rest else path, 303, {"cache-control": "no-store"})
        response.set_cookie(self._cookie, self._pass, httponly=True, samesite="lax")
        return response

    def _derived(self, purpose: str) -> str:
        return hmac.new(self._secret.encode(), purpose.encode(), "sha256").hexdigest()


def _from_elsewhere(request: HTTPConnection) -> bool:
    """Another page may link to the UI, and no more. SameSite is no help against one on another port."""
    headers = request.headers
    if "origin" in headers:
        return headers["origin"] != f"http://{headers['host']}"
    own = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    return not own and headers.get("sec-fetch-dest") != "document"


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def guarded_ui(app: App, context: WorkspaceProcessContext) -> ASGIApp:
    Thread(target=_follow_saved_runs, args=(app, context), daemon=True).start()
    return Guard(create_app_from_workspace_process_context(context, live_data_poll_rate=2000), ui_secret(app))


def _follow_saved_runs(app: App, context: WorkspaceProcessContext) -> None:
    """Reload the definitions when they are out of date. The daemon follows, and runs under way are left alone."""
    while True:
        time.sleep(2)
        try:
            repository = context.create_request_context().get_code_location(LOCATION).get_repository(REPOSITORY)
            loaded = (repository.repository_snap.metadata or {})["catalog"].value
        except Exception:  # it has failed to load, which the UI shows
            loaded = None
            time.sleep(15)
        try:
            if loaded != catalog.fingerprint(app):
                context.reload_code_location(LOCATION)
        except Exception as error:
            log.error("The saved runs could not be reloaded, which will be tried again: %r", error)


def serve(app: App, workspace: str, listener: socket.socket) -> None:
    configure_loggers(log_level="WARNING")
    (instance := instance_of(app)).optimize_for_webserver(
        cli.DEFAULT_DB_STATEMENT_TIMEOUT, cli.DEFAULT_POOL_RECYCLE, cli.DEFAULT_POOL_MAX_OVERFLOW
    )
    with WorkspaceProcessContext(instance, WorkspaceFileTarget([workspace]), version=__version__) as context:
        # At a lower level, the access log would hold the link with the secret.
        config = uvicorn.Config(
            guarded_ui(app, context), log_level="warning", proxy_headers=False, timeout_graceful_shutdown=5
        )
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        serve(App.open(), sys.argv[1], socket.socket(fileno=int(sys.argv[2])))
