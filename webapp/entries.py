"""Values that a program gives by name, as in a request to the API or `bedside assess --set`."""

from collections.abc import Mapping, Sequence

from feature_catalogue import BedsideError, Entries, Feature, Value, find_feature

UNKNOWN_WORDS = ("", "unknown", "null")


def parse_entries(values: Mapping[str, object], inputs: Sequence[Feature]) -> Entries:
    """Any feature may be named: some that are not inputs decide whether a model applies."""
    own = {feature.name: feature for feature in inputs}
    entries: dict[str, Value | None] = {}
    for name, given in values.items():
        if not (feature := own.get(name) or find_feature(name)):
            raise BedsideError(
                f"There is no feature {name[:40]!r}. This model's inputs are {', '.join(own)}."
            )
        if feature.name in entries:
            raise BedsideError(f"{feature.label} is given twice.")
        entries[feature.name] = _value(feature, given)
    return entries


def _value(feature: Feature, given: object) -> Value | None:
    unknown = given is None or str(given).strip().casefold() in UNKNOWN_WORDS
    return None if unknown and given not in list(feature.choices) else feature.parse(given)
