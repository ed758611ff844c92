"""Notices a column that is plainly in another unit, even where each value alone is possible."""

import tomllib
from importlib.resources import files

import numpy as np

from feature_catalogue import Feature

FEWEST_VALUES = 10  # fewer could be a few unusual patients

_USUAL = tomllib.loads(files(__package__).joinpath("usual_values.toml").read_text("utf-8"))


def likelier_units(feature: Feature, numbers: np.ndarray) -> list[str] | None:
    """None if the numbers suit the catalogue's unit. Otherwise, the units that they would suit."""
    # Zero is the same in nearly every unit, and some systems write it for "not measured".
    numbers = numbers[np.isfinite(numbers) & (numbers > 0)]
    if not feature.unit or len(numbers) < FEWEST_VALUES:
        return None
    usual = _USUAL.get(feature.name, {"quantile": 0.5, "within": [feature.low, feature.high]})
    low, high = usual["within"]
    found = float(np.quantile(numbers, usual["quantile"]))
    if low <= found <= high:
        return None
    return [
        unit
        for unit, (factor, offset) in feature.other_units.items()
        if low <= found * factor + offset <= high
    ]
