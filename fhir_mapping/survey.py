"""What reading a whole export shows about it: its extent, its faults and what was not mapped."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import orjson

from fhir_mapping.chart import UNDATED
from fhir_mapping.elements import Json, moment
from fhir_mapping.facts import Gap
from fhir_mapping.resources import encounter, procedure

FAULTS_LISTED = 20
_TIMES = {
    "Observation": ("effectiveDateTime",),
    "Condition": ("recordedDate", "onsetDateTime"),
    "Procedure": ("performedDateTime", "performedPeriod"),
    "Encounter": ("period",),
    "Patient": ("deceasedDateTime",),
}
_NEVER_HAPPENED = (*encounter.NEVER_COUNTED, *procedure.NEVER_COUNTED)


@dataclass
class Survey:
    lines: int = 0
    types: set[str] = field(default_factory=set)
    gaps: Counter[Gap] = field(default_factory=Counter)
    fault_count: int = 0
    faults: list[str] = field(default_factory=list)  # where the first malformed lines are
    latest: datetime = UNDATED
    latest_past: datetime = UNDATED  # a mistyped year must not move the export's end
    _latest_past_text: str = ""

    def see(self, resource: Json, now: datetime) -> None:
        type = str(resource["resourceType"])
        self.types.add(type)
        for key in _TIMES.get(type, ()):
            element = resource.get(key)
            text = element.get("start") if isinstance(element, dict) else element
            # ISO 8601 sorts as text, so nearly every time is ruled out without being parsed.
            if not isinstance(text, str) or text <= self._latest_past_text:
                continue
            if (found := moment(text)) and resource.get("status") not in _NEVER_HAPPENED:
                self.latest = max(self.latest, found.time)
                if found.time <= now:
                    self.latest_past, self._latest_past_text = found.time, text

    def add_fault(self, file: str, line: int) -> None:
        self.fault_count += 1
        if len(self.faults) < FAULTS_LISTED:
            self.faults.append(f"{file}, line {line}")

    def first_fault(self) -> str:
        return f" The first malformed line is {self.faults[0]}." if self.faults else ""

    def merge(self, other: "Survey") -> None:
        self.lines += other.lines
        self.types.update(other.types)
        self.gaps.update(other.gaps)
        self.fault_count += other.fault_count
        self.faults = [*self.faults, *other.faults][:FAULTS_LISTED]
        self.latest = max(self.latest, other.latest)
        self.latest_past = max(self.latest_past, other.latest_past)

    def missing_types(self) -> list[str]:
        return [type for type in _TIMES if type not in self.types]

    def last_record(self) -> datetime:
        """The latest in the past or, where de-identified dates are all in the future, of those."""
        return self.latest if self.latest_past == UNDATED else self.latest_past


def manifest_time(folder: Path) -> datetime | None:
    """When the server made an export, if its manifest lies beside the files."""
    try:
        manifest = orjson.loads((folder / "manifest.json").read_bytes())
    except (FileNotFoundError, orjson.JSONDecodeError):
        return None
    made = moment(manifest.get("transactionTime")) if isinstance(manifest, dict) else None
    return made and made.time
