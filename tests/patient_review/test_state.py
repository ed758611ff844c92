"""The patient's present state, from a chart to each thing that is said of it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feature_catalogue.normal import NORMAL
from fhir_mapping.chart import Failure, Part
from fhir_mapping.mapper import build_chart
from modeling.bundle import load_bundle
from modeling.scores import NEWS2
from patient_review.entries import Entries
from patient_review.model_choice import better_model, opening_model
from patient_review.note import note_text
from patient_review.now import readings_age
from patient_review.review import Review
from patient_review.summary import ChartSummary
from tests.fhir_mapping.chart_records import (
    LOINC,
    NOW,
    ago,
    bundle,
    concept,
    condition,
    covid_test,
    encounter,
    observation,
    patient,
    procedure,
    quantity,
)
from tests.paths import ROOT
from webapp.cds.cards import card

CODES = {
    "spo2": ("59408-5", "%"),
    "breathing": ("9279-1", "/min"),
    "pulse": ("8867-4", "/min"),
    "systolic": ("8480-6", "mm[Hg]"),
    "temperature": ("8310-5", "Cel"),
    "flow": ("3151-8", "L/min"),
    "fio2": ("3150-0", "%"),
    "gcs": ("9269-2", "{score}"),
    "lactate": ("2524-7", "mmol/L"),
}
WELL = {"spo2": 97, "breathing": 16, "pulse": 80, "systolic": 125, "temperature": 37}
WELL |= {"flow": 0, "gcs": 15}
SHOCK = {"breathing": 28, "pulse": 140, "systolic": 80}
STAY = encounter("IMP", ago(hours=31))
RELEASED = ROOT / "tests/released/bundle-1"


def vitals(hours=1, **changes):
    return [
        observation(CODES[name][0], value, CODES[name][1], ago(hours=hours))
        for name, value in (WELL | changes).items()
        if value is not None
    ]


def acvpu(answer, hours=1):
    return observation("67775-7", time=ago(hours=hours), valueCodeableConcept=answer)


def records(*resources, born="1960-03-01"):
    past = [
        encounter("AMB", ago(900), ago(900)),
        observation("72166-2", "266919005", time=ago(900)),
    ]
    return [patient(birthDate=born), *past, covid_test(ago(hours=30)), *resources]


@pytest.fixture(scope="module")
def models(bundles):
    return {name: bundles[name] for name in ("diagnosis", "admission")}


@pytest.fixture(scope="module")
def review(bundles):
    def reviewed(*resources, model="diagnosis", entries=None, failures=(), **person):
        chosen = bundles.get(model) or load_bundle(model)
        chart = build_chart("p", records(*resources, **person), failures)
        summary = ChartSummary.of(chart, NOW, [each.card for each in (chosen, *bundles.values())])
        return Review(chosen, summary, Entries.given(entries or {}, chosen.card))

    return reviewed


def test_assess_gives_a_septic_patient_a_range_of_points_and_no_number(bedside, tmp_path):
    sepsis = vitals(spo2=94, temperature=39.9, lactate=5, flow=None, gcs=None, **SHOCK)
    path = tmp_path / "chart.json"
    path.write_text(json.dumps(bundle(*records(*sepsis, condition("R41.0", ago(hours=1))))))
    shown = json.loads(bedside("assess", path, "--at", NOW.isoformat(), "--json").stdout)
    assert (shown["risk"], shown["now"]["news2"], shown["now"]["severe"]) == (None, [15, 17], True)
    assert "lactate" in shown["now"]["reasons"][1]
    text = bedside("assess", path, "--at", NOW.isoformat()).stdout
    assert text.split("\n\n")[1].startswith("Severely ill now: NEWS2 15 to 17")


@pytest.mark.parametrize("model", ["diagnosis", "site"])
def test_a_model_that_sees_no_vital_sign_gives_the_severely_ill_no_number(review, model):
    assert review(*vitals(), model=model).assessment.risk
    assert review(*vitals(pulse=135), model=model).assessment.risk is None
    assert review(*vitals(lactate=4), model=model).assessment.risk is None


def test_a_released_bundle_is_subject_to_the_state(review):
    found = review(*vitals(lactate=6), condition("Q90.9"), model=RELEASED)
    assert "severely ill now" in found.assessment.sentence.lower()
    well = review(*vitals(), condition("Q90.9"), model=RELEASED)
    assert "Down syndrome" in note_text(well)


def test_a_decline_on_the_ward_leads_every_output_and_dates_the_risk(review):
    found = review(STAY, *vitals(30), *vitals(spo2=84, flow=15, **SHOCK), model="admission")
    assert found.assessment.risk == review(STAY, *vitals(30), model="admission").assessment.risk
    said = card(found, "https://app.example/launch")
    for text in (found.as_json()["sentence"], note_text(found).split("\n\n", 1)[1], said["detail"]):
        assert text.startswith("Severely ill now: NEWS2 14")
        assert "As of arrival on 14 June 2022, not updated" in text
        assert "below the threshold" not in text
    assert "severely ill now, NEWS2 14" in said["summary"]
    assert "Worse since arrival and over 24 hours: was NEWS2 0, room air" in note_text(found)


@pytest.mark.parametrize(
    ("then", "now", "direction"),
    [
        ({"flow": 2}, {"flow": 10}, "worse"),
        ({"flow": 10, "pulse": 120}, {"flow": 2}, "better"),
        ({"flow": 2, "pulse": 120}, {"flow": 10}, "mixed"),
        ({"pulse": 120, "gcs": None}, {"gcs": 9}, None),
        ({}, {}, "unchanged"),
        ({"flow": 2}, {"flow": None, "fio2": 80}, None),
        ({"flow": 50, "fio2": 40}, {"flow": 40, "fio2": 80}, "worse"),
    ],
)
def test_the_direction_of_a_change(review, then, now, direction):
    found = review(STAY, *vitals(30, **then), *vitals(**now))
    assert [each.direction for each in found.now.changes] == [direction]


def test_a_rising_need_for_oxygen_is_never_below_the_threshold(review):
    young = {"model": "admission", "born": "1990-01-01"}
    assert "is below the threshold" in note_text(review(STAY, *vitals(30), *vitals(), **young))
    high_flow = review(STAY, *vitals(30), *vitals(flow=60, fio2=100), **young)
    assert high_flow.state.severity.severe is False
    assert "below the threshold" not in note_text(high_flow)


def test_old_or_unread_vital_signs_are_not_assessed(review):
    old = review(STAY, *vitals(25), model="admission")
    assert old.as_json()["now"] == {"news2": None, "severe": None, "reasons": []}
    assert old.now.headline == "Not assessed: no vital signs in the past 24 hours."
    assert "Severity was not assessed" in " ".join(old.as_json()["notices"])
    unread = review(failures=[Failure(Part.VITALS, "Timed out.")])
    assert unread.now.headline == "Not assessed: the vital signs could not be read."
    assert "no recent vital signs" not in note_text(unread)


def test_only_what_describes_this_hour_counts(review):
    def severe(*resources):
        return review(*resources).state.severity.severe

    assert not severe(*vitals(), *vitals(30, lactate=6))
    assert not severe(*vitals(), condition("R41.0", ago(5)))
    assert severe(STAY, *vitals(gcs=None), condition("R41.0", ago(hours=30)))
    assert not severe(*vitals(10, gcs=9), acvpu({"text": "Alert"}))
    assert severe(*vitals(gcs=14), acvpu({"text": "Alert"}))
    for answer in (concept("LA17108-4", LOINC), concept("422768004"), {"text": "P"}):
        assert severe(*vitals(), acvpu(answer))
    period = {"start": ago(hours=20), "end": ago(hours=5)}
    stopped = procedure("57485005", None, performedPeriod=period)
    assert review(*vitals(flow=None), stopped).state.severity.news2 == (0, 0)


def test_a_reading_known_only_as_a_limit_scores_what_it_must(review):
    def news2(limit):
        below = observation("59408-5", valueQuantity=quantity(limit, "%") | {"comparator": "<"})
        found = review(*vitals(spo2=None), below)
        assert found.assessment.risk is None
        return found.state.severity.news2

    assert (news2(92), news2(94)) == ((3, 3), (2, 3))


def test_news2_is_not_for_pregnancy_or_children(review):
    pregnant = condition("Z34.90", ago(20))
    tachycardic = review(pregnant, *vitals(pulse=135), born="1995-01-01")
    assert tachycardic.as_json()["now"] == {"news2": None, "severe": False, "reasons": []}
    assert "Pulse: 135/min (15 Jun" in note_text(tachycardic)
    for sign in ({"lactate": 4}, {"systolic": 80}, {"spo2": 88}):
        assert review(pregnant, *vitals(**sign), born="1995-01-01").state.severity.severe
    assert not review(*vitals(breathing=35, systolic=85), born="2020-01-01").state.severity.severe
    assert review(*vitals(), born="2006-06-15").state.severity.news2 == (0, 0)
    assert review(*vitals(), born="2006-06-16").state.severity.news2 is None


def test_a_usual_reading_lifts_a_refusal_only_at_that_value_or_better(review):
    usual = {"usual:spo2": 92, "usual:supplemental_oxygen": "yes", "usual:oxygen_flow": 2}

    def at(**changes):
        return review(*vitals(**{"spo2": 92, "flow": 2} | changes), entries=usual)

    assert at().assessment.risk == at(spo2=93, flow=1).assessment.risk is not None
    assert at().state.severity.news2 == (4, 4)
    assert "usual for this patient: SpO₂ 92% and oxygen at 2 L/min." in note_text(at())
    for worse in (at(spo2=91), at(flow=3), at(flow=None, fio2=40)):
        assert worse.assessment.risk is None
    assert "92% (now worse)" in note_text(at(spo2=91))
    assert "2 L/min (now worse)" in note_text(at(flow=3))
    assert "2 L/min (amounts cannot be compared)" in note_text(at(flow=None, fio2=40))
    coma = {"usual:gcs": 14}
    assert review(*vitals(gcs=14), entries=coma).state.severity.news2 == (0, 0)
    assert review(*vitals(gcs=14), entries=coma).assessment.risk
    assert review(*vitals(gcs=13), entries=coma).state.severity.severe


def test_marking_a_worrying_reading_unknown_does_not_hide_it(review):
    unknown = dict.fromkeys(["spo2", "supplemental_oxygen", "oxygen_flow", "lactate"], "unknown")
    for reading in ({"spo2": 88}, {"spo2": 93}, {"flow": 1}, {"lactate": 5}):
        assert review(*vitals(**reading), entries=unknown).assessment.risk is None
    assert review(*vitals(), entries={"spo2": "unknown"}).state.severity.news2 == (0, 3)
    admitted = review(STAY, *vitals(10, spo2=88), model="admission", entries={"spo2": "unknown"})
    assert admitted.state.severity.severe


def test_a_corrected_first_spo2_keeps_the_oxygen_that_it_was_taken_on(review):
    chart = STAY, *vitals(20, spo2=95), observation("3151-8", 4, "L/min", ago(hours=3))

    def risk(**entries):
        return review(*chart, model="admission", entries=entries).assessment.risk

    assert risk(spo2=96) <= risk() < risk(spo2=88)
    assert risk(spo2_on_oxygen="yes") == risk(supplemental_oxygen="yes") == risk(spo2=88)
    assert risk(oxygen_flow=10) == risk(**{"now:spo2": 80}) == risk()
    assert review(*chart, model="admission", entries={"spo2": 85}).state.severity.severe


def test_correcting_what_an_spo2_was_taken_on_corrects_the_oxygen(review):
    on_air = review(*vitals(flow=2), entries={"spo2_on_oxygen": "no"})
    assert (on_air.state.severity.news2, on_air.snapshot["oxygen_flow"].value) == ((0, 0), 0)
    assert review(*vitals(), entries={"oxygen_flow": 2}).snapshot["supplemental_oxygen"].value


def test_the_latest_values_never_pass_for_the_first_of_a_stay_that_was_not_read(review):
    found = review(*vitals(), model="admission", failures=[Failure(Part.ENCOUNTERS, "Timed out.")])
    assert found.snapshot["spo2"].status == "unreadable"
    assert "is admitted, which could not be read" in note_text(found)


def test_a_broad_condition_is_named_only_if_it_says_something_more(review):
    assert "neurological" not in note_text(review(*vitals(), condition("I63.9")))
    both = review(*vitals(), condition("G20", ago(800)), condition("I63.9"))
    assert "count this patient's chronic neurological disease." in note_text(both)


def test_a_review_says_why_it_opened_on_its_model(review, models):
    def opening(*resources):
        chosen = opening_model(models, review(*resources).chart)
        return f"{chosen.bundle.card.name}: {chosen.reason}"

    assert opening(STAY, *vitals()) == "admission: the patient is an inpatient"
    assert opening(*vitals(flow=2)).endswith("to a patient with these signs: on oxygen")
    assert opening(encounter("NONAC", ago(40)), *vitals()).startswith(
        "diagnosis: the patient lives"
    )
    marked = review(*vitals(gcs=14), model="admission", entries={"usual:gcs": 14})
    assert better_model(models, marked) is models["diagnosis"]


def only(name, value, hours=1, time=None):
    return observation(CODES[name][0], value, CODES[name][1], time or ago(hours=hours))


def test_the_normal_ranges_are_those_that_score_nothing():
    for item in NEWS2.items:
        if item.decimals < 2:
            (low, high), step = NORMAL[item.feature], 10**-item.decimals
            facts = {item.feature: np.array([low - step, low, high, high + step]), "scale_2": 0}
            scores = (item.points(facts).low > 0).tolist()
            assert scores == [True, False, False, item.feature != "spo2"]


@pytest.mark.parametrize(
    ("charted", "expected"),
    [
        ([("fio2", 0.6, 1)], "NEWS2 2 on FiO₂ 60%."),
        ([("fio2", 0.21, 1)], "NEWS2 0."),
        ([("fio2", 60, 1.03), ("flow", 0, 1)], "NEWS2 2 on FiO₂ 60%."),
        ([("flow", 6, 1), ("fio2", 21, 0.97)], "NEWS2 2 on 6 L/min."),
        ([("flow", 6, 1), ("fio2", 21, 0.5)], "NEWS2 0."),
        ([("flow", 6, 1.03), ("flow", 0, 1)], "NEWS2 0."),
    ],
)
def test_oxygen_as_it_is_really_charted(review, charted, expected):
    found = review(*vitals(flow=None), *(only(*each) for each in charted))
    assert found.now.headline == expected
    assert (found.assessment.risk is None) == (" on " in expected)


def test_an_spo2_is_on_the_oxygen_that_is_charted_with_it(review):
    def taken_on(hours):
        found = review(*vitals(3), only("spo2", 97), only("flow", 10, hours))
        return found.snapshot["spo2_on_oxygen"].value

    assert (taken_on(0.98), taken_on(0.5)) == (True, False)


def test_oxygen_in_an_illness_months_ago_is_not_oxygen_now(review):
    found = review(*vitals(2400, flow=4))
    assert found.assessment.risk
    assert "Oxygen" not in note_text(found)


def test_a_flow_of_zero_does_not_extubate(review):
    tube = procedure("112798008", ago(hours=28))
    assert review(STAY, tube, *vitals(gcs=None, fio2=50)).snapshot["ventilated"].value


def test_a_patient_who_is_off_the_ventilator_and_on_air_is_not_said_to_be_on_it(review):
    period = {"start": ago(hours=25), "end": ago(hours=10)}
    ended = procedure("40617009", None, performedPeriod=period)
    found = review(STAY, ended, *vitals())
    assert found.now.headline == "NEWS2 0."
    assert "on a ventilator until recently" in found.assessment.reason
    assert review(STAY, ended, *vitals(gcs=None, flow=None)).state.severity.severe


def test_of_two_readings_that_may_be_the_latest_the_worse_counts(review):
    low, undated = only("systolic", 70), only("systolic", 70, time="2022-06-15")
    for chart in ([low, *vitals()], [*vitals(), low], [undated, *vitals(8)]):
        assert review(*chart).state.severity.severe
    assert "70 mmHg (3 points, 15 Jun 2022)" in note_text(review(undated))
    assert readings_age(review(undated).state) == "up to 12 h old"
    assert readings_age(review(*vitals(20), *vitals(flow=None)).state) == "1 h to 20 h old"


def test_what_was_not_assessed_is_said_beside_the_number(review):
    def said(*resources, **choices):
        return " ".join(review(*resources, **choices).as_json()["notices"])

    assert "only partly assessed" in said(only("temperature", 37))
    assert "not used in pregnancy" in said(condition("Z34.90", ago(20)), *vitals(pulse=150))
    assert "not checked: heart rate" in said(*vitals(pulse=1400))
    assert "showed severe illness: NEWS2 9" in said(STAY, *vitals(25, **SHOCK), model="admission")
    for chart in (vitals(25), vitals(100, **SHOCK), [*vitals(25, **SHOCK), *vitals()]):
        assert "When last measured" not in said(*chart)


def test_a_lactate_counts_as_it_is_shown(review):
    assert review(observation("2524-7", 36, "mg/dL")).state.severity.severe
    assert not review(*vitals(lactate=3.9)).state.severity.severe


def test_a_rising_need_for_oxygen_is_said_although_news2_stays_low(review):
    found = review(STAY, *vitals(30), *vitals(flow=60, fio2=100), model="admission")
    assert found.state.severity.news2 == (2, 2)
    said = card(found, "https://app.example/launch")
    for text in (said["summary"], said["detail"], " ".join(found.as_json()["notices"])):
        assert "now on 60 L/min, FiO₂ 100%" in text
    steady = review(STAY, *vitals(30, flow=2), *vitals(flow=2), model="admission")
    assert "now on" not in note_text(steady)


def test_a_reading_is_called_worse_than_usual_only_if_it_is(review):
    assert "worse" not in note_text(review(*vitals(), entries={"usual:systolic_bp": 85}))
    assert review(*vitals(flow=2), entries={"usual:oxygen_flow": 2}).assessment.risk
    vague = review(*vitals(flow=2), entries={"usual:supplemental_oxygen": "yes"})
    assert "cannot be compared" in note_text(vague)


def test_an_entered_condition_is_counted_or_else_named(review):
    charted = review(*vitals(), condition("I50.9"))
    entered = review(*vitals(), entries={"heart_failure": "yes"})
    assert entered.assessment.risk == charted.assessment.risk
    assert "does not count" not in note_text(entered) + note_text(charted)
    denied = review(*vitals(), condition("I50.9"), entries={"cardiovascular_disease": "no"})
    assert "does not count this patient's heart failure" in note_text(denied)


def test_a_tables_no_is_not_called_unrecorded(bedside, tmp_path):
    table, scored = tmp_path / "table.csv", tmp_path / "scored.csv"
    columns = "diabetes,copd,immunosuppression,hypertension,cardiovascular_disease,obesity"
    rest = "70,male" + ",no" * 8
    table.write_text(
        f"covid19,stroke,age,sex,{columns},chronic_kidney_disease,smoking\n"
        f"no,no,{rest}\n,yes,{rest}\n"
    )
    bedside("score", table, "-o", scored)
    _, denied, blank = scored.read_text().splitlines()
    assert "has COVID-19, and the table says No." in denied
    assert "which is not recorded" in blank
    assert "count this patient's stroke" in blank


def test_a_table_and_an_entry_agree_that_an_spo2_on_air_means_air(bedside, bundles, tmp_path):
    row = dict.fromkeys(bundles["diagnosis"].card.input_names, "no")
    row |= {"age": "70", "sex": "male", "spo2": "85", "spo2_on_oxygen": "no"}
    table, scored = tmp_path / "table.csv", tmp_path / "scored.csv"
    table.write_text(f"{','.join(row)}\n{','.join(row.values())}\n")
    bedside("score", table, "-o", scored)
    entries = Entries.given(row, bundles["diagnosis"].card)
    entered = Review(bundles["diagnosis"], ChartSummary.of_nobody(), entries)
    assert entered.assessment.reason in scored.read_text()


# From a normal value outwards.
WORSENING = [
    ("spo2", range(100, 60, -1)),
    ("flow", range(30)),
    ("breathing", range(16, 45)),
    ("breathing", range(16, 3, -1)),
    ("pulse", range(70, 180, 3)),
    ("pulse", range(70, 25, -3)),
    ("systolic", range(120, 50, -3)),
    ("systolic", range(120, 260, 5)),
    ("temperature", [each / 10 for each in range(370, 415, 2)]),
    ("temperature", [each / 10 for each in range(370, 330, -2)]),
    ("gcs", range(15, 2, -1)),
    ("lactate", range(1, 9)),
]


@given(st.data(), st.sampled_from(["diagnosis", "admission", "site"]), st.booleans())
def test_worsening_a_vital_sign_never_makes_an_output_more_reassuring(review, data, model, stay):
    others = {n: data.draw(st.none() | st.sampled_from(v[:8])) for n, v in dict(WORSENING).items()}
    name, values = data.draw(st.sampled_from(WORSENING))
    places = data.draw(
        st.lists(st.integers(0, len(values) - 1), min_size=2, max_size=2, unique=True)
    )
    visit = [encounter("IMP", ago(hours=5))] * stay
    milder, worse = (
        review(*visit, *vitals(**others | {name: values[place]}), model=model)
        for place in sorted(places)
    )
    was, now = milder.as_json(), worse.as_json()
    assert bool(now["now"]["severe"]) >= bool(was["now"]["severe"])
    assert (now["now"]["news2"] or [0, 20])[0] >= (was["now"]["news2"] or [0, 20])[0]
    assert now["risk"] is None or now["risk"] >= was["risk"] - 1e-9
    assert "is below the threshold" in note_text(milder) or "is below the" not in note_text(worse)
    assert not (now["now"]["severe"] and "below the threshold" in note_text(worse))
