"""The demo EHR with a delay on each request, and `bedside serve`, each in a process of its own."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from multiprocessing import get_context
from multiprocessing.synchronize import Event
from pathlib import Path
from socket import socket
from tempfile import TemporaryDirectory

from bedside.demo_ehr.app import create_ehr_app
from bedside.demo_ehr.ehr import Ehr
from bedside.demo_ehr.loopback import address, listen
from bedside.demo_ehr.records import Records
from bedside.demo_ehr.registration import register_site
from benchmarks.long_stay import long_stay
from webapp.server import serve

DELAY = 0.1

# Each patient's observations, conditions and days in hospital.
Charts = dict[str, tuple[int, int, float]]


@contextmanager
def slow_ehr(charts: Charts) -> Iterator[tuple[str, str]]:
    """Gives the EHR's address and the app's."""
    with listen() as reserved:
        app_url, port = address(reserved), reserved.getsockname()[1]
    spawn = get_context("spawn")
    with TemporaryDirectory() as folder, listen() as listener:
        config, registered = Path(folder) / "site.toml", spawn.Event()
        ehr = spawn.Process(target=_run_ehr, args=(listener, app_url, charts, config, registered))
        ehr.start()
        try:
            if not registered.wait(300):
                raise RuntimeError("The demo EHR did not start.")
            with _served(config, port):
                yield address(listener), app_url
        finally:
            ehr.terminate()
            ehr.join()


def _run_ehr(listener: socket, app_url: str, charts: Charts, config: Path, done: Event) -> None:
    """On gunicorn, which keeps connections open as an EHR does."""
    now = datetime.now(UTC)
    records = Records(
        resource
        for patient, (observations, conditions, days) in charts.items()
        for resource in long_stay(patient, observations, conditions, now, days)
    )
    ehr = Ehr(address(listener), app_url, records, delay=DELAY)
    register_site(ehr, config)
    done.set()
    with Path(os.devnull).open("w") as sys.stderr:
        serve(create_ehr_app(ehr), listener, workers=1)


@contextmanager
def _served(config: Path, port: int) -> Iterator[None]:
    options = ["--config", str(config), "--port", str(port), "--workers", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "bedside", "serve", *options],
        env={**os.environ, "BEDSIDE_SECRET_KEY": secrets.token_hex()},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as app:
        try:
            if not (app.stdout and app.stdout.readline()):
                raise RuntimeError("`bedside serve` did not start.")
            yield
        finally:
            app.terminate()
