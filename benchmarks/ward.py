"""`bedside serve` and the demo EHR, with a ward of patients who can be told apart in any answer."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from bedside.demo_ehr.app import create_ehr_app
from bedside.demo_ehr.ehr import Ehr
from bedside.demo_ehr.loopback import address, listen, serving
from bedside.demo_ehr.records import Records
from benchmarks.long_stay import long_stay
from tests.fixtures.served import Served, bedside_serve

PATIENTS = [f"bed{number:03}x" for number in range(50)]
# A patient's id is also their name, and is in the id and the wording of each of their records.
ANY_PATIENT = re.compile(r"\bbed\d{3}x\b")


@contextmanager
def ward(workers: int, delay: float, settings: str = "") -> Iterator[tuple[Ehr, Served]]:
    records = Records(resource for patient in PATIENTS for resource in _chart(patient))
    with listen() as listener, TemporaryDirectory() as folder:
        ehr = Ehr(address(listener), "", records, delay=delay)
        with (
            serving(listener, create_ehr_app(ehr)),
            bedside_serve(Path(folder), ehr, workers=workers, settings=settings) as served,
        ):
            yield ehr, served


def _chart(patient: str) -> list[dict]:
    person, *records = long_stay(patient, 33, 5, datetime.now(UTC), days=0.5)
    person["name"] = [{"family": patient, "given": ["Synthetic"]}]
    for record in records:
        if "code" in record:
            record["code"]["text"] = f"Charted for {patient}"
    return [person, *records]
