"""JSON-RPC 2.0 over HTTP."""

from decimal import Decimal
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from darpan.access.users import authenticate
from darpan.app import App
from darpan.errors import Unauthenticated
from darpan.web.api import refusals
from darpan.web.api.discover import openrpc
from darpan.web.api.methods import METHODS
from darpan_spark.errors import InvalidDefinition
from darpan_spark.model.documents import check_extent, validated

TOKEN_HEADER = "login_key"
MAX_BODY = 64 << 20
MAX_ANONYMOUS_BODY = 1 << 20
MAX_BATCH = 100

_decoder = msgspec.json.Decoder(float_hook=Decimal)  # a tolerance never passes through a float
_encoder = msgspec.json.Encoder(decimal_format="number")


def token_of(request: Request) -> str | None:
    """`login_key` comes first, since a gateway in front may use Authorization for a login of its own."""
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    return request.headers.get(TOKEN_HEADER) or (bearer.strip() if scheme.lower() == "bearer" else None)


async def endpoint(request: Request) -> Response:
    app, token = request.app.state.darpan, token_of(request)
    body, size = [], int(request.headers.get("content-length") or 0)
    limit = MAX_ANONYMOUS_BODY
    try:
        async for chunk in request.stream():
            body.append(chunk)
            size = max(size, sum(map(len, body)))
            if size > limit == MAX_ANONYMOUS_BODY:
                await run_in_threadpool(authenticate, app, token)
                limit = MAX_BODY
            if size > limit:
                message = f"a request can be {MAX_BODY >> 20} MB at most. Upload larger files to /files."
                return _response(_error(None, refusals.INVALID_REQUEST, message), 413)
    except Unauthenticated as error:
        return _response(_error(None, refusals.refusal_of(error).code, str(error)))
    except ClientDisconnect:
        return Response(status_code=400)
    return await run_in_threadpool(lambda: _response(answer(app, token, b"".join(body))))


def answer(app: App, token: str | None, body: bytes) -> Any:
    """The response to a request or a batch, or none if it held only notifications."""
    try:
        message = _decoder.decode(body)
    except (ValueError, ArithmeticError, RecursionError):
        return _error(None, refusals.PARSE_ERROR, "the body is not valid JSON.")
    if not isinstance(message, list):
        return _call(app, token, message)
    if not 0 < len(message) <= MAX_BATCH:
        return _error(None, refusals.INVALID_REQUEST, f"a batch holds 1 to {MAX_BATCH} requests.")
    return [response for each in message if (response := _call(app, token, each))] or None


def _call(app: App, token: str | None, request: Any) -> dict[str, Any] | None:
    request = request if isinstance(request, dict) else {}
    request_id, name, params = request.get("id"), request.get("method"), request.get("params", {})
    if type(request_id) not in (str, int, Decimal, type(None)):
        return _error(None, refusals.INVALID_REQUEST, "an id is a string, a number or null.")
    if request.get("jsonrpc") != "2.0" or not isinstance(name, str) or not isinstance(params, dict | list):
        return _error(
            request_id,
            refusals.INVALID_REQUEST,
            'a request has "jsonrpc": "2.0", a method, and named params.',
        )
    if name != "rpc.discover" and name not in METHODS:
        response = _error(
            request_id, refusals.METHOD_NOT_FOUND, f'there is no method "{name[:200]}". See rpc.discover.'
        )
    else:
        try:
            result = openrpc() if name == "rpc.discover" else _invoke(app, token, name, params)
            response = {"jsonrpc": "2.0", "id": request_id, "result": result}
        except Exception as error:
            refusal = refusals.refusal_of(error)
            response = _error(request_id, refusal.code, refusal.message)
    return response if "id" in request else None


def _invoke(app: App, token: str | None, name: str, params: dict[str, Any] | list[Any]) -> dict[str, Any]:
    caller, method = authenticate(app, token), METHODS[name]
    if params and isinstance(params, list):
        raise InvalidDefinition("parameters are named, so params is an object.")
    check_extent(params)
    return {
        "ok": True,
        "messages": [],
        "errors": [],
        **method.call(caller, validated(method.params, params or {}, "params")),
    }


def _error(request_id: Any, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def _response(content: Any, status: int = 200) -> Response:
    if content is None:
        return Response(status_code=204)
    return Response(_encoder.encode(content), status, {"cache-control": "no-store"}, "application/json")
