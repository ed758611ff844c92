"""A user's table of series: patient, time, feature, value and, if it has one, unit."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from feature_catalogue import CATALOGUE, BadValueError, find_feature, uncatalogued
from modeling.labs.estimator import Answer, Estimator, estimate
from modeling.labs.frames import moments_of, possible, series_of
from modeling.labs.series import MEASUREMENTS
from modeling.tables import Table
from modeling.tables.wrong_units import likelier_units

WHY_BLANK = {
    Answer.NO_MODEL: "the model does not estimate that feature",
    Answer.NOTHING_BEFORE: "the lab was not measured in the 14 days before",
    Answer.TOO_FAR: "the last measurement is further back than any gap that was tested",
}


def read_rows(table: Table) -> pd.DataFrame:
    """Values are in catalogue units, and null where the row asks for an estimate."""
    rows = pd.DataFrame(
        {
            "patient": table.labels("patient"),
            "time": table.times("time"),
            "feature": _features(table),
            "value": table.values(uncatalogued("value", "number")),
        }
    )
    for name in ("patient", "time", "feature"):
        table.refuse(name, rows[name].isna(), f"the {name} is blank.")
    if "estimated" in table:  # an earlier estimate is asked for again, never taken as measured
        rows["value"] = rows["value"].mask(table.values(uncatalogued("estimated", "boolean")) == 1)
    rows["factor"], rows["offset"] = _conversions(table, rows)
    rows["value"] = rows["value"] * rows["factor"] + rows["offset"]
    return rows


def impossible_note(rows: pd.DataFrame) -> list[str]:
    wrong = rows.index[rows["value"].notna() & ~possible(rows)]
    return [
        f"Impossible values, not used: {len(wrong):,} (first in row {row})." for row in wrong[:1]
    ]


def fill(table: Table, estimators: Sequence[Estimator]) -> tuple[pd.DataFrame, list[str]]:
    """The table with its blanks estimated and all else unchanged, and notes for the user."""
    rows = read_rows(table)
    asked = rows.assign(moment=moments_of(rows))[rows["value"].isna()].sort_values("moment")
    by_lab = dict(list(asked.groupby("feature")))
    times = {lab: own["moment"].to_numpy() for lab, own in by_lab.items()}
    found = pd.DataFrame(np.nan, asked.index, ["low", "value", "high", "answer"])
    for lab, estimates in estimate(estimators, series_of(rows), times).items():
        found.loc[by_lab[lab].index] = np.column_stack(estimates)

    in_own_unit = found.iloc[:, :3].sub(asked["offset"], axis=0).div(asked["factor"], axis=0)
    text = in_own_unit.dropna().map(lambda number: f"{float(f'{number:.4g}'):g}").astype("str")
    filled = table.cells.copy()
    written = {name: table.header(name).written for name in table.names}
    value = table.header("value").written
    if "estimated" in table:
        filled.loc[asked.index, value] = ""
    filled.loc[text.index, value] = text["value"]
    if "unit" in table:
        unsaid = text.index[table.labels("unit")[text.index].isna()]
        units = rows["feature"][unsaid].map(lambda name: CATALOGUE[name].unit)
        filled.loc[unsaid, table.header("unit").written] = units
    filled["estimated"] = filled.index.isin(text.index)
    for name in ("low", "high"):
        if name in written and "estimated" not in table:
            table.refuse(name, np.ones(len(table), bool), "fill writes this column. Rename yours.")
        filled[name] = text[name]

    blanks = Counter(found["answer"])
    notes = [f"Estimated {len(text):,} of {len(asked):,} blank values."]
    notes += [
        f"Left blank: {blanks[key]:,}, as {why}." for key, why in WHY_BLANK.items() if blanks[key]
    ]
    return filled, notes + impossible_note(rows)


def _features(table: Table) -> pd.Series:
    written = table.labels("feature")
    names = {}
    for text in written.dropna().unique():
        feature = find_feature(text)
        if feature is None or feature.name not in MEASUREMENTS:
            why = f"{text[:40]!r} is not a known lab or vital. Use: {', '.join(MEASUREMENTS)}."
            table.refuse("feature", written == text, why)
        else:
            names[text] = feature.name
    return written.map(names)


def _conversions(table: Table, rows: pd.DataFrame) -> np.ndarray:
    """Each row's factor and offset. Values with no unit must look like the catalogue's."""
    units = table.labels("unit").fillna("") if "unit" in table else pd.Series("", rows.index)
    steps = np.tile([1.0, 0], (len(rows), 1))
    for (name, unit), own in rows.groupby(["feature", units]).indices.items():
        feature, marked = CATALOGUE[name], np.isin(np.arange(len(rows)), own)
        if unit:
            try:
                steps[own] = feature.conversion(unit)
            except BadValueError as error:
                table.refuse("unit", marked, str(error))
        elif (
            not table.synthetic
            and likelier_units(feature, rows["value"].to_numpy()[own]) is not None
        ):
            why = f"{name} does not look like {feature.unit}. Convert it, or add a unit column."
            table.refuse("value", marked, why)
    return steps.T
