import warnings

import numpy as np
import pytest

from modeling.bundle import risks_and_ranges
from modeling.packaging.population import made_up_patients
from modeling.prediction.explanation import explain
from tests.fixtures.assessments import site_bundle

NAN = np.nan


def by_shap(function, background, patient):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # shap's own use of matplotlib and numba
        import shap

    masker = shap.maskers.Independent(background, max_samples=len(background))
    found = shap.explainers.Exact(function, masker)(patient[None], silent=True)
    return found.base_values[0], found.values[0]


def explained(bundle, patient):
    (risk,), _, _ = risks_and_ranges(bundle, patient[None])
    baseline, contributions = explain(bundle.model, patient, risk)
    assert baseline + contributions.sum() == pytest.approx(risk, abs=1e-12)
    return baseline, contributions


@pytest.mark.parametrize(
    ("name", "patient"),
    [
        ("diagnosis", [72, 1, 1, 0, 0, 1, 0, 0, 0, 0]),
        ("diagnosis", [33, 0, 1, 1, 1, 1, 1, 1, 1, 1]),
        ("diagnosis", [81, NAN, 1, NAN, 0, NAN, 1, 0, NAN, 0]),
        ("admission", [70, 89, 180, 2.1, 44, 148, 90, 0.5, 130]),
        ("site", [70, 1, 1, 200, 2, 6.5]),
        ("site", [70.5, 1, NAN, 200, 2, 6.5]),
        ("site", [70.5, NAN, 1, 200, 2, 6.5]),
        ("site", [70, 1, NAN, 200, NAN, 6.5]),
    ],
)
def test_values_equal_shaps_exact_ones(bundles, name, patient):
    bundle, patient = bundles[name], np.array(patient, float)
    known = ~np.isnan(patient)

    def risk_shown(values):
        rows = np.tile(patient, (len(values), 1))
        rows[:, known] = values
        return risks_and_ranges(bundle, rows).risk

    background = bundle.model.population.background_rows[:, known]
    their_baseline, theirs = by_shap(risk_shown, background, patient[known])
    baseline, contributions = explained(bundle, patient)
    assert baseline == pytest.approx(their_baseline, abs=1e-6)
    assert contributions[known] == pytest.approx(theirs, abs=1e-6)
    assert not contributions[~known].any()


def test_with_a_measurement_missing_values_are_near_those_of_the_full_average(bundles):
    bundle, patient = bundles["site"], np.array([70, 1, 1, 200, 2, NAN])

    def risk_shown(values):
        return risks_and_ranges(bundle, np.column_stack([values, np.full(len(values), NAN)])).risk

    _, theirs = by_shap(risk_shown, bundle.model.population.background_rows[:, :5], patient[:5])
    assert explained(bundle, patient)[1] == pytest.approx([*theirs, 0], abs=0.005)


def test_a_missing_category_with_one_choice_is_that_choice():
    bundle = site_bundle(rows=600, wards=("east",))
    baseline, contributions = explained(bundle, np.array([90, 1, 1, 200, NAN, 6.5]))
    known_baseline, known = explained(bundle, np.array([90, 1, 1, 200, 0, 6.5]))
    assert [baseline, *contributions] == pytest.approx([known_baseline, *known], abs=1e-6)


def test_beyond_ten_inputs_values_are_repeatable_and_near_the_exact_ones():
    bundle = site_bundle(extra_inputs=5, rows=600)
    patient = np.array([70, 1, 1, 200, 2, 6.5, 1, -1, 0, 2, -2])
    _, theirs = by_shap(bundle.predict, bundle.model.population.background_rows, patient)
    assert explained(bundle, patient)[1] == pytest.approx(theirs, abs=0.002)
    patient[[2, 3]] = NAN
    first, second = (explained(bundle, patient)[1] for _ in range(2))
    assert (first == second).all()
    assert not first[[2, 3]].any()


@pytest.mark.parametrize("name", ["diagnosis", "admission", "site"])
def test_any_gaps_add_up_from_near_the_average(bundles, name):
    bundle = bundles[name]
    rows = made_up_patients(bundle.model.population, 16, seed=5)
    rows[np.random.default_rng(0).random(rows.shape) < np.linspace(0, 1, 16)[:, None]] = NAN
    baselines = [explained(bundle, row)[0] for row in rows]
    assert baselines == pytest.approx([bundle.card.average] * 16, rel=0.2)
    assert baselines[0] == pytest.approx(bundle.card.average, rel=0.02)
