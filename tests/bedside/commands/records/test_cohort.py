import gzip
import json
import re

import pytest

from feature_catalogue import CATALOGUE
from fhir_mapping.bulk import shards
from fhir_mapping.sources.files import ndjson
from tests.fhir_mapping.chart_records import (
    INTUBATION,
    ago,
    concept,
    condition,
    covid_test,
    encounter,
    medication,
    observation,
    order,
    procedure,
    spo2,
)
from tests.fixtures.exports import ONSET, after, outcomes, person, rows_of, write_export

ICD10_PCS = "http://www.cms.gov/Medicare/Coding/ICD10"


@pytest.fixture
def cohort(bedside, tmp_path, in_threads):
    def run(*people, options=(), damage=lambda folder: None):
        folder, table = write_export(tmp_path / "export", *people), tmp_path / "cohort.csv"
        damage(folder)
        result = bedside("cohort", folder, "-o", table, *options)
        return result, rows_of(table) if table.exists() else None

    return run


def test_the_outcome_is_death_or_ventilation_within_90_days(cohort):
    test = covid_test(ONSET)
    _, rows = cohort(
        person("fine", test, procedure(INTUBATION, after(-30))),
        person("cpap", test, procedure("47545007", after(3))),
        person("died", test, deceasedDateTime=after(90)),
        person("died-later", test, deceasedDateTime=after(91)),
        person("died-that-day", test, deceasedDateTime=ONSET[:10]),
        person("ventilated", test, procedure(INTUBATION, after(3))),
        person("in-error", test, procedure(INTUBATION, after(3), status="entered-in-error")),
    )
    events = {"died", "died-that-day", "ventilated"}
    assert outcomes(rows) == {
        id: id in events for id in [*events, "fine", "cpap", "died-later", "in-error"]
    }


def test_a_row_holds_nothing_later_than_the_first_evidence(cohort):
    _, [row] = cohort(
        person(
            "007",
            condition("U07.1", after(1)),
            covid_test(ONSET),
            condition("I10"),
            condition("I50.9", after(hours=1)),
            spo2(96, after(hours=-1)),
            spo2(80, after(hours=1)),
            observation("1988-5", 200, "mg/L", after(hours=-1), issued=after(hours=1)),
        )
    )
    assert list(row) == ["patient", "at", *CATALOGUE, "bedside_study", "synthetic", "outcome"]
    shown = [
        row[name] for name in ("patient", "at", "hypertension", "heart_failure", "spo2", "crp")
    ]
    assert shown == ["007", ONSET, "true", "false", "96", ""]


def test_a_longer_window_lets_an_older_result_in(cohort):
    glucose = observation("2345-7", 140, "mg/dL", after(-100))
    _, [row] = cohort(person("p", covid_test(ONSET), glucose), options=["--window", "glucose=365d"])
    assert row["glucose"] == "140"


def test_episodes_are_90_days_apart_and_kept_between_since_and_until(cohort):
    tests = [covid_test(ago(days)) for days in (600, 500, 450, 410, 200)]
    _, rows = cohort(
        person("p", *tests), options=["--since", ago(500)[:10], "--until", ago(410)[:10]]
    )
    assert [row["at"] for row in rows] == [ago(500), ago(410)]


def test_an_onset_backdated_later_does_not_split_an_episode(cohort):
    backdated = condition("U07.1", after(30), onsetDateTime=after(-85))
    _, rows = cohort(person("p", covid_test(ONSET), covid_test(after(10)), backdated))
    assert [row["at"] for row in rows] == [ONSET]


def test_history_that_cannot_be_shown_to_predate_a_row_is_unknown(cohort):
    earlier, undated = condition("I50.9"), condition("I50.9", None)
    cases = {
        "undated": ("", undated),
        "also-dated": ("true", undated, earlier),
        "that-month": ("", condition("I50.9", ONSET[:7])),
        "that-day": ("", condition("I50.9", ONSET[:10])),
        "month-before": ("true", condition("I50.9", after(-40)[:7])),
        "inactive": ("", condition("I50.9", clinical="inactive")),
        "ended-before": ("false", earlier | {"abatementDateTime": after(-9)}),
        "undated-ended": ("false", undated | {"abatementDateTime": after(-9)}),
        "ended-after": ("true", earlier | {"abatementDateTime": after(9)}),
    }
    past = [covid_test(ONSET), condition("I10")]
    _, rows = cohort(*(person(id, *past, *records) for id, (_, *records) in cases.items()))
    assert {row["patient"]: row["heart_failure"] for row in rows} == {
        id: value for id, (value, *_) in cases.items()
    }


