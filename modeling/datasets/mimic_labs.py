"""Inpatients' labs from MIMIC-IV's labevents (Johnson et al.; the demo is under the ODbL)."""

from pathlib import Path

import pandas as pd

# All are in the catalogue's units.
ITEMS = {
    50813: "lactate",
    50861: "alt",
    50878: "ast",
    50889: "crp",
    50911: "ck_mb",
    50912: "creatinine",
    50924: "ferritin",
    50931: "glucose",
    50954: "ldh",
    50983: "sodium",
    51003: "troponin",
    51006: "bun",
    51133: "lymphocytes",
    51221: "hematocrit",
    51222: "hemoglobin",
    51237: "inr",
    51265: "platelets",
    51301: "wbc",
}
COLUMNS = {"subject_id": "patient", "charttime": "time", "itemid": "feature", "valuenum": "value"}


def read_series(labevents: Path) -> pd.DataFrame:
    """The results that belong to a hospital stay, as patient, time, feature and value."""
    rows = pd.read_csv(labevents, usecols=[*COLUMNS, "hadm_id"]).rename(columns=COLUMNS)
    rows["feature"] = rows["feature"].map(ITEMS)
    rows["time"] = pd.to_datetime(rows["time"], utc=True)
    return rows.dropna()[list(COLUMNS.values())]
