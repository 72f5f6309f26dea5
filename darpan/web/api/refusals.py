"""The JSON-RPC code and the HTTP status of each kind of refusal."""

import logging
from dataclasses import dataclass

from darpan.errors import Forbidden, NotFound, OverLimit, Refused, Unauthenticated
from darpan_spark.errors import InvalidDefinition

log = logging.getLogger("darpan")
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = (
    -32700,
    -32600,
    -32601,
    -32602,
    -32603,
)
KINDS: dict[type[Exception], tuple[int, int]] = {
    InvalidDefinition: (INVALID_PARAMS, 400),
    Unauthenticated: (-32001, 401),
    Forbidden: (-32003, 403),
    NotFound: (-32004, 404),
    Refused: (-32009, 409),
    OverLimit: (-32029, 413),
}


@dataclass(frozen=True)
class Refusal:
    code: int
    status: int
    message: str


def refusal_of(error: Exception) -> Refusal:
    """Any other error is logged, and the caller learns nothing of it."""
    for kind, (code, status) in KINDS.items():
        if isinstance(error, kind):
            return Refusal(code, status, str(error))
    log.error("A request failed.", exc_info=error)
    return Refusal(INTERNAL_ERROR, 500, "internal error. The operator's log has the details.")
