"""An export that has lost something never gives an outcome that is a false 0."""

import json
import random
import shutil

import pytest

from tests.fhir_mapping.chart_records import (
    INTUBATION,
    ago,
    bundle,
    condition,
    covid_test,
    procedure,
)
from tests.fixtures.exports import ONSET, after, outcomes, person, rows_of, write_export
from tests.fixtures.fhir_server import outcome

WHOLE = {f"p{n}": int(n < 8) for n in range(20)}


class Folder:
    """An export of 20 episodes, whose 8 ventilations are in a file of their own."""

    def __init__(self, tmp_path, bedside):
        self.bedside, self.table = bedside, tmp_path / "cohort.csv"
        people = [person(id, covid_test(ONSET), condition("I10", id=f"c-{id}")) for id in WHOLE]
        self.path = write_export(tmp_path / "export", *people)
        self.ventilations = [
            person(id, procedure(INTUBATION, after(3), id=f"v-{id}"))[1]
            for id in WHOLE
            if WHOLE[id]
        ]
        self.write("Procedure.2.ndjson", *self.ventilations)

    def write(self, name, *lines):
        text = "".join(f"{each if type(each) is str else json.dumps(each)}\n" for each in lines)
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.path / name).write_text(text)

    def remove(self, *names):
        for name in names:
            (self.path / name).unlink()

    def add_manifest(self, encoding="utf-8", **fields):
        output = [
            {"type": path.name.partition(".")[0], "url": path.name, "count": len(self.lines(path))}
            for path in self.path.glob("*.ndjson")
        ]
        manifest = {"transactionTime": ago(), "output": output} | fields
        (self.path / "manifest.json").write_text(json.dumps(manifest), encoding)

    def lines(self, name):
        return (self.path / name).read_text().splitlines()

    def run(self, path=None):
        self.table.unlink(missing_ok=True)
        self.result = self.bedside("cohort", path or self.path, "-o", self.table)
        assert self.result.exit_code == 0 or self.result.stderr.startswith("Error: ")
        return outcomes(rows_of(self.table)) if self.table.exists() else None

    def assert_refused(self, cause):
        assert (self.run(), self.result.exit_code) == (None, 1)
        assert cause in self.result.stderr


@pytest.fixture
def export(tmp_path, bedside, in_threads):
    return Folder(tmp_path, bedside)


def without(*ids):
    return {id: event for id, event in WHOLE.items() if id not in ids}


def cut(resource):
    return json.dumps(resource)[:-20]


@pytest.mark.parametrize("name", ["Procedure.2", "Observation", "Condition", "Encounter"])
def test_a_file_that_the_manifest_lists_must_be_there(export, name):
    export.add_manifest()
    export.remove(f"{name}.ndjson")
    export.assert_refused(f"lists {name}.ndjson, which is not there")


def test_a_file_must_hold_what_the_manifest_counts(export):
    export.add_manifest()
    export.write("Procedure.2.ndjson", *export.ventilations[:7])
    export.assert_refused("counts 11 Procedure records, but 10 are there")


def test_an_export_of_recent_changes_is_not_whole(export):
    export.add_manifest(request="http://localhost/fhir/$export?_since=2022-01-01")
    export.assert_refused("_since")


def test_a_type_may_be_absent_only_if_the_manifest_says_that_there_was_none(export):
    export.remove("Procedure.ndjson", "Procedure.2.ndjson")
    export.assert_refused("none holds Procedure records")
    export.add_manifest(request="http://localhost/fhir/$export")
    export.assert_refused("It has no Procedure records")
    export.add_manifest(request="http://localhost/fhir/$export?_type=Patient,Procedure")
    assert export.run() == dict.fromkeys(WHOLE, 0)


def test_with_no_observations_their_features_are_blank(export):
    export.remove("Observation.ndjson")
    export.assert_refused("none holds Observation records")
    export.write("Condition.2.ndjson", *(person(id, condition("U07.1", ONSET))[1] for id in WHOLE))
    assert export.run() == WHOLE
    assert {(row["smoking"], row["diabetes"]) for row in rows_of(export.table)} == {("", "false")}


