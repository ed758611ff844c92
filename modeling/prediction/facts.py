"""One patient or a table's rows as named numbers, which rules and points scores read alike."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from feature_catalogue import CATALOGUE, Feature, Snapshot, Status
from feature_catalogue.oxygen import OXYGEN, ROOM_AIR, estimate_fio2
from modeling.prediction.encoding import as_number

# Each fact is a number or an array of them, as in a matrix. NaN, or one left out, is unknown.
# A reading known only as a limit has the facts "lowest:NAME" and "highest:NAME" in its place.
Facts = Mapping[str, float | np.ndarray]
SITUATION_FACTS = ("deceased", "admitted", "hours_since_arrival", "hours_since_discharge")
ONSET_FACT = "hours_from_arrival_to_"  # and a disease's name
ABOUT_OXYGEN = (*OXYGEN, "spo2_on_oxygen", "ventilated")
# What an SpO2 that needed oxygen counts as, at best. It is a usual threshold for prescribing
# oxygen, and below any value that the shipped model finds reassuring.
SPO2_ON_OXYGEN = 88.0
FIO2 = CATALOGUE["fio2"]


class Counted(NamedTuple):
    """Rows as a model takes them."""

    matrix: np.ndarray  # an input that is known only within bounds is at the limit that was given
    far: np.ndarray | None  # the other bound of each such input, and NaN elsewhere
    notes: np.ndarray | str = ""  # for each row of a table, how its FiO2 was estimated


def fact(facts: Facts, name: str) -> np.ndarray:
    """One patient's is a NumPy scalar, which compares ten times as fast as an array does."""
    return np.asarray(facts.get(name, np.nan))[()]


def facts_of(snapshot: Snapshot, names: Iterable[str] = CATALOGUE) -> Facts:
    situation, facts = snapshot.situation, {}
    for name in names:
        if (found := snapshot[name]).bounds:
            facts[f"lowest:{name}"], facts[f"highest:{name}"] = found.bounds
        elif found.value is not None:
            facts[name] = as_number(CATALOGUE[name], found.value)
    if snapshot["supplemental_oxygen"].status is Status.NOT_RECORDED:
        facts.pop("supplemental_oxygen", None)  # a chart that is silent does not mean room air
    if snapshot["spo2"].status is Status.STALE and snapshot["spo2_on_oxygen"].time:
        facts.pop("spo2_on_oxygen", None)  # what an old SpO2 was taken on is as old
    facts |= {
        "deceased": float(situation.deceased),
        "admitted": np.nan if situation.admitted is None else float(situation.admitted),
        "hours_since_arrival": _hours(situation.arrived, snapshot.at),
        "hours_since_discharge": _hours(situation.discharged, snapshot.at),
    }
    for name, onset in situation.onsets.items():
        facts[ONSET_FACT + name] = _hours(situation.arrived, onset)
    return with_oxygen(facts)


def with_oxygen(facts: Facts) -> Facts:
    """Any sign of oxygen means that it is given, and that the SpO2 may have been taken on it."""
    stated, taken = fact(facts, "supplemental_oxygen"), fact(facts, "spo2_on_oxygen")
    given, air = (stated == 1) | (fact(facts, "ventilated") == 1), stated == 0
    for name, most in ROOM_AIR.items():
        given, air = given | (fact(facts, name) > most), air | (fact(facts, name) <= most)
    oxygen = np.where(given | (~air & (taken == 1)), 1.0, np.where(air, 0.0, np.nan))
    taken = np.where(np.isnan(taken), oxygen, taken)
    return {**facts, "supplemental_oxygen": oxygen, "spo2_on_oxygen": taken}


def at_one_time(facts: Facts) -> Facts:
    """A row is one moment, so an SpO2 on room air means room air unless the row says otherwise."""
    given = fact(facts, "supplemental_oxygen")
    on_air = np.isnan(given) & (fact(facts, "spo2_on_oxygen") == 0)
    return with_oxygen({**facts, "supplemental_oxygen": np.where(on_air, 0.0, given)})


def count_patient(snapshot: Snapshot, features: Sequence[Feature], ceiling: float) -> Counted:
    """One row. A lab that is known as a limit has that limit as its value."""
    row, far = np.full((2, 1, len(features)), np.nan)
    for place, feature in enumerate(features):
        found = snapshot[feature.name]
        row[0, place] = as_number(feature, found.value)
        if found.value is None and found.bounds:
            ends = found.bounds[::-1] if found.bounds[0] <= feature.low else found.bounds
            row[0, place], far[0, place] = ends
    on_oxygen = fact(facts_of(snapshot, ABOUT_OXYGEN), "spo2_on_oxygen") == 1
    row, far = (capped(each, features, on_oxygen, ceiling) for each in (row, far))
    return Counted(row, None if np.isnan(far).all() else far)


def count_rows(
    matrix: np.ndarray, features: Sequence[Feature], facts: Facts, ceiling: float = SPO2_ON_OXYGEN
) -> Counted:
    """A table's rows, each of one moment. `facts` are from `at_one_time`."""
    taken = np.broadcast_to(facts["spo2_on_oxygen"], len(matrix))
    if FIO2 not in features:
        return Counted(capped(matrix, features, taken == 1, ceiling), None)
    place, flow = features.index(FIO2), np.broadcast_to(fact(facts, "oxygen_flow"), len(matrix))
    counted, far, notes = (
        matrix.copy(),
        np.full(matrix.shape, np.nan),
        np.full(len(matrix), "", "O"),
    )
    fio2 = matrix[:, place]
    at_air = fio2 <= ROOM_AIR["fio2"]
    wanted = np.flatnonzero(np.isnan(fio2) | np.where(at_air, flow > 0, taken == 0))
    cases = np.nan_to_num([flow[wanted], taken[wanted]], nan=-1)
    cases, case = np.unique(cases, axis=1, return_inverse=True)
    found = [
        estimate_fio2((flow, flow) if flow > 0 else None, None if on < 0 else bool(on))
        or (np.nan, np.nan, "")
        for flow, on in cases.T.tolist()
    ]
    low, high, note = np.array(found, object).reshape(-1, 3)[case].T
    counted[wanted, place], far[wanted, place] = low, np.where(low == high, np.nan, high)
    notes[wanted] = np.where(taken[wanted] == 0, "", note)
    return Counted(counted, None if np.isnan(far).all() else far, notes)


def caps_spo2(features: Sequence[Feature]) -> bool:
    """A model that takes FiO2 sees the oxygen for itself."""
    return CATALOGUE["spo2"] in features and FIO2 not in features


def capped(
    matrix: np.ndarray,
    features: Sequence[Feature],
    on_oxygen: np.ndarray,
    ceiling: float = SPO2_ON_OXYGEN,
) -> np.ndarray:
    """An SpO2 that was taken on oxygen cannot read as a good one."""
    if not caps_spo2(features):
        return matrix
    counted, place = matrix.copy(), features.index(CATALOGUE["spo2"])
    counted[:, place] = np.minimum(matrix[:, place], np.where(on_oxygen, ceiling, np.inf))
    return counted


def _hours(start: datetime | None, end: datetime | None) -> float:
    return (end - start).total_seconds() / 3600 if start and end else np.nan
