"""What reading a whole export shows about it: its extent, its faults and what was not mapped."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from fhir_mapping.chart import UNDATED
from fhir_mapping.datatypes.elements import Json
from fhir_mapping.datatypes.intervals import interval
from fhir_mapping.records.gathered import Gap, Gathered
from fhir_mapping.records.versions import Version
from fhir_mapping.resources import RESOURCE_TYPES, encounter, procedure
from fhir_mapping.resources.medicines import orders
from fhir_mapping.sources.files.inventory import Inventory
from fhir_mapping.sources.files.references import merges

FAULTS_LISTED = 20
_NEVER_HAPPENED = (*encounter.NEVER_COUNTED, *procedure.NEVER_COUNTED, *orders.NEVER_COUNTED)
_FEWEST_STRAYS = 2
_PATIENTS_PER_STRAY = 100


class Extent(NamedTuple):
    end: datetime  # up to when several patients have records
    last_record: datetime


@dataclass
class Survey:
    inventory: Inventory = field(default_factory=Inventory)
    gaps: Counter[Gap] = field(default_factory=Counter)
    fault_count: int = 0
    faults: list[str] = field(default_factory=list)  # where the first malformed lines are
    unowned: int = 0  # records that show no patient
    merges: dict[str, str] = field(default_factory=dict)  # from an old patient id to the new
    # By address: deletions, which name no patient, and the copies of records that decide a row,
    # since a later one may name another patient.
    versions: dict[str, set[Version]] = field(default_factory=lambda: defaultdict(set))
    drugs: Gathered = field(default_factory=Gathered)  # Medications, which are no patient's
    drug_gaps: dict[str, Counter[Gap]] = field(default_factory=dict)  # of those, by address
    # The addresses of those that each shard's orders refer to.
    drugs_named: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    # Each patient's last time, as written, on either side of now. ISO 8601 sorts as text.
    latest_future: dict[str, str] = field(default_factory=dict)
    latest_past: dict[str, str] = field(default_factory=dict)

    def see(self, resource: Json, patient: str, now: str) -> None:
        # Most records are results, and most results share their time with the one before.
        if resource.get("effectiveDateTime", "") == self.latest_past.get(patient):
            return
        type = str(resource.get("resourceType"))
        if type == "Patient":
            self.merges.update(merges(patient, resource))
        for key in RESOURCE_TYPES[type].dates if type in RESOURCE_TYPES else ():
            element = resource.get(key)
            text = element.get("start") if isinstance(element, dict) else element
            if isinstance(text, str):
                latest = self.latest_past if text <= now else self.latest_future
                if text > latest.get(patient, "") and resource.get("status") not in _NEVER_HAPPENED:
                    latest[patient] = text

    def add_fault(self, file: str, line: int) -> None:
        self.fault_count += 1
        if len(self.faults) < FAULTS_LISTED:
            self.faults.append(f"{file}, line {line}")

    def first_fault(self) -> str:
        return f" The first malformed line is {self.faults[0]}." if self.faults else ""

    def merge(self, other: "Survey") -> None:
        self.inventory.merge(other.inventory)
        self.unowned += other.unowned
        self.merges.update(other.merges)
        for address, versions in other.versions.items():
            self.versions[address] |= versions
        self.drugs.merge(other.drugs)
        self.drug_gaps |= other.drug_gaps
        for shard, addresses in other.drugs_named.items():
            self.drugs_named[shard] |= addresses
        self.gaps.update(other.gaps)
        self.fault_count += other.fault_count
        self.faults = [*self.faults, *other.faults][:FAULTS_LISTED]
        _keep_latest(self.latest_past, other.latest_past)
        _keep_latest(self.latest_future, other.latest_future)

    def split_by_a_merge(self) -> set[str]:
        """The patients who also have records under an earlier id."""
        with_records = self.latest_past.keys() | self.latest_future.keys()
        return {new for old, new in self.merges.items() if old in with_records}

    def revised(self) -> dict[str, set[Version]]:
        """The records that may be outdated by a copy which is not among their patient's."""
        return {
            address: versions
            for address, versions in self.versions.items()
            if len(versions) > 1 or any(retracted for *_, retracted in versions)
        }

    def extent(self) -> Extent:
        """A mistyped date can make any patient's the last record, so the last few do not count."""
        shifted = len(self.latest_future) > 2 * len(self.latest_past)  # as by de-identification
        texts = self.latest_future if shifted else self.latest_past
        times = sorted(found.start for found in map(interval, texts.values()) if found) or [UNDATED]
        strays = min(len(times) // 2, max(_FEWEST_STRAYS, len(times) // _PATIENTS_PER_STRAY))
        return Extent(times[-1 - strays], times[-1])


def _keep_latest(ours: dict[str, str], theirs: dict[str, str]) -> None:
    for patient, text in theirs.items():
        if text > ours.get(patient, ""):
            ours[patient] = text
