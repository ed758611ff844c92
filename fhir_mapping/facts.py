"""What one patient's resources say, gathered in any order and not yet joined up."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from fhir_mapping.chart import Failure, Record, Visit
from fhir_mapping.elements import Json, objects, plain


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

    def merge(self, other: "Facts") -> None:
        self.banner = other.banner or self.banner
        for name, records in other.series.items():
            self.series[name] += records
        self.visits += other.visits
        self.failures += other.failures
        self.skipped += other.skipped


def unmapped(type: str, concept: Json | None) -> Gap:
    """Names a code by its first coding. The concept's own text is left out: it can be free text."""
    for coding in objects(concept and concept.get("coding")):
        return _gap(
            type, f"{coding.get('system')}|{coding.get('code')}", str(coding.get("display", ""))
        )
    return _gap(type, "(no code)", "")


@lru_cache(maxsize=4096)
def _gap(type: str, token: str, display: str) -> Gap:
    return Gap(f"{type} code", plain(token) or "", plain(display) or "")
