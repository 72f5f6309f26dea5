"""Post one message to a Google Chat webhook, without the URL reaching any log or error."""

import logging
from dataclasses import dataclass

import requests

TIMEOUT = (5, 10)

for _name in ("urllib3.connectionpool", "urllib3.connection", "urllib3.util.retry"):
    logging.getLogger(_name).addFilter(lambda _: False)  # these log request paths, which hold the key and token


@dataclass(frozen=True)
class Failure:
    reason: str
    retry: bool
    wait: int = 0  # seconds, if Chat said


def post(webhook: str, text: str, request_id: str) -> Failure | None:
    try:
        response = requests.post(
            webhook,
            params={"requestId": request_id},
            json={"text": text},
            timeout=TIMEOUT,
            allow_redirects=False,
        )
    except (requests.RequestException, OSError) as error:
        return Failure(type(error).__name__, retry=True)  # its text quotes the URL
    status, wait = response.status_code, response.headers.get("Retry-After", "")
    if 200 <= status < 300:
        return None
    return Failure(f"HTTP {status}", status in (408, 429) or status >= 500, int(wait) if wait.isdecimal() else 0)
