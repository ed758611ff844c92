"""What a patient was breathing at a time: room air, oxygen and how much, or a ventilator."""

from bisect import bisect_right
from dataclasses import replace
from datetime import datetime, timedelta
from operator import attrgetter

from feature_catalogue import CATALOGUE, Feature, FeatureValue
from feature_catalogue.oxygen import ROOM_AIR
from fhir_mapping.chart import ONGOING, UNDATED, Record, between
from fhir_mapping.rules.findings import newest_holding
from fhir_mapping.rules.measurements import measured
from fhir_mapping.rules.view import View, stated, unless_in_doubt

# Records this close together describe one set-up: an SpO2 and "room air", or a flow and an FiO2.
SET_UP_LASTS = timedelta(hours=4)
# Records this close together are one entry in the chart, whatever their order.
CHARTED_TOGETHER = timedelta(minutes=5)
# Above this many L/min is high flow, whose FiO2 is set apart from the flow.
HIGHEST_MASK_FLOW = 15

_OXYGEN, _VENTILATED = CATALOGUE["supplemental_oxygen"], CATALOGUE["ventilated"]
_FLOW, _FIO2 = CATALOGUE["oxygen_flow"], CATALOGUE["fio2"]
_TIME = attrgetter("time")


def support(view: View, feature: Feature) -> FeatureValue:
    """Oxygen or ventilation: going on, or recorded within the window and not stopped since."""
    newest = _support_at(view, feature, view.at)
    if newest is None:
        return view.absent(feature, False)
    if _has_stopped(newest, view.at):
        return replace(stated(newest, "It has stopped, but only recently."), stopped=True)
    open_ended = newest.ended in (None, ONGOING)
    assumed = newest.value and open_ended and newest.when.end < view.window_start(feature)
    return stated(newest, "No end to it is recorded." if assumed else None)


def amount(view: View, feature: Feature, time: datetime | None = None) -> FeatureValue:
    """The flow or the FiO2. One from before oxygen was last started or stopped does not count."""
    time, air = time or view.at, ROOM_AIR[feature.name]
    state = _support_at(view, _OXYGEN, time)
    if state is None or _has_stopped(state, time):
        return view.absent(feature)
    if state.value is False:
        return stated(state._replace(value=air, note="On room air."))
    start = time - (view.at - view.window_start(feature))
    amounts = {
        name: [r for r in view.records(name) if r.time <= time and _last_seen(r, time) >= start]
        for name in ROOM_AIR
    }
    if not amounts[feature.name]:
        return view.absent(feature)
    own = amounts[feature.name][-1]
    last = max(records[-1].time for records in amounts.values() if records)
    aired_since = any(
        own.time < record.time <= time and _is_room_air(view, record)
        for record in view.records(_OXYGEN.name)
    )
    if aired_since or _last_seen(own, time) < last - SET_UP_LASTS:
        return view.absent(feature)
    if own.value is not None and float(own.value) <= air:
        return view.absent(feature)
    return measured(own if own.ended else unless_in_doubt(own, start, time))


def amounts_under(view: View, time: datetime) -> dict[str, FeatureValue]:
    """The flow and the FiO2 at a reading. An FiO2 from before the flow changed does not count."""
    flow, fio2 = (_amount_under(view, each, time) for each in (_FLOW, _FIO2))
    if flow.span and flow.time and fio2.time and flow.time > fio2.time + CHARTED_TOGETHER:
        before = amount(view, _FLOW, fio2.time + CHARTED_TOGETHER).span
        if before and before != flow.span and min(*before, *flow.span) <= HIGHEST_MASK_FLOW:
            fio2 = view.absent(_FIO2)
    return {_FLOW.name: flow, _FIO2.name: fio2}


def _amount_under(view: View, feature: Feature, time: datetime) -> FeatureValue:
    """It may be charted a few minutes after the reading."""
    breathed = breathed_at(view, time)
    found = amount(view, feature, max(time, breathed.time) if breathed else time)
    if breathed is None and found.value == ROOM_AIR[feature.name]:
        return view.absent(feature)  # room air of many hours before says nothing of it
    if found.span or not (breathed and breathed.value):
        return found
    later = between(view.records(feature.name), time, time + CHARTED_TOGETHER)
    if later and float(later[0].value or 0) > ROOM_AIR[feature.name]:
        return amount(view, feature, later[0].time)
    return found


