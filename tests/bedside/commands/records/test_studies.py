"""`bedside cohort --study`, and what may be done with its table."""

import pytest

from tests.fhir_mapping.chart_records import (
    DETECTED,
    INTUBATION,
    NOT_DETECTED,
    ago,
    condition,
    covid_test,
    encounter,
    observation,
    procedure,
)
from tests.fixtures.exports import ONSET, after, outcomes, person, rows_of, write_export
from tests.fixtures.studies import FLU_TEST, INFLUENZA, READMISSION


@pytest.fixture
def cohort(bedside, tmp_path, monkeypatch, in_threads):
    monkeypatch.chdir(tmp_path)

    def run(study, *people):
        folder = write_export(tmp_path / "export", *people)
        result = bedside("cohort", folder, "-o", "cohort.csv", *["--study", study] * bool(study))
        assert result.exit_code == 0, result.output
        return result.output, rows_of(tmp_path / "cohort.csv")

    return run


def stay(first, last):
    return encounter("IMP", after(first), after(last))


def test_the_disease_and_the_days_are_the_studys(cohort):
    test = observation(FLU_TEST, DETECTED, time=ONSET)
    output, rows = cohort(
        INFLUENZA,
        person("died", test, deceasedDateTime=after(30)),
        person("died-later", test, deceasedDateTime=after(31)),
        person("ventilated", condition("J10.1", ONSET), procedure(INTUBATION, after(3))),
        person("recent", observation(FLU_TEST, DETECTED, time=ago(40))),
        person("too-recent", observation(FLU_TEST, DETECTED, time=ago(20))),
        person("negative", observation(FLU_TEST, NOT_DETECTED, time=ONSET)),
        person("covid", covid_test(ONSET)),
    )
    assert outcomes(rows) == {"died": 1, "died-later": 0, "ventilated": 1, "recent": 0}
    assert {row["influenza"] for row in rows} == {"true"}
    assert "2 ended in death or invasive ventilation within 30 days" in output
    assert "COVID" not in output


def test_readmission_is_counted_from_each_discharge(cohort):
    _, rows = cohort(
        READMISSION,
        person("back", stay(0, 5), stay(35, 36), condition("I50.9", after(20))),
        person("late", stay(0, 5), stay(36, 37)),
        person("moved", stay(0, 5), stay(5, 9)),
        person("seen", stay(0, 5), encounter("EMER", after(9), after(9, 3))),
        person("died", stay(0, 5), deceasedDateTime=after(4)),
        person("just-left", stay(180, 190)),
    )
    assert [(row["patient"], row["at"], row["outcome"]) for row in rows] == [
        ("back", after(5), "1"),
        ("back", after(36), "0"),
        ("late", after(5), "0"),
        ("late", after(37), "0"),
        ("moved", after(9), "0"),
        ("seen", after(5), "0"),
    ]
    assert [row["heart_failure"] for row in rows[:2]] == ["", "true"]


def test_with_dates_alone_the_next_day_is_a_readmission(cohort):
    def on(first, last, kind="IMP"):
        return encounter(kind, after(first)[:10], after(last)[:10])

    _, rows = cohort(
        READMISSION,
        person("back", on(0, 5), on(6, 8)),
        person("moved", on(0, 5), on(5, 8)),
        person("overnight", condition("I10"), on(0, 0, "EMER"), on(1, 8)),
    )
    found = [(row["patient"], row["outcome"], row["prior_emergency_visits"]) for row in rows]
    assert [each[:2] for each in found] == [
        ("back", "1"),
        ("back", "0"),
        ("moved", "0"),
        ("overnight", "0"),
    ]
    assert found[-1][2] == "0"  # the emergency visit is part of the stay


@pytest.mark.parametrize(
    ("label", "code", "stays"), [("stroke", "I63", 1), ("heart failure", "I50", 2)]
)
def test_only_a_chronic_disease_is_that_of_a_later_stay(cohort, tmp_path, label, code, stays):
    (study := tmp_path / "study.toml").write_text(
        f'start = "admission"\ndisease = {{ label = "{label}", codes = ["icd10cm|{code}"] }}\n'
        'outcome = { events = ["death"], days = 30 }'
    )
    records = [stay(0, 5), condition(f"{code}.9", ONSET), stay(120, 125)]
    output, rows = cohort(study, person("twice", *records))
    assert len(rows) == stays
    assert ("to be acute" in output) == (stays == 1)


@pytest.mark.parametrize(
    ("made_for", "used_for"),
    [
        (INFLUENZA, ["validate"]),
        (INFLUENZA, ["recalibrate"]),
        (INFLUENZA, ["train"]),
        (INFLUENZA, ["train", "--study", READMISSION]),
        (None, ["train", "--study", INFLUENZA]),
        (None, ["train", "--study", READMISSION]),
    ],
)
def test_a_table_of_one_study_is_refused_for_another(bedside, cohort, made_for, used_for):
    cohort(made_for, person("both", covid_test(ONSET), condition("J10.1", ONSET)))
    result = bedside(*used_for, "cohort.csv", "--outcome", "outcome", "-o", "out")
    assert result.exit_code == 1
    assert f"adults with {'influenza' if made_for else 'COVID-19'}, but the model" in result.output
