"""Vitals and labs."""

from dataclasses import replace
from datetime import datetime
from operator import attrgetter

from feature_catalogue import Feature, FeatureValue, Status
from feature_catalogue.normal import abnormality
from fhir_mapping.chart import Record, between
from fhir_mapping.mapper.derived import bmi_from_weight
from fhir_mapping.resources.results.corrections import precedence, reported
from fhir_mapping.resources.results.quantity import OFF_THE_SCALE
from fhir_mapping.rules.person import adult_from
from fhir_mapping.rules.view import NOT_DATED_TO_A_DAY, View, stated

_UNTIL = attrgetter("until")


def latest(view: View, feature: Feature) -> FeatureValue:
    """The newest value. If it cannot be read, an older one does not stand in for it."""
    records = reported(view.records(feature.name), view.at)
    if not records:
        return view.absent(feature)
    newest = _at_time(feature, records, records[-1].time)
    dated = filter(_UNTIL, records)
    if rivals := [r for r in dated if r.when.end > newest.time and r.value != newest.value]:
        # Where either of two vital signs may be the latest, the better must not hide the worse.
        current = [r for r in rivals if r.time >= view.window_start(feature) and not r.when.vague]
        chosen = max([newest, *current], key=lambda r: abnormality(feature.name, r.value))
        doubt = f"Another result, dated only {rivals[0].when}, may be newer."
        if chosen is not newest:
            doubt = "A more normal result of that day may be newer."
        newest = chosen._replace(note=" ".join(filter(None, [chosen.note, doubt])))
    return _judged(view, feature, newest)


def bmi(view: View, feature: Feature) -> FeatureValue:
    """A recorded BMI, or else one from weight and height."""
    recorded = latest(view, feature)
    derived = bmi_from_weight(view.chart.series, adult_from(view.chart))
    if derived is None or (recorded.time and recorded.time >= derived.time):
        return recorded
    current = recorded.time and recorded.time >= view.window_start(feature)
    if current and not _rules_out(derived, recorded):
        return recorded
    return _judged(view, feature, derived)


def _rules_out(newer: Record, older: FeatureValue) -> bool:
    if newer.bounds and isinstance(older.value, int | float):
        return not newer.bounds[0] <= older.value <= newer.bounds[1]
    return newer.note in OFF_THE_SCALE


def first_since(view: View, feature: Feature, arrived: datetime, now: datetime) -> FeatureValue:
    """The first value of a stay. One from before arrival is stale, however recent."""
    records = reported(view.records(feature.name), now)
    for record in records:
        if (record.until or record.time) >= arrived and not record.when.vague:
            return _current(view, feature, _at_time(feature, records, record.time), "An earlier")
    if records:
        last = _at_time(feature, records, records[-1].time)
        return _undated(last) if last.when.end >= arrived else _stale(view, feature, last)
    return view.absent(feature, note="None in the first 24 hours after arrival.")


def measured(record: Record, note: str | None = None) -> FeatureValue:
    """A current result, with what is known of it if it is only a limit."""
    found = stated(record, note)
    return replace(found, bounds=record.bounds) if record.bounds else found


def _at_time(feature: Feature, records: list[Record], time: datetime) -> Record:
    """Of records made at one time, a readable one; of those the last word, then the worst."""
    together = between(records, time, time)
    if len(together) == 1:
        return together[0]
    together.sort(key=lambda record: -abnormality(feature.name, record.value))
    return max(together, key=lambda r: (r.value is not None, bool(r.bounds), precedence(r)))


def _judged(view: View, feature: Feature, record: Record) -> FeatureValue:
    start, when = view.window_start(feature), record.when
    if when.vague and (when.start < start <= when.end or when.end > view.at):
        return _undated(record)
    if record.time >= start:
        return _current(view, feature, record, "A newer")
    return _stale(view, feature, record)


def _undated(record: Record) -> FeatureValue:
    return stated(record._replace(value=None, bounds=None, note=NOT_DATED_TO_A_DAY))


def _current(view: View, feature: Feature, record: Record, other: str) -> FeatureValue:
    caution = f"{other} value may be in what could not be read."
    return measured(record, caution if view.failure(feature) else None)


def _stale(view: View, feature: Feature, record: Record) -> FeatureValue:
    failure = view.failure(feature)
    if record.value is None:
        return view.absent(feature) if failure else stated(record)
    old = replace(stated(record), value=None, status=Status.STALE, stale_value=record.value)
    return replace(old, status=Status.UNREADABLE, note=failure) if failure else old
