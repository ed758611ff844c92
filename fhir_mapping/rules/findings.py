"""History, symptoms and current states: what is true or false of a patient."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from feature_catalogue import CATALOGUE, Feature, FeatureValue, Status
from fhir_mapping.chart import UNDATED, Record
from fhir_mapping.rules.measurements import bmi
from fhir_mapping.view import View, stated

OBESE_BMI = 30
# "Room air" describes an SpO2 reading only if it was charted this shortly before.
ROOM_AIR_LASTS = timedelta(hours=4)


def history(view: View, feature: Feature) -> FeatureValue:
    """True while any record of it has not ended."""
    records = view.records(feature.name)
    if standing := [record for record in records if not _ended(record, view.at)]:
        newest = max(reversed(standing), key=lambda record: record.value is not None)
        return stated(newest, "It has no valid date." if newest.time == UNDATED else None)
    if records:
        what = records[-1].wording or records[-1].code
        return view.absent(feature, False, f"Recorded as resolved: {what}.")
    return view.absent(feature, False)


def obesity(view: View, feature: Feature) -> FeatureValue:
    coded, measured = history(view, feature), bmi(view, CATALOGUE["bmi"])
    if coded.value:
        return coded
    last = measured.stale_value or measured.value
    if last is not None and float(last) >= OBESE_BMI:
        note = f"BMI {CATALOGUE['bmi'].format(last)}."
        if measured.status is Status.RECORDED:
            return replace(measured, value=True, note=note)
        if coded.status is not Status.UNREADABLE:
            return replace(measured, stale_value=True, note=note)
    recent = measured.time and measured.time >= view.window_start(CATALOGUE["bmi"])
    return measured if recent and measured.status is Status.UNREADABLE else coded


def changeable(view: View, feature: Feature) -> FeatureValue:
    """Smoking, pregnancy or a symptom: it lasts until it ends, expires or is contradicted."""
    start = view.window_start(feature)
    records = view.records(feature.name)
    if feature.name == "smoking":
        # "Unknown if ever smoked" says nothing against an earlier answer.
        records = [record for record in records if record.value is not None] or records

    def holds(record: Record) -> bool:
        return record.onset >= start and not (record.value and _ended(record, view.at))

    # A delivery is coded together with the pregnancy that it ends.
    newest = _newest(records, holds, tie=feature.name != "pregnancy")
    if newest:
        return stated(newest)
    last = records[-1] if records else None
    if last and last.value and last.time == UNDATED and not _ended(last, view.at):
        return stated(last._replace(value=None), "It has no date, so it may be over.")
    return view.absent(feature, False)


def support(view: View, feature: Feature) -> FeatureValue:
    """Oxygen or ventilation: going on, or recorded within the window and not stopped since."""
    newest = _support_at(view, feature, view.at)
    if newest is None:
        return view.absent(feature, False)
    if newest.value and _ended(newest, view.at):
        return stated(newest, "It has stopped, but only recently.")
    assumed = newest.value and newest.time < view.window_start(feature)
    return stated(newest, "No end to it is recorded." if assumed else None)


def on_oxygen(view: View, time: datetime) -> bool | None:
    """Whether a reading at this time was taken on oxygen, where the chart says."""
    oxygen = _support_at(view, CATALOGUE["supplemental_oxygen"], time)
    if oxygen and oxygen.value is False and time - oxygen.time <= ROOM_AIR_LASTS:
        return False
    ventilator = _support_at(view, CATALOGUE["ventilated"], time)
    return any(record and record.value for record in (oxygen, ventilator)) or None


def _support_at(view: View, feature: Feature, time: datetime) -> Record | None:
    start = time - (view.at - view.window_start(feature))

    records = [record for record in view.records(feature.name) if record.time <= time]
    last_end = max((r.ended for r in records if r.ended and r.ended <= time), default=UNDATED)

    def holds(record: Record) -> bool:
        if record.value and record.ended:
            return record.ended >= start
        if record.time >= start:
            return True
        # An intubation is a moment, but the tube stays in for the stay unless an end is recorded.
        in_stay = view.stay is not None and record.time >= max(view.stay.start, last_end)
        return feature.name == "ventilated" and in_stay and not _tube_out(view, record.time, time)

    return _newest(records, holds, tie=True)


def _tube_out(view: View, intubated: datetime, time: datetime) -> bool:
    """Extubation after surgery is seldom coded, but speaking or breathing room air shows it."""
    return any(
        record.value == sign and intubated < record.time <= time
        for name, sign in (("gcs", CATALOGUE["gcs"].high), ("supplemental_oxygen", False))
        for record in view.records(name)
    )


def _newest(records: list[Record], holds: Callable[[Record], bool], tie: bool) -> Record | None:
    """The newest record that holds, unless a later one denied it. `tie` wins at equal times."""
    ranked = sorted(records, key=lambda r: (r.time, r.value is tie, r.value is not None))
    for record in reversed(ranked):
        if holds(record):
            return record
        if record.value is False:
            return None
    return None


def _ended(record: Record, at: datetime) -> bool:
    return record.ended is not None and record.ended <= at
