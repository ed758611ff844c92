import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from feature_catalogue import CATALOGUE, FeatureValue, Situation, Status
from modeling.assess.assessor import assess
from modeling.assess.scoring import screen
from modeling.assess.wording import percent
from modeling.bundle.card import Validation
from modeling.packaging import amended
from modeling.packaging.population import made_up_patients
from modeling.prediction.facts import with_oxygen
from modeling.recipes.shipped.diagnosis import HISTORY
from tests.fixtures.assessments import NOW, entered, snapshot_of

WELL = {"age": 60, "sex": "male", "covid19": True, "spo2": 97} | dict.fromkeys(HISTORY, False)
LABS = {"crp": 80, "creatinine": 1, "bun": 18, "sodium": 138, "ast": 35, "lymphocytes": 1}
ADMITTED = {"age": 60, "covid19": True, "spo2": 97, "platelets": 220} | LABS
NOT_VALIDATED = "This model was not validated here."


def stay(hours, covid_after=0):
    arrived = NOW - timedelta(hours=hours)
    onset = arrived + timedelta(hours=covid_after)
    return Situation(admitted=True, arrived=arrived, onsets={"covid19": onset})


def charted(snapshot, **values):
    return replace(snapshot, values={**snapshot.values, **values})


def texts(assessment, kind):
    return " ".join(notice.text for notice in assessment.notices if notice.kind == kind)


@pytest.fixture
def diagnosis(bundles):
    return lambda **changes: assess(bundles["diagnosis"], entered(**WELL | changes))


@pytest.fixture
def admission(bundles):
    usual = ADMITTED | {"situation": stay(6)}
    return lambda **changes: assess(bundles["admission"], entered(**usual | changes))


def test_a_complete_patient_gets_one_number_and_one_notice(diagnosis):
    found = diagnosis(diabetes=True)
    shown = json.loads(json.dumps(found.as_json(), allow_nan=False))
    assert shown["range"] == [found.risk, found.risk]
    assert shown["baseline"] + sum(shown["contributions"].values()) == pytest.approx(found.risk)
    assert shown["notices"] == [NOT_VALIDATED]
    assert list(shown["features"]) == list(shown["contributions"]) == ["age", "sex", *HISTORY]
    assert found.sentence == (
        "The risk of death or invasive ventilation within 90 days of a positive test is higher "
        f"than for {found.rank}% of adults with COVID-19 in Mexico in 2023. With these inputs, the "
        f"2023 rate was about {found.risk:.1%} among all who tested positive, those who arrived "
        "seriously ill included. That is probably too high for someone who looks well."
    )
    assert "raised by" in found.why
    assert "diabetes" in found.why
    assert (found.range_text, found.most_useful) == (None, None)


@pytest.mark.parametrize(
    ("change", "nearest_that_applies", "reason"),
    [
        ({"age": 17}, {"age": 18}, "for adults"),
        ({"age": None}, {"sex": None}, "age is needed"),
        ({"situation": Situation(deceased=True)}, {}, "has died"),
        ({"spo2": 93.9}, {"spo2": 94}, "SpO₂ under 94%"),
        ({"supplemental_oxygen": True}, {"supplemental_oxygen": False}, "on oxygen"),
        ({"ventilated": True}, {"ventilated": None}, "on a ventilator"),
        ({"respiratory_rate": 25}, {"respiratory_rate": 24}, "3 points for respiratory rate"),
        ({"systolic_bp": 90}, {"systolic_bp": 91}, "3 points for systolic pressure"),
        ({"gcs": 14}, {"gcs": 15}, "3 points for consciousness"),
        ({"lactate": 4}, {"lactate": 3.9}, "lactate"),
    ],
)
def test_where_diagnosis_does_not_apply(diagnosis, change, nearest_that_applies, reason):
    refused = diagnosis(**change)
    shown = refused.as_json()
    assert [shown[key] for key in ("risk", "range", "baseline", "rank")] == [None] * 4
    assert not shown["contributions"]
    assert reason in refused.reason
    assert shown["notices"] == [refused.sentence, NOT_VALIDATED]
    assert diagnosis(**nearest_that_applies).risk > 0


