"""How much an export may lack before no figure from it can be relied on."""

from collections.abc import Collection, Iterable, Iterator

from feature_catalogue import CATALOGUE, BedsideError
from feature_catalogue.studies import Study
from feature_catalogue.studies.disease import is_disease
from fhir_mapping.chart import DEATH, OPTIONAL_PARTS, ORDERS, Chart, Part
from fhir_mapping.datatypes.elements import objects, plain
from fhir_mapping.mapper.completeness import Unread, types_named
from fhir_mapping.records.gathered import Gathered
from fhir_mapping.resources import OPTIONAL_TYPES
from fhir_mapping.sources.files.folders import Folder
from fhir_mapping.sources.files.inventory import Inventory

# The patient of the records that name none.
NOBODY = ""

_FEW = 3
_FINDINGS = {
    DEATH,
    ORDERS,
    *(name for name, feature in CATALOGUE.items() if feature.type == "boolean"),
}
_CODED = (Part.CONDITIONS, Part.PROCEDURES, Part.ENCOUNTERS)


def incomplete(cause: str) -> BedsideError:
    return BedsideError(f"The export is incomplete, so nothing was made from it. {cause}")


def too_many(lost: int, among: int, one_in: int) -> bool:
    return lost > max(_FEW, among // one_in)


def hollow_files(folder: Folder, met: Inventory) -> Iterator[Unread]:
    """What a failed download leaves under a type's name. A manifest's counts vouch for a file."""
    listed = [file for each in folder.manifests.values() for file in objects(each.get("output"))]
    counted = {str(file.get("type")) for file in listed if "count" in file}
    for file in folder.files:
        named, name = types_named(file.name), plain(file.name)
        if not named or "error" in file.name.lower():
            continue
        if met.types[file.name] == {"Binary"}:
            yield Unread(named, f"{name} holds a Binary in place of records. Fetch it as NDJSON.")
        elif set(named) <= set(OPTIONAL_TYPES) - met.held_types:
            continue  # as good as not exported
        elif not met.lines[file.name] and counted.isdisjoint(named):
            yield Unread(named, f"{name} is empty. Fetch it again, or delete it if that is right.")


def passed_over(types: Iterable[str], folder: Folder, met: Inventory) -> Iterator[Unread]:
    """A server may leave out, with no error, the types that its client may not read."""
    for type in types:
        if folder.manifests and type not in met.held_types and type not in str(folder.manifests):
            yield Unread((type,), f"It has no {type} records, and its manifest asks for none.")


def is_damaged(chart: Chart, parts: Collection[Part] = set(Part) - OPTIONAL_PARTS) -> bool:
    return any(failure.faulty and failure.part in parts for failure in chart.failures)


def may_enter(chart: Chart | Gathered, study: Study) -> bool:
    """Whether it has the study's disease at any time, or for a study with none, an admission."""
    if study.disease is None:
        return _admissions(chart) > 0
    return any(record.value for record in chart.series.get(study.disease.series, []))


def may_have_event(chart: Chart, study: Study) -> bool:
    records = (each for name in (DEATH, "ventilated") for each in chart.series.get(name, ()))
    admitted = "admission" in study.events and _admissions(chart) > (study.start != "diagnosis")
    return admitted or any(record.value is not False for record in records)


def _admissions(chart: Chart | Gathered) -> int:
    return sum(visit.kind == "inpatient" for visit in chart.visits)


def misfiled(orphan: Chart, study: Study) -> str | None:
    """Why records with no Patient resource may belong in another patient's row, and change it.

    Those that would enter the study by themselves, or have only a little history, are taken for a
    patient whose Patient resource is lost. Encounters with no other record are nobody's own.
    """
    own = may_enter(orphan, study) and bool(orphan.series)
    if orphan.patient_id != NOBODY and (own or is_damaged(orphan, [Part.PATIENT])):
        return None
    stays = [
        visit.source or "An encounter"
        for visit in orphan.visits
        if "admission" in study.events and visit.kind in ("inpatient", None)
    ]
    sources = stays + [
        record.source or "A record"
        for name in sorted(orphan.series)
        if name in _FINDINGS or is_disease(name)
        for record in orphan.series[name]
        if record.value is not False
        and (name == "ventilated" or not record.source.startswith("Observation/"))
    ]
    if is_damaged(orphan, _CODED):
        sources.append("A malformed record")
    if not sources:
        return None
    if orphan.patient_id == NOBODY:
        return f"{sources[0]} names no patient by id, so it could be anyone's."
    decisive = stays or may_have_event(orphan, study) or is_damaged(orphan, _CODED)
    if len(set(sources)) <= _FEW and not decisive:
        return None
    return f"{sources[0]} refers to {plain(orphan.patient_id)}, the id of no Patient in the export."
