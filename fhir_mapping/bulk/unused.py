"""An export's codes, units and encounter classes that no feature uses, and what they may be."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from feature_catalogue import CATALOGUE
from feature_catalogue.codes import SYSTEMS, suggestions
from feature_catalogue.measures import MEASURES, PANELS, feature_served
from fhir_mapping.bulk.losses import NOBODY
from fhir_mapping.bulk.shards import Sorter, by_shard, shard_parts
from fhir_mapping.bulk.survey import Survey
from fhir_mapping.chart import ORDERS
from fhir_mapping.mapper.completeness import Unread
from fhir_mapping.records.gathered import NO_CODE, Gap
from fhir_mapping.records.site_mapping import SiteMapping
from fhir_mapping.resources import DRUG
from fhir_mapping.resources.condition import findings
from fhir_mapping.resources.medicines.medication import route_of
from fhir_mapping.resources.procedure import FROM_PROCEDURES

UNIT_OF = "unit of "  # with a measurement's name, it stands in place of a unit's system
# Low shares for any hospital's adults, model-labelled. A quarter of one is implausible.
_LEAST_SHARES = {
    **dict.fromkeys(["hypertension", "diabetes"], 0.05),
    **dict.fromkeys(["copd", "heart_failure", "chronic_kidney_disease", "cancer"], 0.005),
    **dict.fromkeys(["spo2", "temperature", "heart_rate", "respiratory_rate", "systolic_bp"], 0.05),
    **dict.fromkeys(["bmi", "glucose", "creatinine", "bun", "hemoglobin", "platelets"], 0.02),
}
_FEWEST_EXPECTED = 2


class Key(NamedTuple):
    resource_type: str
    system: str
    code: str


class Unused(NamedTuple):
    system: str
    code: str
    display: str
    resource_type: str
    records: int
    patients: int
    suggested: list[str]
    unit: str  # the commonest of an Observation's

    @property
    def is_local(self) -> bool:
        return self.system not in SYSTEMS


@dataclass
class _Use:
    records: int = 0
    patients: int = 0
    displays: Counter[str] = field(default_factory=Counter)
    texts: Counter[str] = field(default_factory=Counter)  # by how many patients have each
    units: Counter[str] = field(default_factory=Counter)


class UnusedCodes:
    """Counts each code of the records that nothing could be read from."""

    def __init__(self) -> None:
        self._uses: dict[Key, _Use] = defaultdict(_Use)

    def add(self, gaps: Mapping[Gap, int], patients: int = 1) -> None:
        """All of one patient's. `patients` is 0 for the records that name none."""
        met, texts = set(), set()
        for gap, count in gaps.items():
            for key, display in _named(gap).items():
                use = self._uses[key]
                use.records += count
                use.displays[display] += count
                use.units[gap.unit] += count
                met.add(key)
                texts.add((key, gap.text))
        for key in met:
            self._uses[key].patients += patients
        for key, text in texts:
            self._uses[key].texts[text] += patients

    def listed(self) -> list[Unused]:
        """Those with a suggestion first, local before standard, and then the commonest."""
        return sorted(
            (_described(key, use) for key, use in self._uses.items()),
            key=lambda each: (not each.suggested, not each.is_local, -each.records, each[:4]),
        )


class _GapSorter(Sorter):
    """Keeps what could not be mapped by patient, and a Medication's by its address."""

    @cached_property
    def _gaps(self) -> dict[str, Counter[Gap]]:
        return defaultdict(Counter)

    def gaps_of(self, owner: str) -> Counter[Gap]:
        return self._gaps[owner]

    def kept(self) -> Iterator[tuple[str, object]]:
        for owner, gaps in self._gaps.items():
            if owner.startswith(f"{DRUG}/"):
                self.survey.drug_gaps[owner] = gaps
        for patient, gathered in self.by_patient.items():
            orders = (record.order for record in gathered.current().series[ORDERS])
            drugs = Counter(order.reference for order in orders if order and order.reference)
            yield patient, (self.gaps_of(patient), drugs)


