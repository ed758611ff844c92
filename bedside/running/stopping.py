"""SIGTERM and SIGHUP end a command as Ctrl+C does: through every `finally`, which clears up."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


class Stopped(SystemExit):
    """Its exit status is 128 plus the signal's number, as a shell reports it."""


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """A signal that is already ignored, as under nohup, stays so."""
    handled = [
        number
        for number in _SIGNALS
        if signal.getsignal(number) is signal.SIG_DFL
        and threading.current_thread() is threading.main_thread()
    ]
    for number in handled:
        signal.signal(number, _stop)
    try:
        yield
    finally:
        if handled:
            stop_abruptly()


def stop_abruptly() -> None:
    """Undoes `stopping_cleanly`, as in a forked worker, which has nothing to clear up."""
    for number in _SIGNALS:
        if signal.getsignal(number) is _stop:
            signal.signal(number, signal.SIG_DFL)


def _stop(number: int, _frame: FrameType | None) -> None:
    """Shells and `timeout` send a signal twice. The second must not cut the clearing up short."""
    error = sys.exception()
    while error and not isinstance(error, Stopped):
        error = error.__context__
    if error is None:
        raise Stopped(128 + number)
