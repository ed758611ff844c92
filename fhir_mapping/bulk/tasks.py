"""Running an export's tasks, which carry their own data, so a cluster needs none of the files."""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

_TASKS_IN_FLIGHT = 16


def in_turn(executor: Executor, task: Callable[[T], U], inputs: Iterable[T]) -> Iterator[U]:
    """Like `Executor.map`, which would take in every input at once."""
    waiting: deque[Future[U]] = deque()
    for each in inputs:
        waiting.append(executor.submit(task, each))
        if len(waiting) == _TASKS_IN_FLIGHT:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Records are many small objects with no cycles, which the collector would keep scanning."""
    gc.disable()
    try:
        yield
    finally:
        # Counts what is still alive as old, which is scanned far less often.
        gc.freeze()
        gc.unfreeze()
        gc.enable()
