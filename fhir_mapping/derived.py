"""Measurements that are worked out from others."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from feature_catalogue import CATALOGUE, BadValueError
from fhir_mapping.chart import Record

Series = Mapping[str, list[Record]]

_COMA_PARTS = ("gcs_eye", "gcs_verbal", "gcs_motor")
_CHILD_HEIGHT_LASTS = timedelta(days=90)


def with_derived(series: Series) -> Series:
    """Adds totals and counts at the times when only their ingredients were recorded."""
    used_up = (*_COMA_PARTS, "lymphocyte_share")
    derived = {name: records for name, records in series.items() if name not in used_up}
    for name, records in (("gcs", _coma_totals(series)), ("lymphocytes", _counts(series))):
        recorded = _by_time(series, name)
        derived[name] = [*series.get(name, ()), *(r for r in records if r.time not in recorded)]
    return derived


def bmi_from_weight(series: Series, adult_from: datetime | None) -> Record | None:
    """From the latest weight, and the latest height that can still hold."""
    weights, heights = series.get("weight"), series.get("height")
    if not weights or not heights:
        return None
    weight, height = weights[-1], heights[-1]
    grown = adult_from is not None and height.time >= adult_from
    if not grown and abs(weight.time - height.time) > _CHILD_HEIGHT_LASTS:
        return None
    if weight.value is None or height.value is None:
        return weight._replace(
            value=None, note=weight.note if weight.value is None else height.note
        )
    kilograms, centimeters = float(weight.value), float(height.value)
    note = f"From {kilograms:.4g} kg and {centimeters:.4g} cm."
    return _worked_out(weight, "bmi", round(kilograms / (centimeters / 100) ** 2, 2), note)


def _coma_totals(series: Series) -> Iterator[Record]:
    parts = [_by_time(series, name) for name in _COMA_PARTS]
    for time in set(parts[0]).intersection(*parts[1:]):
        eye, verbal, motor = (float(part[time].value or 0) for part in parts)
        note = f"From eye {eye:g}, verbal {verbal:g} and motor {motor:g}."
        yield _worked_out(parts[0][time], "gcs", eye + verbal + motor, note)


def _counts(series: Series) -> Iterator[Record]:
    shares = _by_time(series, "lymphocyte_share")
    whites = _by_time(series, "wbc") if shares else {}
    for time in shares.keys() & whites.keys():
        share, white = float(shares[time].value or 0), float(whites[time].value or 0)
        note = f"From {share:g}% of {CATALOGUE['wbc'].format(white)} white cells in the same draw."
        yield _worked_out(shares[time], "lymphocytes", share * white / 100, note)


def _by_time(series: Series, name: str) -> dict[datetime, Record]:
    """The readable records. Of several at one time, the same one whatever their order."""
    records = sorted(series.get(name, ()), key=lambda record: record.source)
    return {record.time: record for record in records if record.value is not None}


def _worked_out(record: Record, name: str, number: float, note: str) -> Record:
    try:
        return record._replace(value=CATALOGUE[name].measure(number), note=note)
    except BadValueError as error:
        return record._replace(value=None, note=f"{note} {error}")