def test_a_time_dated_to_a_month_counts_where_any_of_its_days_would(cohort):
    test, month = covid_test(ONSET), lambda days: after(days)[:7]
    _, rows = cohort(
        person("died-that-month", test, deceasedDateTime=month(0)),
        person("died-after", test, deceasedDateTime=month(120)),
        person("died-about-day-90", test, deceasedDateTime=month(90)),
        person("ventilated", test, procedure(INTUBATION, month(30))),
        person("ventilated-that-month", test, procedure(INTUBATION, month(0))),
        person("and-died", test, procedure(INTUBATION, after(3)), deceasedBoolean=True),
        person("diagnosed-that-month", condition("U07.1", month(0))),
        person("and-tested", condition("U07.1", month(0)), test),
    )
    events = dict.fromkeys(["died-that-month", "ventilated", "and-died"], 1)
    assert outcomes(rows) == {**events, "died-after": 0, "and-tested": 0}
    assert {row["at"] for row in rows} == {ONSET}


def test_an_intubation_for_surgery_is_not_the_outcome(cohort):
    def tube(time=None, **fields):
        return procedure(INTUBATION, time or after(40), **fields)

    def lasting(resource, hours):
        period = {"start": after(40), "end": after(40, hours)}
        return resource | {"performedDateTime": None, "performedPeriod": period}

    part = {"partOf": [{"reference": "Procedure/main"}]}
    appendectomy = procedure("80146002", after(40), id="main")
    surgical = {"category": concept("387713003")}
    stay = encounter("IMP", after(39), after(46), id="stay")
    in_stay = {"encounter": {"reference": "Encounter/stay"}}

    def named(text):
        return appendectomy | {"code": {"text": text}}

    for_surgery = {
        "just-after-its-start": [tube(after(40, 0.25)), appendectomy],
        "in-a-long-stay": [tube(**part, **in_stay), appendectomy | in_stay, stay],
        "hernia": [tube(**part), named("Repair of inguinal hernia")],
        "billed": [tube(), procedure("0DTJ4ZZ", after(40), ICD10_PCS)],
        "part-of": [tube(**part), appendectomy],
        "reason": [tube(reasonCode=[concept("50697003")])],
        "in-words": [tube(reasonCode=[{"text": "General anaesthesia"}])],
        "during": [tube(after(40, 1)), lasting(procedure("1", None, **surgical), 3)],
        "that-day": [tube(after(40)[:10]), appendectomy],
        "woken": [lasting(tube(**part), 5), appendectomy],
    }
    for_illness = {
        "part-of-other-care": [tube(**part), procedure("305351004", after(40), id="main")],
        "part-of-nothing-known": [tube(**part)],
        "consulted": [tube(), named("Anesthesia consultation")],
        "complication": [tube(reasonCode=[{"text": "Aspiration pneumonia after surgery"}])],
        "later-in-the-stay": [tube(after(40, 12), **in_stay), appendectomy | in_stay, stay],
        "days-later": [tube(after(43)), appendectomy],
        "again": [tube(**part), tube(after(42)), appendectomy],
        "not-woken": [lasting(tube(**part), 72), appendectomy],
        "billed-as-days": [procedure("5A1955Z", after(40), ICD10_PCS), appendectomy],
        "failure": [tube(reasonCode=[concept("65710008")]), appendectomy],
        "resuscitated": [tube(**part), procedure("89666000", after(40), id="main")],
        "central-line": [tube(), procedure("233527006", after(40), **surgical)],
        "filed-as-surgery": [tube(**surgical)],
    }
    everyone = for_surgery | for_illness
    _, rows = cohort(*(person(id, covid_test(ONSET), *each) for id, each in everyone.items()))
    assert outcomes(rows) == {id: id in for_illness for id in everyone}


