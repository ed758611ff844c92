"""Mexico's open COVID-19 case data (Secretaría de Salud, Dirección General de Epidemiología).

Each year is one national CSV, such as COVID19MEXICO2022.csv, which may stay in its zip.
"""

from pathlib import Path

import pandas as pd

from feature_catalogue import CATALOGUE
from modeling.datasets.publishers import expecting

YES_OR_NO = {
    "diabetes": "DIABETES",
    "copd": "EPOC",
    "asthma": "ASMA",
    "immunosuppression": "INMUSUPR",
    "hypertension": "HIPERTENSION",
    "cardiovascular_disease": "CARDIOVASCULAR",
    "obesity": "OBESIDAD",
    "chronic_kidney_disease": "RENAL_CRONICA",
    "smoking": "TABAQUISMO",
}
CLASSIFICATIONS = ("CLASIFICACION_FINAL", "CLASIFICACION_FINAL_COVID")  # renamed in 2024
# The other confirmed classes are by contact or by a committee, and all of the latter died.
LABORATORY_CONFIRMED = 3
DATES = ("FECHA_INGRESO", "FECHA_SINTOMAS", "FECHA_DEF")
COLUMNS = {"EDAD", "SEXO", "INTUBADO", "INDIGENA", "ENTIDAD_UM", *YES_OR_NO.values(), *DATES}
FOLLOW_UP = pd.Timedelta(days=90)


def read_cohort(path: Path) -> pd.DataFrame:
    """Laboratory-confirmed adults. `outcome` is intubation, or death within 90 days of `at`.

    `indigenous`, `state` (of the care unit) and `onset_year` are not for use as inputs.
    """
    with (
        expecting(path, "one of Mexico's COVID-19 case files"),
        # Years differ in encoding, but the columns read here are ASCII in all of them.
        pd.read_csv(
            path,
            usecols=lambda column: column in COLUMNS or column in CLASSIFICATIONS,
            dtype=dict.fromkeys(DATES, "category"),
            encoding="latin-1",
            chunksize=250_000,
        ) as chunks,
    ):
        return pd.concat(map(_patients, chunks), ignore_index=True)


def _patients(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.rename(columns={CLASSIFICATIONS[1]: CLASSIFICATIONS[0]})
    confirmed = rows[CLASSIFICATIONS[0]] == LABORATORY_CONFIRMED
    rows = rows[confirmed & rows["EDAD"].ge(18)]
    seen, onset, died = (_dates(rows[column]) for column in DATES)
    return pd.DataFrame(
        {
            "at": seen,
            "age": rows["EDAD"].where(rows["EDAD"] <= CATALOGUE["age"].high),
            "sex": rows["SEXO"].map({1: "female", 2: "male"}),
            **{name: rows[column].map({1: 1.0, 2: 0.0}) for name, column in YES_OR_NO.items()},
            "indigenous": rows["INDIGENA"].map({1: "Yes", 2: "No"}),
            "state": rows["ENTIDAD_UM"],
            "onset_year": onset.dt.year,
            "outcome": ((died - seen <= FOLLOW_UP) | (rows["INTUBADO"] == 1)).astype(int),
        }
    )


def _dates(texts: pd.Series) -> pd.Series:
    return pd.to_datetime(texts.astype(object).where(texts != "9999-99-99"), format="%Y-%m-%d")