def under_saturation(view: View, spo2: FeatureValue) -> FeatureValue:
    """Whether an SpO2 was taken on oxygen. A chart that is silent does not mean room air."""
    record = spo2.time and breathed_at(view, spo2.time)
    return stated(record) if record else view.absent(CATALOGUE["spo2_on_oxygen"])


def breathed_at(view: View, time: datetime) -> Record | None:
    """The record that shows oxygen, or room air, at the time of a reading."""
    oxygen = _support_at(view, _OXYGEN, time)
    if oxygen is None or (oxygen.value is False and oxygen.time < time - CHARTED_TOGETHER):
        next_to_it = between(view.records(_OXYGEN.name), time, time + CHARTED_TOGETHER)
        if charted := [r for r in next_to_it if r.value and r.source.startswith("Observation/")]:
            return charted[0]
    if oxygen and oxygen.value is False and _describes(oxygen, time):
        return oxygen
    if oxygen and oxygen.value and not _has_stopped(oxygen, time):
        return oxygen
    ventilator = _support_at(view, _VENTILATED, time)
    return ventilator if ventilator and ventilator.value else None


def _is_room_air(view: View, record: Record) -> bool:
    """A flow of 0 beside an FiO2 of 60% is not room air, and nor is 21% beside 6 L/min."""
    if record.value is not False:
        return False
    start = max(record.time, UNDATED + CHARTED_TOGETHER) - CHARTED_TOGETHER
    beside = {name: between(view.records(name), start, record.time) for name in ROOM_AIR}
    own = [name for name in ROOM_AIR if any(r.source == record.source for r in beside[name])]
    others = [(beside[name][-1], name) for name in ROOM_AIR if name not in own and beside[name]]
    return not (own and any(float(r.value or 0) > ROOM_AIR[name] for r, name in others))


def _describes(room_air: Record, time: datetime) -> bool:
    return time - min(room_air.ended or room_air.time, time) <= SET_UP_LASTS


def _last_seen(record: Record, time: datetime) -> datetime:
    """The latest time, up to this one, at which a record can have held."""
    return min(record.ended or record.until or record.time, time)


def _has_stopped(record: Record, time: datetime) -> bool:
    """The end of an Observation's period ends what was charted, and says nothing of the oxygen."""
    charted = record.source.startswith("Observation/")
    return bool(record.value) and not charted and record.has_ended(time)


def _support_at(view: View, feature: Feature, time: datetime) -> Record | None:
    start = time - (view.at - view.window_start(feature))

    records = view.records(feature.name)
    records = records[: bisect_right(records, time, key=_TIME)]

    def holds(record: Record) -> bool:
        if record.value and record.ended:
            return record.ended >= start or not record.has_ended(start)
        if _last_seen(record, time) >= start:
            return True
        if feature is not _VENTILATED or view.stay is None:
            return False
        # An intubation is a moment, but the tube stays in for the stay unless an end is recorded.
        ends = (each.ended for each in records if each.ended and each.ended <= time)
        in_stay = record.when.end >= max([view.stay.start, *ends])
        return in_stay and not _tube_out(view, record.time, time)

    while feature is _OXYGEN and records and records[-1].value is False:
        if _is_room_air(view, records[-1]):
            break
        records.pop()
    newest = newest_holding(records, holds, tie=True)
    if newest is None or not newest.value:
        return newest
    # However vague its start, what lasted into the window counts.
    return unless_in_doubt(newest, UNDATED if newest.ended else start, start)


def _tube_out(view: View, intubated: datetime, time: datetime) -> bool:
    """Extubation after surgery is seldom coded, but speaking or breathing room air shows it."""
    scales, oxygen = (
        [record for record in view.records(name) if intubated < record.time <= time]
        for name in ("gcs", _OXYGEN.name)
    )
    spoke = any(record.value == CATALOGUE["gcs"].high for record in scales)
    return spoke or any(_is_room_air(view, record) for record in oxygen)
