"""Where long jobs run: this machine's cores, or a Dask cluster."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import click

from feature_catalogue import BedsideError

scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the Dask cluster at this address. By default, all of this machine's cores.",
)


@contextmanager
def workers(scheduler: str | None) -> Iterator[Executor]:
    """An executor for pure, picklable tasks. Dask runs a task again if its worker dies."""
    if scheduler is None:
        # Forking a process that has started OpenMP threads can hang, so workers start afresh.
        pool = ProcessPoolExecutor(os.cpu_count(), mp_context=get_context("spawn"))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
        return

    from distributed import Client

    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BedsideError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        yield client.get_executor(pure=False)
