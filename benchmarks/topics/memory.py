"""One worker's resident memory over 10,000 launches, each as far as its page, none logged out.

Resident memory includes what workers share with the master, so each further worker costs less.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import requests

from benchmarks.timing import Row
from benchmarks.ward import PATIENTS, ward

LAUNCHES = 10_000
AT_ONCE = 8
LIMIT_MB = 250


def measure() -> Iterator[Row]:
    with (
        ward(workers=1, delay=0, settings="idle_minutes = 1") as (ehr, served),
        ThreadPoolExecutor(AT_ONCE) as pool,
    ):

        def launch(number: int) -> None:
            patient = PATIENTS[number % len(PATIENTS)]
            page = requests.get(f"{ehr.url}/patients/{patient}/launch")
            if not (page.ok and patient in page.text):
                raise RuntimeError(f"Launch {number} ended with HTTP {page.status_code}.")

        (worker,) = served.workers()
        megabytes = []
        for _ in range(10):
            list(pool.map(launch, range(LAUNCHES // 10)))
            megabytes.append(worker.memory_info().rss / 1e6)

    first, last = megabytes[0], megabytes[-1]
    yield Row(
        f"A serving worker after {LAUNCHES:,} launches",
        last,
        "MB",
        first,
        f"after {LAUNCHES // 10:,}",
        f"under {LIMIT_MB} MB, and at most 1.1",
        max(megabytes) < LIMIT_MB and last <= 1.1 * first,
    )
