"""One patient's chart from a Bundle file, or from a folder of NDJSON or JSON files."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from feature_catalogue import BedsideError
from fhir_mapping import ndjson
from fhir_mapping.chart import Chart, Failure, Part
from fhir_mapping.elements import Json, objects, patient_of, plain
from fhir_mapping.mapper import ChartBuilder
from fhir_mapping.site_mapping import STANDARD, SiteMapping

LARGEST_JSON = 256 << 20


def read_files(path: Path, patient_id: str | None = None, mapping: SiteMapping = STANDARD) -> Chart:
    """The patient need not be named if the files hold only one."""
    paths = ndjson.files_in(path) if path.is_dir() else [path]
    lines = [each for each in paths if ndjson.is_ndjson(each)]
    # Beside NDJSON, a JSON file is the export's manifest.
    documents = [] if lines else [p for p in paths if p == path or p.suffix.lower() == ".json"]
    if not lines and not documents:
        raise BedsideError(f"{path} holds no .ndjson, .ndjson.gz or .json files.")
    patient_id = patient_id or _only_patient(path, _resources(lines, documents, b'"Patient"'))

    builder = ChartBuilder(patient_id, mapping)
    for resource in _resources(lines, documents, patient_id.encode(errors="replace")):
        if resource is None:
            builder.facts.skipped.append("Lines or entries that are not FHIR resources")
        elif resource.get("resourceType") == "Bundle":
            builder.facts.failures += _missing_pages(resource, path)
        else:
            builder.add(resource)
    if builder.facts.banner is None:
        raise BedsideError(f"{path} has no patient with the id {patient_id!r}.")
    return builder.build()


def _only_patient(path: Path, resources: Iterator[Json | None]) -> str:
    ids: dict[str, None] = {}
    for resource in resources:
        if resource and resource.get("resourceType") == "Patient" and (id := patient_of(resource)):
            ids[id] = None
        if len(ids) > 1:
            examples = " or ".join(plain(id) or "" for id in islice(ids, 2))
            raise BedsideError(
                f"{path} holds several patients. Name one with --patient, such as {examples}."
            )
    if not ids:
        raise BedsideError(f"{path} holds no FHIR Patient resource with an id.")
    return next(iter(ids))


def _resources(lines: list[Path], documents: list[Path], text: bytes) -> Iterator[Json | None]:
    """At least the resources that contain `text`, with None for what is not a resource."""
    for path in sorted(lines, key=lambda path: "patient" not in path.name.lower()):
        for block in ndjson.blocks(path):
            yield from map(ndjson.parse_line, block.lines_with(text))
    for path in documents:
        yield from _unpacked(_read_document(path))


def _read_document(path: Path) -> Json:
    with path.open("rb") as file:
        content = file.read(LARGEST_JSON + 1)
    if len(content) > LARGEST_JSON:
        raise BedsideError(f"{path} is over {LARGEST_JSON >> 20} MB. Use NDJSON files instead.")
    try:
        document = json.loads(content)
    except ValueError as error:
        raise BedsideError(f"{path} is not FHIR JSON: {error}.") from None
    except RecursionError:
        raise BedsideError(f"{path} is not FHIR JSON: it is nested too deeply.") from None
    if not isinstance(document, dict) or "resourceType" not in document:
        raise BedsideError(f"{path} is not FHIR: it has no resourceType.")
    return document


def _unpacked(document: Json) -> Iterator[Json | None]:
    """A resource and, if it is a Bundle, all that it holds at any depth."""
    waiting: list[object] = [document]
    while waiting:
        resource = waiting.pop()
        if not isinstance(resource, dict):
            yield None
            continue
        yield resource
        if resource.get("resourceType") == "Bundle":
            entries = [entry for entry in objects(resource.get("entry")) if "resource" in entry]
            _resolve_references(entries)
            waiting += [entry["resource"] for entry in reversed(entries)]


def _resolve_references(entries: list[Json]) -> None:
    """Rewrites references to an entry's fullUrl as Type/id. An entry with no id takes its UUID."""
    resources = [(str(e.get("fullUrl", "")), e["resource"]) for e in entries]
    resources = [(url, resource) for url, resource in resources if isinstance(resource, dict)]
    addresses = {}
    for url, resource in resources:
        if url:
            id = resource.setdefault("id", url.replace(":", "/").rpartition("/")[2])
            addresses[url] = f"{resource.get('resourceType')}/{id}"
    for _, resource in resources:
        for link in objects([resource.get("subject"), resource.get("encounter")]):
            link["reference"] = addresses.get(str(link.get("reference")), link.get("reference"))


def _missing_pages(bundle: Json, path: Path) -> list[Failure]:
    """A saved search with a `next` link is only its first page."""
    if not any(link.get("relation") == "next" for link in objects(bundle.get("link"))):
        return []
    reason = f"{path.name} holds one page of a longer answer."
    return [Failure(part, reason) for part in Part if part is not Part.PATIENT]