def test_everyone_left_out_is_counted_with_the_reason(cohort):
    test = covid_test(ONSET)
    result, rows = cohort(
        person("child", test, birthDate="2010-01-01"),
        person("ageless", test, birthDate=None),
        person("recent", covid_test(ago(89)), deceasedDateTime=ago(80)),
        person("undated", condition("U07.1", None)),
        person("late", condition("U07.1", ONSET, onsetDateTime=after(-60))),
        person("dead", test, deceasedBoolean=True),
        person("autopsy", test, deceasedDateTime=after(-2)),
        person("on-a-ventilator", test, procedure(INTUBATION, after(hours=-3))),
        person("merged", test, link=[{"type": "replaced-by"}]),
    )
    assert rows == []
    assert len(re.findall(r"^ +1  (?:patients|episodes)", result.stdout, re.MULTILINE)) == 9


def test_the_export_ends_when_its_manifest_says(cohort):
    def add_manifest(folder):
        (folder / "manifest.json").write_text(json.dumps({"transactionTime": ago(-60)}))

    _, rows = cohort(person("p", covid_test(ago(40))), damage=add_manifest)
    assert outcomes(rows) == {"p": 0}


@pytest.mark.parametrize(
    ("record", "patients"),
    [
        (encounter("AMB", ago(-300), status="planned"), 9),
        (spo2(95, "2202-01-01"), 9),
        (spo2(95, ago(-365)), 1),
        (spo2(95, ago(-365)), 2),
    ],
)
def test_bookings_and_mistyped_years_do_not_move_the_exports_end(cohort, record, patients):
    people = [person(f"p{n}", covid_test(ago(40)), *[record] * 5) for n in range(patients)]
    result, rows = cohort(*people, person("earlier", covid_test(ago(90))))
    assert outcomes(rows) == {"earlier": 0}
    assert f"ends on {ago()[:10]}" in result.stdout


def test_the_admission_cohort(cohort):
    test, stay = covid_test(ONSET), encounter("IMP", after(2), after(9))
    arrival = encounter("EMER", after(2, -5), after(2))
    vitals = [spo2(85, after(2, -4)), spo2(97, after(2, 3))]
    result, rows = cohort(
        person("died", test, arrival, stay, *vitals, deceasedDateTime=after(9)),
        person("died-at-home", test, stay, deceasedDateTime=after(20)),
        person("at-home", test, arrival),
        person("caught-it-there", covid_test(after(6)), stay),
        person("never-closed", test, encounter("IMP", after(2))),
        person("left-after-the-end", test, encounter("IMP", after(2), ago(-9))),
        person(
            "moved",
            test,
            stay,
            encounter("ICU", after(9), after(12), "urn:local"),
            deceasedDateTime=after(12),
        ),
        person("died-that-month", test, stay, deceasedDateTime=after(9)[:7]),
        person("ventilated", test, stay, procedure(INTUBATION, after(2, 2))),
        options=["--admission"],
    )
    assert outcomes(rows) == {"died": 1, "died-at-home": 0}
    assert (rows[0]["at"], rows[0]["spo2"]) == (after(2, 19), "85")
    assert len(re.findall(r"^ +[12]  episodes", result.stdout, re.MULTILINE)) == 5


@pytest.mark.parametrize("options", [[], ["--admission"]])
def test_a_table_cannot_judge_a_model_of_another_outcome(cohort, bedside, tmp_path, options):
    stay = encounter("IMP", after(1), after(9))
    cohort(person("p", covid_test(ONSET), stay), options=options)
    table, check = tmp_path / "cohort.csv", tmp_path / "check"
    result = bedside("validate", table, "--model", "inpatient", "--outcome", "outcome", "-o", check)
    assert result.exit_code == 1
    assert "but the model is of death or invasive ventilation in hospital" in result.output