def test_a_servers_error_is_refused_and_its_warning_is_not(export):
    export.write("errors/1.ndjson", outcome("processing", "A routine caution", "warning"))
    assert export.run() == WHOLE
    export.write("errors/2.ndjson", outcome("exception", "Out of space", "fatal"))
    export.assert_refused("Out of space")


def test_a_manifest_with_a_byte_order_mark_ends_the_export(export):
    export.add_manifest("utf-8-sig", transactionTime=after(30))
    export.remove("Procedure.2.ndjson")
    assert export.run() == {}
    assert "20  episodes that began under 90 days" in export.result.stdout
    assert "Procedure.2.ndjson, which is not there" in export.result.stderr


@pytest.mark.parametrize("name", ["Procedure.ndjson.txt", "more/2.ndjson", "Procedure.json"])
def test_files_are_read_however_they_were_saved(export, name):
    export.remove("Procedure.2.ndjson")
    export.write(name, bundle(*export.ventilations))
    assert export.run() == WHOLE
    assert export.run(shutil.make_archive(export.path, "zip", export.path)) == WHOLE


def test_a_file_of_records_that_is_not_read_is_refused(export):
    (export.path / "Procedure.2.ndjson").rename(export.path / "Procedure.2.part")
    export.assert_refused("Procedure.2.part was ignored")


@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize(
    "subject", [{"reference": "urn:uuid:other"}, {"identifier": {"value": "1"}}, None]
)
def test_an_event_that_could_be_anyones_is_refused(export, subject, count):
    astray = [each | {"subject": subject} for each in export.ventilations[:count]]
    export.write("Procedure.2.ndjson", *astray, *export.ventilations[count:])
    export.assert_refused("Procedure/v-p0" if count == 1 else "Procedure")


@pytest.mark.parametrize("spoil", [cut, lambda resource: resource | {"code": "intubation"}])
def test_a_few_bad_records_leave_out_their_patients_and_more_are_refused(export, spoil):
    good = export.ventilations
    export.write("Procedure.2.ndjson", *map(spoil, good[:2]), *good[2:])
    assert export.run() == without("p0", "p1")
    assert "2  patients with COVID-19 whose outcome may be" in export.result.stdout
    export.write("Procedure.2.ndjson", *map(spoil, good))
    export.assert_refused("Procedure.2.ndjson, line 1")


def test_bad_records_may_not_hold_most_of_the_events_however_many_the_patients(export):
    export.write("Patient.2.ndjson", *(person(f"q{n}")[0] for n in range(400)))
    export.write("Procedure.2.ndjson", *map(cut, export.ventilations))
    export.assert_refused("8 patients with COVID-19 whose outcome may be")


def test_dates_that_are_not_fhirs_do_not_empty_the_events_or_the_cohort(export):
    misdated = [each | {"performedDateTime": "30/11/2021"} for each in export.ventilations]
    export.write("Procedure.2.ndjson", *misdated)
    export.assert_refused("8 episodes whose death or ventilation is in doubt")
    export.remove("Observation.ndjson")
    export.write(
        "Condition.2.ndjson", *(person(id, condition("U07.1", "27/11/21"))[1] for id in WHOLE)
    )
    export.assert_refused("20 patients whose COVID-19 has no date")


def test_a_failed_download_is_not_a_file_of_no_records(export):
    export.write("Procedure.2.ndjson", {"resourceType": "Binary", "data": "e30="})
    export.assert_refused("Procedure.2.ndjson holds a Binary")
    export.write("Procedure.2.ndjson")
    export.assert_refused("Procedure.2.ndjson is empty")
    export.add_manifest()
    assert export.run() == dict.fromkeys(WHOLE, 0)


def test_a_file_that_stops_in_mid_line_is_refused(export):
    (export.path / "Procedure.2.ndjson").write_text(cut(export.ventilations[0]))
    export.assert_refused("line 1, is malformed or cut short")


