"""Synthetic two-day stays: labs that wander about each patient's own level, and hourly vitals."""

import numpy as np
import pandas as pd

# A usual level, the spread between patients and within one (on a log scale), and draws in a stay.
FEATURES = {
    "bun": (22, 0.5, 0.15, 5),
    "creatinine": (1.1, 0.4, 0.1, 5),
    "glucose": (130, 0.1, 0.25, 5),
    "hematocrit": (31, 0.1, 0.06, 5),
    "lactate": (1.8, 0.3, 0.3, 4),
    "wbc": (11, 0.3, 0.2, 4),
    "heart_rate": (85, 0.1, 0.1, 48),
    "systolic_bp": (120, 0.1, 0.1, 48),
    "temperature": (37, 0.01, 0.01, 12),
}


def lab_stays(stays: int, blank_share: float = 0, seed: int = 0) -> pd.DataFrame:
    """Patient, time, feature and value. A share of the later lab values is blank."""
    random, parts = np.random.default_rng(seed), []
    for name, (level, between, within, draws) in FEATURES.items():
        hours = (np.arange(draws) + random.random((stays, draws))) * 48 / draws
        logs = random.normal(0, between, (stays, 1)) + random.normal(0, within, (stays, draws))
        values = (level * np.exp(logs)).round(2)
        if draws < 12:
            values[:, 1:][random.random((stays, draws - 1)) < blank_share] = np.nan
        times = pd.Timestamp("2026-03-01") + pd.to_timedelta((hours * 60).ravel().round(), "min")
        patients = np.repeat([f"{number:06}" for number in range(stays)], draws)
        columns = {"patient": patients, "time": times, "feature": name, "value": values.ravel()}
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_values(["patient", "time"], ignore_index=True)