def test_faults_and_unmapped_things_are_reported(cohort, monkeypatch):
    def damage(folder):
        with (folder / "Observation.ndjson").open("a") as file:
            file.write('\n{"resourceType": "Observ\n{"resourceType": "Observation"}\n')

    monkeypatch.setattr(ndjson, "BLOCK_BYTES", 100)
    records = [
        covid_test(ONSET),
        observation("6690-2", 7, "THOU", after(-1)),
        observation("K", 4, "mmol/L", ONSET, "urn:lab"),
        encounter("4", after(-9), after(-8), "urn:epic"),
    ]
    result, [row] = cohort(person("=1+1", *records), damage=damage)
    assert row["patient"] == "'=1+1"
    assert all(text in result.stdout for text in ["THOU  wbc", "urn:lab|K", "urn:epic|4"])
    assert re.search(r"wbc +0.0% +0.0% +0.0% +100.0%", result.stdout)
    assert "2\n  Observation.ndjson, line 8\n  Observation.ndjson, line 9\n" in result.stderr


def test_shards_that_are_written_in_many_batches_give_the_same_table(
    bedside, cohort, tmp_path, monkeypatch
):
    people = [person(f"p{n}", covid_test(after(n)), spo2(60 + n, after(n))) for n in range(30)]
    _, rows = cohort(*people)
    monkeypatch.setattr(ndjson, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(shards, "_UNWRITTEN_BYTES", 2000)
    bedside("cohort", tmp_path / "export", "-o", tmp_path / "batched.csv")
    assert len(rows) == 30
    assert rows_of(tmp_path / "batched.csv") == rows


def test_a_damaged_file_stops_the_run_with_nothing_written(cohort):
    def damage(folder):
        (folder / "More.ndjson.gz").write_bytes(gzip.compress(b"{}\n" * 99)[:-9])

    result, rows = cohort(person("p", covid_test(ONSET)), damage=damage)
    assert (result.exit_code, rows) == (1, None)
    assert "More.ndjson.gz is damaged" in result.stderr


def test_a_cluster_that_loses_a_worker_gives_the_same_table(
    bedside, cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(ndjson, "BLOCK_BYTES", 5000)
    people = [person(f"p{n}", covid_test(after(n)), spo2(60 + n % 40, after(n))) for n in range(99)]
    folder = write_export(tmp_path / "export", *people)
    bedside("cohort", folder, "-o", tmp_path / "here.csv")
    with cluster.losing_a_worker():
        bedside("cohort", folder, "-o", tmp_path / "there.csv", "--scheduler", cluster.address)
    assert len(rows_of(tmp_path / "here.csv")) == 99
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_a_row_has_the_medicines_of_its_time_and_no_hindsight(cohort):
    def ill(id, *orders, **fields):
        return person(id, covid_test(ONSET), condition("J06.9"), *orders, **fields)

    named = {"reference": "Medication/tacrolimus"}
    result, rows = cohort(
        [medication("198377", id="tacrolimus")],
        ill("taking", order(named)),
        ill("ended-later", order(named, status="stopped", end=after(5))),
        ill("ended-before", order(named, status="stopped", end=after(-60))),
        ill("stopped", order(named, status="stopped")),
        ill("stopped-at-death", order(named, status="stopped"), deceasedDateTime=after(0, 9)),
        ill("written-later", order(named, after(0, 1), start=after(-9))),
        ill("written-that-day", order(named, ONSET[:10])),
        ill("undated", order(named, None)),
        ill("unresolved", order({"reference": "Medication/lost"})),
    )
    expected = {"taking": "true", "ended-later": "true"}
    expected |= {"ended-before": "false", "written-later": "false"}
    assert len(rows) == 9
    assert "Medications that the export lacks: 1." in result.output
    for row in rows:
        found = {row["conventional_immunosuppressant"], row["immunosuppression"]}
        assert found == {expected.get(row["patient"], "")}, row["patient"]


def test_an_export_without_medicines_has_history_from_diagnoses_alone(cohort):
    result, (row,) = cohort(person("a", covid_test(ONSET), condition("E11.9")))
    assert (row["diabetes"], row["immunosuppression"], row["statin"]) == ("true", "false", "")
    assert "History is from diagnoses alone" in result.output
