"""Work that may hang on another host, and so must not keep this process from going on or ending."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Event, Thread
from typing import TypeVar

from darpan.sources.errors import ConnectionLost

BACKOFF_SECONDS = (1, 2, 4)
T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """A thread pool would be waited for, at the latest when the process exits."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def retried(work: Callable[[], T], stop: Event) -> T:
    for pause in BACKOFF_SECONDS:
        try:
            return work()
        except ConnectionLost:
            if stop.wait(pause):
                raise
    return work()
