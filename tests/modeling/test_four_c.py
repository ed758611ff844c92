from dataclasses import replace

import pytest

from feature_catalogue import CATALOGUE, FeatureValue, Status
from modeling.four_c import FEATURES, ROOM_AIR, four_c
from tests.fixtures.assessments import entered

NO_POINTS = dict.fromkeys(FEATURES, False) | {
    "age": 30,
    "sex": "female",
    "respiratory_rate": 14,
    "spo2": 98,
    "gcs": 15,
    "bun": 10,
    "crp": 5,
}
BOUNDARIES = {
    "age": {"49": 0, "50": 2, "59": 2, "60": 4, "69": 4, "70": 6, "79": 6, "80": 7},
    "sex": {"female": 0, "male": 1},
    "respiratory_rate": {"19.9": 0, "20": 1, "29.9": 1, "30": 2},
    "spo2": {"91.9": 2, "92": 0},
    "gcs": {"3": 2, "14": 2, "15": 0},
    "bun": {"6.99 mmol/L": 0, "7 mmol/L": 1, "14 mmol/L": 1, "14.01 mmol/L": 3, "39": 1, "40": 3},
    "crp": {"49.9": 0, "50": 1, "99.9": 1, "100": 2, "10 mg/dL": 2},
}


def points(**changes):
    score = four_c(entered(**NO_POINTS | changes))
    return score.low, score.high


@pytest.mark.parametrize("name", BOUNDARIES)
def test_each_boundary_and_each_gap(name):
    for typed, expected in BOUNDARIES[name].items():
        assert points(**{name: CATALOGUE[name].parse(typed)}) == (expected, expected), typed
    assert points(**{name: None}) == (0, max(BOUNDARIES[name].values()))


def test_comorbidities_count_once_each_up_to_two():
    for name in (name for name in FEATURES if CATALOGUE[name].kind == "history"):
        assert points(**{name: True}) == (1, 1), name
    assert points(heart_failure=True, chronic_cardiac_disease=True) == (1, 1)
    assert points(asthma=True, hypertension=True) == (0, 0)
    assert points(hiv=True, copd=True) == points(hiv=True, copd=True, cancer=True) == (2, 2)


def test_unknown_comorbidities_widen_the_range_only_while_they_could_count():
    assert points(hiv=None) == (0, 1)
    assert points(hiv=None, cancer=None) == (0, 2)
    assert points(hiv=None, cancer=True, diabetes=True) == (2, 2)


@pytest.mark.parametrize(
    ("on_oxygen", "expected", "question"),
    [(False, (2, 2), None), (True, (0, 2), None), (None, (0, 2), ROOM_AIR)],
)
def test_spo2_counts_only_on_room_air(on_oxygen, expected, question):
    snapshot = entered(**NO_POINTS)
    chart = {
        "spo2": FeatureValue(90, Status.RECORDED, on_oxygen=on_oxygen),
        "supplemental_oxygen": FeatureValue(False, Status.NOT_RECORDED),
    }
    score = four_c(replace(snapshot, values=snapshot.values | chart))
    assert (score.low, score.high) == expected
    assert score.items[4].question == question


@pytest.mark.parametrize(
    ("changes", "total", "rate"),
    [
        ({"age": 50, "sex": "male"}, 3, "1.2%"),
        ({"age": 60}, 4, "9.9%"),
        ({"age": 80, "sex": "male"}, 8, "9.9%"),
        ({"age": 80, "gcs": 9}, 9, "31.4%"),
        ({"age": 80, "gcs": 9, "bun": 90, "crp": 200}, 14, "31.4%"),
        ({"age": 80, "gcs": 9, "bun": 90, "crp": 200, "sex": "male"}, 15, "61.5%"),
    ],
)
def test_each_boundary_of_the_rates(changes, total, rate):
    score = four_c(entered(**NO_POINTS | changes))
    assert score.points_text == str(total)
    assert f"in 2020, {rate} of" in score.rate_text


def test_knowing_nothing_spans_the_whole_scale():
    score = four_c(entered())
    assert score.points_text == "0 to 21"
    assert "1.2% to 61.5%" in score.rate_text
