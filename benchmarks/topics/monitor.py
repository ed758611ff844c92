"""`bedside audit` and `bedside monitor` on a long audit log."""

import json
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from benchmarks.timing import Row
from benchmarks.usage import watch_bedside
from tests.fixtures.demo import Clinician, running
from webapp.audit.log import read_log

PATIENTS = ("rosa-alvarez", "marcus-bell", "thomas-reed", "elena-petrova")


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with running(folder) as demo, Clinician(demo) as clinician:
            for patient in PATIENTS:
                clinician.launch(patient)
        log, config = demo.site.audit_path, ("--config", demo.config)
        views = list(read_log(log, print))
        commands = {
            "audit --patient": ("audit", *config, "--patient", "p7"),
            "audit": ("audit", *config),
            "audit --inputs": ("audit", *config, "--inputs"),
            "audit --fhir": ("audit", *config, "--fhir"),
            "monitor": ("monitor", *config, "-o", folder / "report", *_accepting(views)),
        }
        for count in (100_000, 1_000_000):
            _write_a_year(log, views, count)
            bare = _bare_loop(log)
            for what, arguments in commands.items():
                usage = watch_bedside(*arguments)
                label = f"`{what}`, {count:,} events, {usage.megabytes:,.0f} MB"
                yield Row(label, usage.seconds, "s", bare, "A bare loop over json.loads")


def _accepting(views: list) -> list[str]:
    """Four charts over and over are no likely population."""
    return [f"--accept={name}" for name in {name for each in views for name in each.inputs}]


def _write_a_year(log: Path, views: list, count: int) -> None:
    """Every event is another patient's, which is the most work for `monitor`."""
    now = datetime.now(UTC)
    with log.open("w") as file:
        for number in range(count):
            when = now - timedelta(days=365) * (1 - number / count)
            own = {"time": when, "patient": f"p{number}", "review": f"r{number}"}
            print(replace(views[number % len(views)], **own).as_json(), file=file)


def _bare_loop(log: Path) -> float:
    start = time.perf_counter()
    with log.open() as file:
        for line in file:
            json.loads(line)
    return time.perf_counter() - start
