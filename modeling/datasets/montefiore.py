"""COVID-19 inpatients of Montefiore, New York, spring 2020 (Altschul 2021, Dryad; CC0).

The file is `An._Dataset_Neurology.xlsx`. It names no units, so these are inferred from the ranges.
Its comorbidities seem to belong to other rows, and its blood pressure to be a worst or last value,
so neither is read.
"""

from pathlib import Path

import pandas as pd

from modeling.datasets.publishers import expecting, measurements, read_workbook

MEASUREMENTS = {
    "age": ("Age.1", "years"),  # the first column headed Age holds bands
    "spo2": ("OsSats", "%"),
    "temperature": ("Temp", "°C"),
    "bun": ("BUN", "mg/dL"),
    "creatinine": ("Creatinine", "mg/dL"),
    "sodium": ("Sodium", "mmol/L"),
    "glucose": ("Glucose", "mg/dL"),
    "ast": ("AST", "U/L"),
    "alt": ("ALT", "U/L"),
    "wbc": ("WBC", "10⁹/L"),
    "lymphocytes": ("Lympho", "10⁹/L"),
    "platelets": ("Plts", "10⁹/L"),
    "inr": ("INR", "ratio"),
    "crp": ("CrctProtein", "mg/dL"),
    "ferritin": ("Ferritin", "ng/mL"),
    "procalcitonin": ("Procalcitonin", "ng/mL"),
    "troponin": ("Troponin", "ng/mL"),
    "d_dimer": ("Ddimer", "µg/mL FEU"),
}
RACES = {"Black": "Black or African American", "White": "White", "Asian": "Asian"}
FIRST_HALF = 2354  # the rows of the authors' derivation cohort; the rest are their validation


def read_cohort(path: Path) -> pd.DataFrame:
    """Every patient, in the file's order. `outcome` is death in hospital."""
    with expecting(path, "the Montefiore workbook"):
        rows = read_workbook(path)
        races = rows[list(RACES)].rename(columns=RACES)
        race = races.idxmax(axis=1).where(races.any(axis=1))
        return measurements(rows.where(rows != 0), MEASUREMENTS).assign(  # zero means missing
            race=race.mask(races.sum(axis=1) > 1, "More than one"),
            ethnicity=rows["Latino"].map({1: "Hispanic or Latino", 0: "Not Hispanic or Latino"}),
            outcome=rows["Death"].astype(int),
        )
