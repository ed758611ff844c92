"""The Trends panel, `export` and `bias`, each at a usual size and ten times it."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.long_stay import long_stay
from benchmarks.timing import Row, median_seconds, run_bedside
from benchmarks.training_tables import paper_like
from tests.fixtures.demo import Clinician, running

SMALL, LARGE = 5_000, 50_000


def measure() -> Iterator[Row]:
    small, large = _on_a_chart(SMALL), _on_a_chart(LARGE)
    for what in small:
        yield Row(f"{what}, {LARGE:,} observations", large[what], "s", small[what], f"{SMALL:,}")
    yield Row(f"`bias`, {LARGE:,} rows", _bias(LARGE), "s", _bias(SMALL), f"{SMALL:,}")


def _on_a_chart(observations: int) -> dict[str, float]:
    resources = long_stay("long", observations, 100, datetime.now(UTC))
    with (
        TemporaryDirectory() as scratch,
        running(Path(scratch), resources) as demo,
        Clinician(demo) as clinician,
    ):
        trends = f"{clinician.launch('long').url}/trends"
        export = ["export", "--config", demo.config, "--group", "demo", "-o", f"{scratch}/export"]

        def get(url: str) -> None:
            clinician.get(url).raise_for_status()

        return {
            "Trends": median_seconds(partial(get, trends), 3),
            "Trends with estimates": median_seconds(partial(get, f"{trends}?estimates"), 3),
            "`export` from the demo EHR": median_seconds(partial(run_bedside, *export), 1),
        }


def _bias(rows: int) -> float:
    with TemporaryDirectory() as scratch:
        table = Path(scratch, "table.csv")
        paper_like(rows, 20, seed=0).assign(ward=["east", "west"] * (rows // 2)).to_csv(
            table, index=False
        )
        options = ["--outcome", "outcome", "--by", "ward", "-o", Path(scratch, "bias.html")]
        return median_seconds(partial(run_bedside, "bias", table, *options), 1)
