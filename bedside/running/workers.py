"""Where long jobs run: this machine's cores, or a Dask cluster."""

import atexit
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import Pipe, get_context, resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.context import BaseContext
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import click

from bedside.running.stopping import stop_abruptly
from feature_catalogue import BedsideError

WORKER_DIED = "A worker process ended, perhaps for lack of memory. Run the command again."
MOST_FORKED = 16  # they all start at once, and an export keeps no more than this busy

scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the Dask cluster at this address. By default, this machine's cores.",
)


@contextmanager
def workers(scheduler: str | None, may_fork: bool = False) -> Iterator[Executor]:
    """An executor for pure, picklable tasks. Dask runs a task again if its worker dies.

    `may_fork` saves each worker from importing again what this process has already.
    """
    start = get_context("fork" if may_fork and _has_one_thread() else "spawn")
    with _cluster(scheduler) if scheduler else processes(start) as executor:
        yield executor


def _has_one_thread() -> bool:
    """Forking a process that has others, such as OpenMP's, can hang. Only Linux lists them."""
    return len(list(Path("/proc/self/task").glob("*"))) == 1


@contextmanager
def processes(start: BaseContext, tasks_each: int | None = None) -> Iterator[Executor]:
    """Workers that end, even in mid-task, when the block fails or this process is killed."""
    _start_resource_tracker()
    with _Pool(start, tasks_each) as pool:
        try:
            pool.start()
            yield pool
        except BaseException as error:
            pool.abandon()
            if isinstance(error, BrokenExecutor):
                raise BedsideError(WORKER_DIED) from error
            raise


class _Pool(ProcessPoolExecutor):
    """Python's pool, with workers that end when a pipe from this process is closed."""

    def __init__(self, start: BaseContext, tasks_each: int | None) -> None:
        self._lifeline, self._held = Pipe(duplex=False)
        self._closing = threading.Lock()
        ends = (self._lifeline, self._held)
        self._forks, self._tasks_each = start.get_start_method() == "fork", tasks_each
        size = min(os.cpu_count() or 1, MOST_FORKED) if self._forks else None
        super().__init__(size, start, _end_with, ends, max_tasks_per_child=tasks_each)
        self._results = self._result_queue._writer  # type: ignore[attr-defined]
        self._ending = threading.Event()

    def start(self) -> None:
        if self._forks:
            self.submit(int)  # the first task forks them all, and no thread may start before it
        if self._tasks_each is None:  # only then does a worker's end mean that it died
            threading.Thread(target=self._watch, args=[self._processes], daemon=True).start()

    def map(self, fn: Callable[..., Any], *iterables: Iterable[Any], **_: Any) -> Iterator[Any]:
        """Cancels nothing: Python 3.11's pool fails as it marks a cancelled task as broken."""
        futures = [self.submit(fn, *arguments) for arguments in zip(*iterables, strict=False)]
        return (future.result() for future in futures)

    def abandon(self) -> None:
        """Ends the workers, and any wait for the rest of a result that one had half sent."""
        with self._closing:
            self._held.close()
            self._results.close()

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        try:
            self.shutdown()
        finally:
            with self._closing:
                self._held.close()
                self._lifeline.close()

    def _watch(self, started: Mapping[int, BaseProcess]) -> None:
        """Python's pool misses the death of a worker that was sending a result, and hangs."""
        while not self._ending.wait(1):
            if wait([each.sentinel for each in list(started.values())], timeout=0):
                self.abandon()


def _start_resource_tracker() -> None:
    """Python's helper process ignores SIGINT and SIGTERM, and must outlive a SIGHUP too."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        resource_tracker.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _end_with(lifeline: Connection, held: Connection) -> None:
    """Runs in each worker. Nothing is sent on the pipe, so it wakes only when it is closed."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    held.close()  # or a forked worker would keep its own lifeline open
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the command's to answer
    stop_abruptly()
    threading.Thread(target=watch, daemon=True).start()
    # Tearing the interpreter down is slow, and makes torch print warnings of leaks.
    atexit.register(os._exit, 0)


@contextmanager
def _cluster(scheduler: str) -> Iterator[Executor]:
    from distributed import Client, KilledWorker

    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BedsideError(f"No Dask scheduler answers at {scheduler}.") from error
    try:
        with client:
            yield client.get_executor(pure=False)
    except KilledWorker as error:
        raise BedsideError(WORKER_DIED) from error
    except CancelledError as error:
        raise BedsideError(f"The Dask scheduler at {scheduler} dropped the work.") from error
