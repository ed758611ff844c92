"""What one patient's resources say, gathered in any order and not yet joined up."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

from fhir_mapping.chart import Failure, Record, Visit
from fhir_mapping.elements import Json, plain

# As `_make`, without a call into Python for each row.
_RECORD, _VISIT = partial(tuple.__new__, Record), partial(tuple.__new__, Visit)


class Banner(NamedTuple):
    name: str | None = None
    birth_date: str | None = None
    gender: str | None = None
    mrn: str | None = None
    synthetic: bool = False


class Gap(NamedTuple):
    """Something in the records that a site's mapping could make readable."""

    kind: str  # as "Observation code" or "unit"
    token: str
    about: str


@dataclass
class Facts:
    banner: Banner | None = None
    series: defaultdict[str, list[Record]] = field(default_factory=lambda: defaultdict(list))
    visits: list[Visit] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # what each one was

    def __getstate__(self) -> dict[str, Any]:
        """Plain tuples pickle three times as fast as named ones."""
        series = {name: [*map(tuple, records)] for name, records in self.series.items()}
        return vars(self) | {"series": series, "visits": [*map(tuple, self.visits)]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        series = {name: [*map(_RECORD, rows)] for name, rows in state["series"].items()}
        visits = [*map(_VISIT, state["visits"])]
        vars(self).update(state, series=defaultdict(list, series), visits=visits)

    def merge(self, other: "Facts") -> None:
        self.banner = other.banner or self.banner
        for name, records in other.series.items():
            self.series[name] += records
        self.visits += other.visits
        self.failures += other.failures
        self.skipped += other.skipped


def unmapped(type: str, concept: Json | None) -> Gap:
    """Names a code by its first coding. The concept's own text is left out: it can be free text."""
    codings = concept.get("coding") if concept else None
    if not codings or not isinstance(coding := codings[0], dict):
        return Gap(f"{type} code", "(no code)", "")
    return _gap(type, coding.get("system"), coding.get("code"), coding.get("display"))


@lru_cache(maxsize=4096)
def _gap(type: str, system: object, code: object, display: object) -> Gap:
    return Gap(f"{type} code", plain(f"{system}|{code}") or "", plain(display) or "")