def test_a_patient_whose_own_resource_is_lost_is_left_out(export):
    _, second, *rest = export.lines("Patient.ndjson")
    export.write("Patient.ndjson", second[:-9], *rest)
    assert export.run() == without("p0", "p1")


def test_an_event_under_a_merged_id_does_not_make_a_survivor(export):
    link = [{"type": "replaced-by", "other": {"reference": "Patient/p19"}}]
    export.write("old.ndjson", *person("old", procedure(INTUBATION, after(3)), link=link))
    assert export.run() == without("p19")


def test_a_later_export_retracts_and_deletes(export):
    retracted = export.ventilations[0] | {"status": "entered-in-error", "meta": {"versionId": "2"}}
    deletion = {"request": {"method": "DELETE", "url": "Procedure/v-p1"}}
    export.write("a.ndjson", retracted, {"resourceType": "Bundle", "entry": [deletion]})
    assert export.run() == WHOLE | {"p0": 0, "p1": 0}


@pytest.mark.parametrize("name", ["a.ndjson", "Procedure.3.ndjson"])
def test_a_later_version_moves_an_event_to_another_patient(export, name):
    moved = {"subject": {"reference": "Patient/p19"}, "meta": {"versionId": "2"}}
    export.write(name, export.ventilations[0] | moved)
    assert export.run() == WHOLE | {"p0": 0, "p19": 1}


def test_bad_results_may_not_take_the_patients_with_events(export):
    export.write("Patient.2.ndjson", *(person(f"q{n}")[0] for n in range(400)))
    results = [person(id, covid_test(ONSET))[1] | {"code": "?"} for id in WHOLE if WHOLE[id]]
    export.write("Observation.2.ndjson", *results)
    export.assert_refused("8 patients with COVID-19 whose outcome may be")


def test_a_strangers_diagnosis_is_counted_and_refuses_nothing(export):
    export.write("Condition.2.ndjson", person("stranger", condition("I10"))[1])
    assert export.run() == WHOLE
    assert "1  other patients with a malformed record, or no Patient" in export.result.stdout


def test_a_few_undated_diagnoses_do_not_refuse_a_short_period(export, bedside):
    people = [person(f"q{n}", condition("U07.1", None)) for n in range(4)]
    export.write("more.ndjson", *(record for each in people for record in each))
    result = bedside("cohort", export.path, "--since", after(1)[:10], "-o", export.table)
    assert result.exit_code == 0
    assert "20  episodes before --since" in result.stdout


def test_a_ventilation_that_cannot_be_taken_at_face_value_is_no_outcome(export):
    doubted = export.ventilations[0] | {"modifierExtension": [{"url": "urn:x"}]}
    export.write("Procedure.2.ndjson", doubted, *export.ventilations[1:])
    assert export.run() == without("p0")


@pytest.mark.parametrize("seed", range(30))
def test_losing_or_cutting_any_one_line_changes_no_outcome(export, seed):
    chance = random.Random(seed)
    export.add_manifest()
    name = chance.choice(["Procedure.2", "Procedure.2", "Patient", "Condition", "Observation"])
    lines = export.lines(f"{name}.ndjson")
    place = chance.randrange(len(lines))
    kept = lines[place][: chance.randrange(len(lines[place]))]
    lines[place : place + 2] = [
        chance.choice(["", "\n"]).join([kept, *lines[place + 1 : place + 2]])
    ]
    export.write(f"{name}.ndjson", *lines)
    assert (export.run() or {}).items() <= WHOLE.items()


def test_labs_refuses_an_export_that_has_lost_observations(export, bedside, tmp_path):
    export.add_manifest()
    export.write("Observation.ndjson", *export.lines("Observation.ndjson")[:5])
    result = bedside("labs", "evaluate", export.path, "-o", tmp_path / "report")
    assert result.exit_code == 1
    assert "counts 23 Observation records, but 5 are there" in result.stderr
