"""Use every core on a stream of batches. Arrow releases the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_THREADS = min(os.cpu_count() or 1, 8)


def mapped(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in order. `Executor.map` would read all the items first.

    >>> list(mapped(abs, range(-3, 0)))
    [3, 2, 1]
    """
    with ThreadPoolExecutor(_THREADS) as pool:
        ahead: deque[Future[R]] = deque()
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > _THREADS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