def find_unused(
    path: Path, executor: Executor, mapping: SiteMapping, progress: Callable[[int], object]
) -> tuple[list[Unused], Survey, list[Unread]]:
    """An export that is incomplete still has codes to map, so it is not refused."""
    tally = UnusedCodes()
    with by_shard(path, executor, mapping, progress, _GapSorter) as (folder, survey, shards):
        for shard in shards:
            by_patient: dict[str, Counter[Gap]] = defaultdict(Counter)
            for patient, (gaps, drugs) in shard_parts(shard.read_bytes()):
                by_patient[patient].update(gaps)
                for drug, orders in drugs.items():
                    by_patient[patient].update(
                        dict.fromkeys(survey.drug_gaps.get(drug, ()), orders)
                    )
            for patient, gaps in by_patient.items():
                tally.add(gaps, int(patient != NOBODY))
        return tally.listed(), survey, survey.inventory.unread(folder, ())


def is_too_rare(feature: str, found: int, episodes: int) -> bool:
    least = _LEAST_SHARES.get(feature, 0) * episodes
    return least >= _FEWEST_EXPECTED and found < least / 4


def local_codes_by_feature(gaps: Mapping[Gap, int]) -> dict[str, list[Unused]]:
    """The local codes whose wording suggests each feature, commonest first.

    A record that has a standard code too was read by that one.
    """
    tally, by_feature = UnusedCodes(), defaultdict(list)
    of_codes = (gap for gap in gaps if gap.kind.endswith(" code"))
    local = (gap for gap in of_codes if all(key.system not in SYSTEMS for key in _named(gap)))
    counts = {gap: gaps[gap] for gap in local}
    displays = {display for gap in counts for display in _named(gap).values()}
    tally.add(counts)
    for unused in tally.listed():
        # These are printed, and a record's own text can name its patient.
        display = unused.display if unused.display in displays else "no display"
        for meaning in unused.suggested:
            served = meaning if meaning in CATALOGUE else feature_served(meaning)
            for name in PANELS.get(meaning, [served]):
                by_feature[name].append(unused._replace(display=display))
    return by_feature


def _named(gap: Gap) -> dict[Key, str]:
    """Each of its codes, with its display."""
    if gap.kind == "unit":
        label = MEASURES[gap.about].quantity.label
        return {Key("Observation", UNIT_OF + gap.about, gap.token): f"A unit of {label}"}
    type = gap.kind.partition(" ")[0]
    if gap.token == NO_CODE:
        return {Key(type, "", NO_CODE): ""}
    codings = ((gap.token, gap.about), *gap.others)
    return {Key(type, *token.partition("|")[::2]): display for token, display in codings}


def _described(key: Key, use: _Use) -> Unused:
    """A record's own text can name its patient, so it is shown only if it is shared or suggests."""
    display, text, unit = map(_commonest, (use.displays, use.texts, use.units))
    wordings = [each for each in use.displays if each] or [text]
    # A code with several displays is suggested only if they agree.
    first, *others = (_suggested(key, each, unit) for each in wordings)
    suggested = first if all(each == first for each in others) else []
    shown = display or (text if suggested or use.texts[text] > 1 else "")
    return Unused(*key[1:], shown, key.resource_type, use.records, use.patients, suggested, unit)


def _commonest(counts: Counter[str]) -> str:
    return min(filter(None, counts), key=lambda each: (-counts[each], each), default="")


def _suggested(key: Key, wording: str, unit: str) -> list[str]:
    type, system, code = key
    if system.startswith(UNIT_OF):
        return suggestions.unit_worded(system.removeprefix(UNIT_OF), code)
    if type == "Encounter":
        return suggestions.class_worded(wording or code) if code else []
    # The ICD lists cover whole chapters, so a code that is not in them was left out on purpose.
    if code in ("", NO_CODE) or not system or (system in SYSTEMS and SYSTEMS[system].nests):
        return []
    return suggested_for(type, wording, unit)


def suggested_for(type: str, wording: str, unit: str = "") -> list[str]:
    """The features that a record of this type, so worded, may show."""
    if type == DRUG:
        return suggestions.classes_worded(wording, route_of({"text": wording}))
    if type == "Immunization":
        return suggestions.vaccine_worded(wording)
    if type == "Observation":
        return suggestions.measurement_worded(wording, unit) or (
            [] if unit else suggestions.question_worded(wording)
        )
    found = suggestions.findings_worded(wording)
    return [name for name in found if type == "Condition" or name in FROM_PROCEDURES]


def can_show(type: str, name: str) -> bool:
    """Whether a code on this type of resource can count for a feature, or for a heading."""
    kind = CATALOGUE[name].kind if name in CATALOGUE else None
    if type in (DRUG, "Immunization"):
        return kind == "vaccine" or (type == DRUG and kind in ("medicine", "history"))
    if type == "Observation":
        return kind not in ("medicine", "vaccine")
    return bool(findings([name]))
