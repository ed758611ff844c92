"""What each column of a table is for: an input, a group for equity, or neither."""

import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import pandas as pd

from feature_catalogue import CATALOGUE, BedsideError, Feature
from modeling.evaluation.thresholds import AGE_BANDS, age_bands
from modeling.tables import Table
from modeling.training.cohort import Cohort
from modeling.training.giveaways import MOST_LEVELS, how_it_tells

MOST_FEATURES = 300
PAPER_INPUTS = (
    *("age", "sex", "heart_failure", "glucose", "dementia", "prior_admissions"),
    *("myocardial_infarction", "copd", "chronic_kidney_disease", "stroke"),
)
_NAMES = tomllib.loads(files(__package__).joinpath("columns.toml").read_text("utf-8"))


@dataclass(frozen=True)
class Roles:
    """What the user said of the columns."""

    outcome: str
    inputs: tuple[str, ...] = ()  # if none are named, every column that can be
    ignore: tuple[str, ...] = ()
    trust: tuple[str, ...] = ()  # real inputs, though they look like identifiers or giveaways
    by: tuple[str, ...] = ()  # groups, beside sex, race and ethnicity


def read_cohort(table: Table, roles: Roles) -> Cohort:
    """Reads every cell that will be used, so that a bad one stops the run before it starts."""
    y = table.outcome(roles.outcome)
    features, left_out = _candidates(table, roles)
    matrix = np.column_stack([_numbers(table, feature) for feature in features])
    trusted = _names(table, roles.trust)
    for feature, values in zip(features, matrix.T, strict=True):
        if feature.name not in trusted and (how := how_it_tells(feature, values, y)):
            written = table.header(feature.name).written
            raise BedsideError(
                f"{table.source}, column {written!r}, gives the outcome away: {how}. Leave it out "
                f'with --ignore "{written}", or give --trust "{written}" if it is known beforehand.'
            )
    grouped = [name for name in ("sex", "race", "ethnicity") if name in table]
    return Cohort(
        features,
        matrix,
        y,
        _patients(table),
        age=_numbers(table, CATALOGUE["age"]) if "age" in table else None,
        times=pd.DatetimeIndex(table.times("at")) if "at" in table else None,
        groups={heading(table, name): _groups(table, name) for name in [*grouped, *roles.by]},
        left_out=left_out,
    )


def heading(table: Table, name: str) -> str:
    header = table.header(name)
    return header.feature.label if header.feature else header.name


def _candidates(table: Table, roles: Roles) -> tuple[list[Feature], dict[str, str]]:
    named = _names(table, PAPER_INPUTS if roles.inputs == ("paper",) else roles.inputs)
    trusted = _names(table, roles.trust)
    reasons = {
        **{name: "a group for equity" for name in _names(table, roles.by) if name not in CATALOGUE},
        **dict.fromkeys(_names(table, roles.ignore), "ignored, as asked"),
        table.header(roles.outcome).name: "the outcome",
    }
    features, left_out = [], {}
    for name in named or table.names:
        reason = reasons.get(name) or _why_no_input(table, name, name in trusted)
        if reason and named:
            raise BedsideError(f"{table.source}, column {name!r}, cannot be an input: {reason}.")
        if not reason:
            features.append(table.feature(name))
        elif reason != "the outcome":
            left_out[name] = reason
    if not 0 < len(features) <= MOST_FEATURES:
        raise BedsideError(
            f"{table.source} has {len(features)} columns that can be inputs. "
            f"Training needs 1 to {MOST_FEATURES}."
        )
    return features, left_out


def _why_no_input(table: Table, name: str, trusted: bool) -> str | None:
    if known := table.header(name).feature:
        return "race or ethnicity" if known.fairness_only else None
    words = _words(name)
    for rule in _NAMES["never_input"]:
        if " ".join(words) in rule["names"] or set(words) & set(rule["words"]):
            return rule["reason"]
    feature, cells = table.feature(name), table.labels(name).dropna()
    if feature.type == "category":
        few = len(feature.choices) <= MOST_LEVELS and not cells.str.match(r"\d+[-/.]\d+[-/.]").any()
        return None if few else "text, dates or too many categories"
    if feature.type == "number" and not trusted and _counts_patients(cells):
        return "its values look like identifiers"
    return None


def _counts_patients(cells: pd.Series) -> bool:
    """Whole numbers that never repeat, or long ones of a fixed width."""
    distinct = cells.drop_duplicates()
    if len(distinct) < 30 or not distinct.str.fullmatch(r"\d+(\.0)?").all():
        return False
    widths = distinct.str.removesuffix(".0").str.len()
    return len(distinct) >= 0.98 * len(cells) or widths.min() == widths.max() >= 5


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _names(table: Table, given: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(table.header(name).name for name in given))


def _numbers(table: Table, feature: Feature) -> np.ndarray:
    values = table.values(feature)
    if feature.type == "category":
        values = values.map({choice: place for place, choice in enumerate(feature.choices)})
    return values.to_numpy(float)


def _patients(table: Table) -> np.ndarray:
    """Without an identifier, each row is a patient."""
    column = next((name for name in _NAMES["patient"] if name in table), None)
    alone = -1 - np.arange(len(table))
    if column is None:
        return alone
    codes, _ = pd.factorize(table.labels(column), sort=True)
    return np.where(codes < 0, alone, codes)


def _groups(table: Table, name: str) -> np.ndarray:
    """Age comes in bands, and any other measurement in thirds."""
    feature = table.feature(name)
    if feature.name == "age":
        return np.array([*AGE_BANDS, None])[age_bands(_numbers(table, feature))]
    if feature.type == "number" and table.labels(name).nunique() > 3 * MOST_LEVELS:
        thirds = pd.qcut(table.values(feature), 3, duplicates="drop")
        return thirds.map(
            lambda third: f"{third.left:.4g} to {third.right:.4g}", "ignore"
        ).to_numpy(object)
    return table.groups(name).to_numpy(object)
