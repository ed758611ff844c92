from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feature_catalogue import CATALOGUE, BedsideError
from modeling.bundle import risks_and_ranges
from modeling.packaging.population import made_up_patients, summarise

NAN = np.nan
ROUNDING = 1e-7  # members add up in float32


def with_gaps(bundle, count, share, seed=0):
    rows = made_up_patients(bundle.model.population, count, seed=7)
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, NAN, rows)


@pytest.mark.parametrize(
    ("ages", "sexes", "answers"),
    [(range(18, 121), [0, 1], [0, 1]), ([30, 85], [NAN], [0, NAN, 1])],
    ids=["every complete patient", "every pattern of gaps"],
)
def test_no_disease_ever_lowers_the_risk(bundles, ages, sexes, answers):
    axes = [ages, sexes, *[answers] * 8]
    rows = np.array(list(product(*axes)), float)
    risks = risks_and_ranges(bundles["diagnosis"], rows).risk.reshape([len(each) for each in axes])
    assert min(np.diff(risks, axis=disease).min() for disease in range(2, 10)) > -ROUNDING


@given(
    st.integers(18, 120) | st.just(NAN),
    st.lists(st.sampled_from([0, 1, NAN]), min_size=9, max_size=9),
    st.integers(2, 9),
)
def test_an_unknown_disease_lies_between_no_and_yes(bundles, age, others, disease):
    rows = np.tile([age, *others], (3, 1)).astype(float)
    rows[:, disease] = 0, NAN, 1
    assert (np.diff(risks_and_ranges(bundles["diagnosis"], rows).risk) > -ROUNDING).all()


def test_the_risk_at_diagnosis_never_falls_in_old_age(bundles):
    rows = np.zeros((13, 10))
    rows[:, 0] = range(60, 121, 5)
    assert (np.diff(bundles["diagnosis"].predict(rows)) >= 0).all()


@pytest.mark.parametrize(
    ("name", "worse"),
    [
        *[(name, 1) for name in ("age", "crp", "creatinine", "bun", "ast")],
        *[(name, -1) for name in ("spo2", "lymphocytes", "platelets")],
    ],
)
def test_a_worse_value_never_lowers_the_risk_at_admission(bundles, name, worse):
    bundle, feature = bundles["admission"], CATALOGUE[name]
    rows = np.repeat(with_gaps(bundle, 16, 0)[:, None], 200, axis=1)
    rows[..., bundle.card.input_names.index(name)] = np.geomspace(
        feature.low or 0.1, feature.high, 200
    )
    risks = bundle.predict(rows.reshape(-1, rows.shape[-1])).reshape(16, 200)
    assert (worse * np.diff(risks) > -ROUNDING).all()


@pytest.mark.parametrize("name", ["diagnosis", "admission", "site"])
def test_a_row_gets_the_same_answer_alone_as_in_a_table(bundles, name):
    rows = np.tile(with_gaps(bundles[name], 32, 0.15), (2, 1))
    together = np.array(risks_and_ranges(bundles[name], rows))
    alone = np.hstack([risks_and_ranges(bundles[name], row[None]) for row in rows])
    assert together == pytest.approx(alone, abs=ROUNDING)
    risk, low, high = together
    assert ((low > 0) & (low <= risk) & (risk <= high) & (high < 1)).all()
    gaps = np.isnan(rows)
    assert (low == high)[~gaps.any(axis=1)].all()
    # A condition may not lower a risk, so where the data give it no rise it has no effect at all.
    history = np.array([each.kind == "history" for each in bundles[name].features])
    without, with_all = (
        risks_and_ranges(bundles[name], np.where(gaps & history, answer, rows)).risk
        for answer in (0, 1)
    )
    matters = (gaps & ~history).any(axis=1) | (without != with_all)
    assert matters.sum() > 0.8 * gaps.any(axis=1).sum()
    assert (low < high)[matters].all()


@pytest.mark.parametrize("name", ["diagnosis", "admission", "site"])
def test_knowing_nothing_gives_about_the_average(bundles, name):
    bundle = bundles[name]
    (risk,), _, _ = risks_and_ranges(bundle, np.full((1, len(bundle.features)), NAN))
    assert risk == pytest.approx(bundle.card.average, rel=0.1)


def test_a_missing_measurement_is_drawn_given_the_known_ones(bundles):
    rows = np.array([[25, 0, 0, 120, 0, NAN], [85, 0, 0, 120, 0, NAN]])
    filled, _ = bundles["site"].model.population.possibilities(rows)
    assert filled[5].mean(axis=0) == pytest.approx([25 / 15, 85 / 15], abs=0.4)


@pytest.mark.parametrize("count", [5, 5000])
def test_a_margin_is_a_broken_line_through_its_quantiles(bundles, count):
    margin = bundles["admission"].model.population.margins[2]
    scores = np.append(margin.scores, np.random.default_rng(0).normal(0, 3, count))
    line = np.interp(scores, margin.scores, margin.quantiles)
    assert margin.value(scores) == pytest.approx(line, rel=1e-14)


@pytest.mark.parametrize("name", ["diagnosis", "admission", "inpatient", "site"])
def test_a_risk_is_the_mean_over_its_completed_rows(bundles, name):
    model = bundles[name].model
    for row in with_gaps(bundles[name], 16, 0.3):
        filled, chances = model.population.possibilities(row[None])
        chances, *filled = (each.ravel() for each in np.broadcast_arrays(chances, *filled))
        risks = model.predict(np.column_stack(filled))
        ends = np.quantile(risks, [0.05, 0.95], weights=chances, method="inverted_cdf")
        mean = risks @ chances
        expected = [mean, min(ends[0], mean), max(ends[1], mean)]
        assert np.ravel(model.risks_and_ranges(row[None])) == pytest.approx(expected, abs=ROUNDING)


def test_missing_history_is_weighed_by_age(bundles):
    rows = np.array([[25, 0, NAN, 120, 0, 3], [85, 0, NAN, 120, 0, 3]])
    filled, chances = bundles["site"].model.population.possibilities(rows)
    assert (filled[2] * chances).sum(axis=(0, 1)) == pytest.approx([25 / 200, 85 / 200], abs=0.08)


def test_the_most_telling_gap_is_the_one_that_matters(bundles):
    model = bundles["site"].model
    assert model.most_telling_gap(np.array([60, NAN, 0, NAN, NAN, 4])) == 4
    assert model.most_telling_gap(np.array([60, 1, 0, 100, 1, 4])) is None


def test_a_gap_is_never_predicted_through(bundles):
    with pytest.raises(ValueError, match="missing"):
        bundles["site"].predict([[60, 1, 0, NAN, 1, 4]])


def test_an_input_that_few_patients_have_is_named():
    matrix = np.column_stack([np.arange(100.0), np.where(np.arange(100) < 5, 1.0, NAN)])
    with pytest.raises(BedsideError, match="lactate is known for under 22"):
        summarise([CATALOGUE["age"], CATALOGUE["lactate"]], matrix)
