"""From a frame of patient, time, feature and value to the line of time that models read."""

import numpy as np
import pandas as pd

from feature_catalogue import CATALOGUE
from modeling.labs.series import Flags, Ints, Series, Track, moments


def moments_of(rows: pd.DataFrame) -> Ints:
    # Sorted, so that the order of the rows changes no split.
    patients = pd.factorize(rows["patient"], sort=True)[0]
    return moments(patients, rows["time"].dt.as_unit("s").astype("int64").to_numpy())


def possible(rows: pd.DataFrame) -> Flags:
    """Which rows hold a value that a patient can have."""
    codes, names = pd.factorize(rows["feature"])
    low, high = np.reshape([(CATALOGUE[n].low, CATALOGUE[n].high) for n in names], (-1, 2))[codes].T
    return rows["value"].between(low, high).to_numpy()


def series_of(rows: pd.DataFrame) -> Series:
    """The measured values, without the impossible ones."""
    measured = rows.assign(moment=moments_of(rows))[possible(rows)]
    return Series(
        {
            str(name): Track.of(own["moment"].to_numpy(), own["value"].to_numpy(float))
            for name, own in measured.groupby("feature")
        }
    )