def test_signs_of_severity_share_a_sentence(diagnosis):
    assert diagnosis(spo2=88, gcs=9).reason.endswith("94%; Glasgow Coma Scale under 15.")
    assert diagnosis(spo2=93, oxygen_flow=1).reason.endswith("signs: SpO₂ under 94% and on oxygen.")


def test_missing_vitals_are_said(diagnosis):
    assert "Severity was not assessed" in texts(diagnosis(spo2=None), "caution")
    partly = texts(diagnosis(spo2=None, systolic_bp=120, respiratory_rate=16), "caution")
    assert partly == "Severity was only partly assessed: there is no recent SpO₂."


@pytest.mark.parametrize("covid19", [None, False])
def test_without_covid19_the_sentence_is_conditional(diagnosis, covid19):
    found = diagnosis(covid19=covid19)
    assert found.sentence.startswith("If this patient has COVID-19, the risk")
    why = "which is not recorded" if covid19 is None else "and the clinician answered No"
    assert texts(found, "conditional").endswith(f"has COVID-19, {why}.")
    assert found.risk == diagnosis().risk


def test_what_the_model_does_not_count_is_named(diagnosis):
    found = diagnosis(dementia=True, pregnancy=True, cancer=True, chronic_liver_disease=True)
    assert texts(found, "too_low").endswith("cancer, chronic liver disease and pregnancy.")


@pytest.mark.parametrize("name", [n for n, each in CATALOGUE.items() if each.kind == "history"])
def test_every_condition_is_an_input_or_named(diagnosis, admission, name):
    word = CATALOGUE[name].label.removeprefix("Chronic liver ").lower()
    assert word in texts(admission(**{name: True}), "too_low").lower()
    assert (word in texts(diagnosis(**{name: True}), "too_low").lower()) is (name not in HISTORY)
    if name in CATALOGUE["cardiovascular_disease"].covers:
        assert not texts(diagnosis(**{name: True}, cardiovascular_disease=True), "too_low")


def test_an_input_that_changes_nothing_adds_an_unsigned_zero(diagnosis):
    patients = [diagnosis(age=age, **{name: True}) for age in (25, 60, 85) for name in HISTORY]
    zeros = {str(step) for each in patients for step in each.contributions.values() if not step}
    assert zeros == {"0.0"}


def test_a_gap_gives_a_range_and_names_what_to_get(diagnosis):
    found = diagnosis(diabetes=None, smoking=None)
    assert diagnosis().risk < found.risk < diagnosis(diabetes=True).risk
    assert found.range[0] < found.risk < found.range[1]
    assert found.contributions["diabetes"] == 0
    assert texts(found, "missing").endswith("Most worth getting: diabetes.")


def test_what_could_not_be_read_is_unknown_and_said(bundles, diagnosis):
    failed = FeatureValue(None, Status.UNREADABLE)
    snapshot = entered(Situation(problems=("Conditions timed out.",)), **WELL)
    found = assess(bundles["diagnosis"], charted(snapshot, copd=failed, ventilated=failed))
    assert found.risk == diagnosis(copd=None).risk
    assert texts(found, "unreadable") == (
        "Conditions timed out. Could not be read, and so counted as unknown: COPD. "
        "Could not be read, and so not checked: invasive ventilation."
    )


@pytest.mark.parametrize("age", [60, 9])
def test_a_models_standing_is_on_every_output(bundles, age):
    bundle = amended(bundles["site"], synthetic=True, unproven=True)
    notices = " ".join(assess(bundle, entered(age=age)).as_json()["notices"])
    assert all(word in notices for word in ("synthetic data", "unproven", NOT_VALIDATED))


def test_a_validated_model_says_where(bundles):
    figures = dict(bundles["site"].card.performance)
    kept = {name: figures[name] for name in ("n", "events", "auroc", "observed_expected")}
    done = Validation(site="Elm", period="2026", made=datetime.now(UTC).date(), **kept)
    bundle = amended(bundles["site"], validation=done)
    standing = texts(assess(bundle, entered(age=60)), "standing")
    assert standing == f"This model was validated at Elm (1,500 patients, 2026) on {done.made}."


