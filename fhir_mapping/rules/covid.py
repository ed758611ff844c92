"""COVID-19: whether it is current, and its episodes."""

from datetime import datetime, timedelta

from feature_catalogue import Feature, FeatureValue
from fhir_mapping.chart import UNDATED, Record
from fhir_mapping.view import View, stated

# Evidence this long after an episode's first is a new infection.
EPISODE = timedelta(days=90)


def covid19(view: View, feature: Feature) -> FeatureValue:
    """A positive test or a diagnosis stands, whatever later tests or its status say."""
    records = view.records(feature.name)
    current = [record for record in records if _is_current(view, feature, record)]
    if positives := [record for record in current if record.value]:
        return stated(min(positives, key=lambda record: record.onset))
    if current and not view.failure(feature):
        return stated(current[-1])
    past = [record.onset for record in records if record.value]
    if past and max(past) == UNDATED:
        return view.absent(feature, False, "A diagnosis with no date was not counted.")
    return view.absent(feature, False, f"Last recorded on {max(past):%Y-%m-%d}." if past else None)


def onset(view: View, current: FeatureValue) -> datetime | None:
    """When the episode began that the current evidence belongs to."""
    if not current.value or current.time is None:
        return None
    start = UNDATED
    for began in sorted(record.onset for record in view.records("covid19") if record.value):
        if start + EPISODE <= began <= current.time:
            start = began
    return start


def _is_current(view: View, feature: Feature, record: Record) -> bool:
    start = view.window_start(feature)
    if view.stay is None:
        return record.onset >= start
    # For a stay, the window is counted back from arrival, or further for the stay's own diagnosis.
    its_own = record.encounter and any(v.source == record.encounter for v in view.stay.visits)
    return record.onset >= view.stay.start - (EPISODE if its_own else view.at - start)
