"""The tables in mapping.md, from the catalogue and the code lists."""

from collections.abc import Iterator

from docs.write.markdown import table
from feature_catalogue import CATALOGUE, Feature
from feature_catalogue.codes import SYSTEMS, code_lists, loinc_names
from feature_catalogue.measures import MEASURES

_LABELS = {system.list: system.label for system in SYSTEMS.values()}


def tables(name: str) -> Iterator[str]:
    features = map(_row, CATALOGUE.values())
    systems = (
        [key, each.label, f"`{each.uri}`"] for key, each in SYSTEMS.items() if ":" not in key
    )
    header, rows = {
        "features": (["Name", "Label", "Values", "Other units", "Window"], features),
        "findings": (["Heading", "System", "Codes"], _finding_rows()),
        "observations": (["Heading", "LOINC", "Name"], _loinc_rows()),
        "systems": (["Short name", "System", "Address"], systems),
    }[name]
    yield table(header, rows)


def _row(feature: Feature) -> list[str]:
    values = ", ".join(feature.choices) or "true, false"
    if feature.type == "number":
        values = f"{feature.low:g} to {feature.high:g} {feature.unit or ''}".strip()
    hours = feature.window.total_seconds() / 3600 if feature.window else 0
    window = f"{hours / 24:g} days" if hours > 72 else f"{hours:g} hours" if hours else ""
    return [f"`{feature.name}`", feature.label, values, ", ".join(feature.other_units), window]


def _finding_rows() -> Iterator[list[str]]:
    lists = code_lists()
    for heading in sorted({*lists.entries["snomed"], *lists.entries["icd10"]}):
        if included := lists.includes.get(heading):
            yield [f"`{heading}`", "Every system", f"Those of `{'` and `'.join(included)}`"]
        for name, headings in lists.entries.items():
            codes = headings.get(heading, {})
            if not codes or (name == "loinc" and heading in loinc_names()):
                continue
            counted = " ".join(code for code in codes if codes[code])
            excepted = " ".join(code for code in codes if not codes[code])
            if name == "snomed" and len(codes) > 20:
                counted = f"{len(codes):,} identifiers"
            yield [
                f"`{heading}`",
                _LABELS[name],
                f"{counted}, except {excepted}" if excepted else counted,
            ]


def _loinc_rows() -> Iterator[list[str]]:
    for heading, names in loinc_names().items():
        serves = MEASURES[heading].serves if heading in MEASURES else heading
        title = f"`{heading}`" if serves == heading else f"`{heading}`, for `{serves}`"
        for place, (code, name) in enumerate(names.items()):
            yield ["" if place else title, code, name]