def test_a_sites_own_inputs_are_entered_by_hand(bundles):
    east, west = (assess(bundles["site"], entered(age=70, ward=each)) for each in ("east", "west"))
    assert east.contributions["ward"] < 0 < west.contributions["ward"]
    assert west.as_json()["features"]["frailty"]["status"] == "unknown"


def test_admission_leads_with_the_rank(admission):
    found = admission()
    assert found.sentence.startswith(
        f"The risk of death in hospital is higher than for {found.rank}%"
    )
    assert f"the spring 2020 rate was about {found.risk_text}" in found.sentence
    assert "goals of care" in texts(found, "standing")
    assert admission(age=20, crp=2).rank < found.rank < admission(age=90, spo2=70).rank


def test_admission_is_headed_by_its_date_after_two_days(admission):
    assert admission(situation=stay(47.9)).heading is None
    assert admission(situation=stay(48)).heading == "As of admission on 8 March 2026, not updated"


def test_where_admission_does_not_apply(admission):
    assert "already ventilated" in admission(ventilated=True).reason
    assert "began later" in admission(situation=stay(100, covid_after=72)).reason
    assert admission(situation=stay(100, covid_after=20), spo2=80).reason is None
    assert admission(situation=Situation()).sentence.startswith("If this patient is admitted,")


def test_spo2_on_oxygen_never_reassures(bundles):
    bundle = bundles["admission"]
    rows = made_up_patients(bundle.model.population, 64, seed=4)
    rows[:, 2:][np.random.default_rng(0).random((64, 7)) < 0.1] = np.nan
    rows[:, 1] = 100
    for row in rows:
        found = assess(bundle, snapshot_of(bundle, row, supplemental_oxygen=True))
        assert found.contributions["spo2"] > 0
    assert found.as_json()["features"]["spo2"]["value"] == 100
    assert "on oxygen" in texts(found, "caution")


def test_the_chart_says_which_reading_was_on_oxygen(bundles, admission):
    def risk(on_oxygen, oxygen_since):
        spo2 = FeatureValue(on_oxygen, Status.RECORDED)
        oxygen = FeatureValue(oxygen_since, Status.RECORDED)
        snapshot = charted(entered(**ADMITTED), spo2_on_oxygen=spo2, supplemental_oxygen=oxygen)
        return assess(bundles["admission"], snapshot).risk

    assert risk(False, True) == risk(None, False) == admission().risk
    assert risk(True, False) == risk(None, True) == admission(spo2=88).risk
    assert admission(spo2=80, supplemental_oxygen=True).risk == admission(spo2=80).risk


@pytest.mark.parametrize("name", ["diagnosis", "admission"])
def test_rows_are_assessed_as_patients_are(bundles, name):
    bundle, random = bundles[name], np.random.default_rng(0)
    rows = made_up_patients(bundle.model.population, 16, seed=4)
    rows[random.random(rows.shape) < 0.1] = np.nan
    rows[:2, 0] = 12, np.nan
    oxygen = np.arange(16) % 3 == 0
    others = {
        "supplemental_oxygen": oxygen,
        "dementia": np.arange(16) % 2,
        "heart_rate": np.arange(60, 160, 6)[:16],
    }
    facts = with_oxygen(others | dict(zip(bundle.card.input_names, rows.T, strict=True)))
    for row, pulse, dementia, given, reason, notices in zip(
        rows,
        others["heart_rate"],
        others["dementia"],
        oxygen,
        *screen(bundle, facts, 16),
        strict=True,
    ):
        rest = {"supplemental_oxygen": bool(given), "dementia": bool(dementia), "heart_rate": pulse}
        found = assess(bundle, snapshot_of(bundle, row, **rest))
        assert reason == (found.reason or "")
        said = [each.text for each in found.notices if each.kind not in ("missing", "standing")]
        assert notices == " ".join(said)


@pytest.mark.parametrize(
    ("risk", "text"),
    [(0.0004, "under 0.1%"), (0.0034, "0.3%"), (0.0996, "10%"), (0.347, "35%"), (0.99, "over 95%")],
)
def test_a_risk_shows_two_digits_at_most(risk, text):
    assert percent(risk) == text
