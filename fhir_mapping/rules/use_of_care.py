"""Earlier admissions and emergency visits, and whether the patient is admitted now."""

from feature_catalogue import Feature, FeatureValue, Status
from fhir_mapping.chart import UNDATED, Part, Record, Visit, VisitKind
from fhir_mapping.stays import may_be_open
from fhir_mapping.view import View, stated

_COUNTED: dict[str, VisitKind] = {
    "prior_admissions": "inpatient",
    "prior_emergency_visits": "emergency",
}


def count(view: View, feature: Feature) -> FeatureValue:
    """Stays in the window, other than the current one. A count that may be short is no count."""
    kind, start = _COUNTED[feature.name], view.window_start(feature)
    if view.failure(feature):
        return view.absent(feature)
    for visit in view.chart.visits:
        if doubt := _doubt(visit, kind, visit.start >= start):
            return FeatureValue(None, Status.UNREADABLE, visit.source or None, note=doubt)
    firsts = (stay.first(kind) for stay in view.earlier_stays)
    visits = [visit for visit in firsts if visit and visit.start >= start]
    if not visits:
        return view.absent(feature, 0)
    if len(visits) > feature.high:
        return FeatureValue(None, Status.UNREADABLE, note=f"{len(visits)} is not possible.")
    last = visits[-1]
    return stated(Record(last.start, len(visits), last.source, "The latest of them"))


def admitted(view: View) -> bool | None:
    if view.stay and view.stay.first("inpatient"):
        return True
    unread = any(failure.part is Part.ENCOUNTERS for failure in view.chart.failures)
    unclear = any(
        (visit.kind is None and may_be_open(visit, view.at))
        or (visit.kind == "inpatient" and visit.start == UNDATED and visit.end is None)
        for visit in view.chart.visits
    )
    return None if unread or unclear else False


def _doubt(visit: Visit, kind: VisitKind, in_window: bool) -> str | None:
    undated = visit.start == UNDATED
    if visit.kind is None and (in_window or undated):
        return f"An encounter's class ({visit.code or 'none'}) is not mapped."
    return f"An {kind} encounter has no date." if visit.kind == kind and undated else None
