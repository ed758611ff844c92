"""What every benchmark shares: a way to time a call, and the row that it reports."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One measurement, beside its baseline where it has one."""

    what: str
    ours: float
    unit: str = "s"
    baseline: float | None = None
    baseline_name: str = ""
    target: str = ""
    met: bool | None = None


def seconds(call: Callable[[], object], repeats: int = 1) -> list[float]:
    """The wall time of each of several calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def median_seconds(call: Callable[[], object], repeats: int = 5) -> float:
    return statistics.median(seconds(call, repeats))


def p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


def bedside_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "bedside", *map(str, arguments)]


def run_bedside(*arguments: object) -> str:
    """Runs a whole `bedside` process, and returns what it printed."""
    command = bedside_command(*arguments)
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout
