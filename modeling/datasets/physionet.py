"""Labs and vitals of the PhysioNet/CinC Challenge 2012 (Silva et al.; ODC-By)."""

import io
import tarfile
from pathlib import Path

import pandas as pd

from feature_catalogue import BedsideError

# All are in the catalogue's units. Cuff and arterial-line pressures are pooled.
PARAMETERS = {
    "ALT": "alt",
    "AST": "ast",
    "BUN": "bun",
    "Creatinine": "creatinine",
    "Glucose": "glucose",
    "HCT": "hematocrit",
    "Lactate": "lactate",
    "Na": "sodium",
    "Platelets": "platelets",
    "WBC": "wbc",
    "DiasABP": "diastolic_bp",
    "NIDiasABP": "diastolic_bp",
    "SysABP": "systolic_bp",
    "NISysABP": "systolic_bp",
    "GCS": "gcs",
    "HR": "heart_rate",
    "RespRate": "respiratory_rate",
    "Temp": "temperature",
}
# The files give only the time since admission.
ADMITTED = pd.Timestamp("2000-01-01", tz="UTC")


def read_series(archive: Path) -> pd.DataFrame:
    """The publisher's set-a or set-b archive, as patient, time, feature and value."""
    try:
        with tarfile.open(archive) as tar:
            stays = [stay.read() for member in tar if (stay := tar.extractfile(member))]
    except tarfile.TarError as error:
        raise BedsideError(f"{archive} is not a tar archive of PhysioNet stays.") from error
    text = b"".join(stay.partition(b"\n")[2] for stay in stays)
    rows = pd.read_csv(
        io.BytesIO(text), names=["time", "parameter", "value"], dtype={"time": "category"}
    )
    rows["patient"] = rows["value"].where(rows["parameter"] == "RecordID").ffill().astype(int)
    rows["feature"] = rows["parameter"].map(PARAMETERS)
    clock = rows["time"].cat
    rows["time"] = ADMITTED + pd.to_timedelta(clock.categories + ":00")[clock.codes]
    return rows.dropna()[["patient", "time", "feature", "value"]]
