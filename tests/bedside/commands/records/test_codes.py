"""From an export with local codes, through a checked sheet, to a cohort that counts them."""

import csv
import gzip
import json
import tomllib
from pathlib import Path

import pytest

from tests.fhir_mapping.chart_records import ago, condition, covid_test, encounter, observation
from tests.fixtures.exports import ONSET, person, rows_of, write_export
from tests.fixtures.manual import commands, read_page

LOCAL = "urn:oid:1.2.840.99"
SITE = """base_url = "https://bedside.example.org"
[[ehr]]
issuer = "https://ehr.example.org/fhir"
client_id = "bedside"
"""
LIST, MAP = commands(read_page("own-records.md").partition("## Map local codes")[2])[:2]


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch, in_threads):
    monkeypatch.chdir(tmp_path)
    Path("site.toml").write_text(SITE)


def local(code, display):
    return {"coding": [{"system": LOCAL, "code": code, "display": display}]}


def problem(code, display):
    return condition("J06.9") | {"code": local(code, display)}


def result(code, display, value, unit):
    return observation("2345-7", value, unit, ONSET) | {"code": local(code, display)}


def sheet(bedside, *people):
    write_export(Path("export"), *people)
    done = bedside(*LIST)
    assert done.exit_code == 0, done.output
    return rows_of(Path("codes.csv"))


def save(rows, **dialect):
    with Path("codes.csv").open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def check_all(rows):
    return [row | {"checked": "yes"} for row in rows]


def add_to_site(bedside):
    *words, redirection, site = MAP
    done = bedside(*words)
    assert (done.exit_code, redirection) == (0, ">>"), done.output
    Path(site).write_text(SITE + done.stdout)
    return tomllib.loads(done.stdout)["ehr"]["mapping"]


def cohort(bedside):
    done = bedside("cohort", "export", "--config", "site.toml", "-o", "cohort.csv")
    assert done.exit_code == 0, done.output
    return rows_of(Path("cohort.csv")), done.stderr


def row(code="A7", type="Condition", suggested="copd", checked="yes", **more):
    named = {"system": LOCAL, "code": code, "resource_type": type, "suggested": suggested}
    return named | {"checked": checked, "key": f"{LOCAL}|{code}"} | more


def test_cohort_prints_no_records_own_text(bedside):
    code = {"coding": [{"system": LOCAL, "code": "9"}], "text": "COPD, says Mrs Jones"}
    write_export(Path("export"), person("a", covid_test(ONSET), problem("", "") | {"code": code}))
    done = bedside("cohort", "export", "-o", "cohort.csv")
    assert f"may be under {LOCAL}|9" in done.output
    assert "Jones" not in done.output


def test_local_codes_units_and_classes_are_found_checked_and_counted(bedside):
    visit = encounter("AMB", ago(300), ago(299))
    records = [
        covid_test(ONSET),
        problem("0042", "COPD, severe"),
        problem("77", "Family history of diabetes"),
        result("GLU", "Glucose, serum", 180, "mg/dL"),
        observation("1988-5", 3, "MG PER DL", ONSET),
        visit | {"class": {"system": LOCAL, "code": "3", "display": "Inpatient"}},
    ]
    again = problem("0042", "COPD, severe")
    rows = sheet(bedside, person("a", *records, again), person("b", covid_test(ONSET), again))
    assert list(rows[0])[:7] == [
        *("system", "code", "display", "resource_type", "records", "patients", "suggested")
    ]
    assert [(r["code"], r["records"], r["patients"], r["suggested"]) for r in rows[:5]] == [
        ("0042", "3", "2", "copd"),
        ("MG PER DL", "1", "1", "mg/dL"),
        ("3", "1", "1", "inpatient"),
        ("GLU", "1", "1", "glucose"),
        ("77", "1", "1", ""),
    ]
    _, warned = cohort(bedside)
    assert f"copd is found in 0 of 2 episodes, and may be under {LOCAL}|0042" in warned
    assert "bedside codes export" in warned

    unchecked = bedside("mapping", "codes.csv")
    assert (unchecked.exit_code, unchecked.stdout) == (1, "")
    save(check_all(rows))
    add_to_site(bedside)
    (first, _), warned = cohort(bedside)
    names = ("copd", "diabetes", "glucose", "crp", "prior_admissions")
    assert [first[name] for name in names] == ["true", "false", "180", "30", "1"]
    assert "bedside codes" not in warned
    bedside(*LIST, "--config", "site.toml")
    assert not any(each["suggested"] for each in rows_of(Path("codes.csv")))


def test_synthea_with_local_diabetes_and_copd_gives_the_same_cohort_once_mapped(bedside, data):
    """Without its results and orders, which would take most of the time."""
    Path("export").mkdir()
    for type in ("Patient", "Encounter", "Procedure"):
        name = f"{type}.ndjson.gz"
        Path("export", name).symlink_to(data / "synthea-export" / name)
    with gzip.open(data / "synthea-export/Condition.ndjson.gz") as file:
        conditions = [json.loads(line) for line in file]

    def export():
        lines = "".join(f"{json.dumps(each)}\n" for each in conditions)
        Path("export/Condition.ndjson").write_text(lines)

    export()
    standard, _ = cohort(bedside)
    renamed = {"44054006": "0001", "185086009": "0002", "87433001": "0003"}
    for coding in (each["code"]["coding"][0] for each in conditions):
        if coding["code"] in renamed:
            coding.update(system=LOCAL, code=renamed[coding["code"]])
    export()
    unmapped, warned = cohort(bedside)
    assert ["true" in {each["copd"] for each in rows} for rows in (standard, unmapped)] == [1, 0]
    assert "copd is found in 0 of" in warned

    bedside(*LIST)
    rows = rows_of(Path("codes.csv"))
    save([*check_all(rows[:3]), *rows[3:]])
    added = add_to_site(bedside)["add_codes"]
    assert {name: len(codes) for name, codes in added.items()} == {"diabetes": 1, "copd": 2}
    assert cohort(bedside)[0] == standard


def test_a_feature_that_is_implausibly_rare_is_named_though_no_wording_suggests_it(bedside):
    people = (person(f"p{n}", covid_test(ONSET), problem("9", "Z9")) for n in range(40))
    write_export(Path("export"), *people)
    _, warned = cohort(bedside)
    assert "diabetes is found in 0 of 40 episodes, which is implausibly few" in warned
    assert "copd" not in warned


def test_every_coding_and_component_is_listed_and_a_medication_by_its_orders(bedside):
    two = problem("A", "Gout")
    two["code"]["coding"] += local("B", "Podagra")["coding"]
    parts = [{"code": local("S", "Systolic BP"), "valueQuantity": {"value": 90, "unit": "mmHg"}}]
    panel = result("P", "Vitals", 1, "") | {"component": parts}
    drug = {"resourceType": "Medication", "id": "m", "code": local("M", "WARFARIN 5 MG TAB")}
    order = {"resourceType": "MedicationRequest", "status": "active", "intent": "order"}
    order["medicationReference"] = {"reference": "Medication/m"}
    rows = sheet(bedside, person("a", two, panel, order, order), person("b", order), [drug])
    assert {
        each["code"]: (each["records"], each["patients"], each["suggested"])
        for each in rows
        if each["system"] == LOCAL
    } == {
        **dict.fromkeys("ABP", ("1", "1", "")),
        "S": ("1", "1", "systolic_bp"),
        "M": ("3", "2", "anticoagulant"),
    }


def test_text_stays_text_and_one_patients_own_is_left_out(bedside):
    def worded(code, text):
        return problem(code, None) | {"code": local(code, None) | {"text": text}}

    records = problem('=A1"\\', "=cmd() asthma"), worded("T", "COPD"), worded("U", "Ask Ann Lee")
    rows = sheet(bedside, person("a", *records))
    assert [(each["code"], each["display"]) for each in rows[:3]] == [
        ("'=A1\"\\", "'=cmd() asthma"),
        ("T", "COPD"),
        ("U", ""),
    ]
    save(check_all(rows))
    assert add_to_site(bedside)["add_codes"]["asthma"] == [f'{LOCAL}|=A1"\\']


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        *[("0042", "42"), ("250.00", "250"), ("250.10", "250,1"), ("12E3", "1.20E+04")],
        *[("1558-6", "Jun-58"), ("3-4", "04/03/2027"), ("3-4", "46450"), ("MAR1", "1-Mar")],
        *[("10743008000119109", "1.0743E+16"), ("10743008000119109", "10743008000119100")],
    ],
)
def test_a_code_that_a_spreadsheet_changed_is_restored(bedside, code, shown):
    save([row(code) | {"code": shown}], delimiter=";")
    assert add_to_site(bedside) == {"add_codes": {"copd": [f"{LOCAL}|{code}"]}}


def test_only_checked_rows_count_however_they_are_typed(bedside):
    typed = row("A", suggested="Heart failure, COPD", checked=" X ")
    save([typed, row("B", checked=""), row("C", checked="No"), row("D", checked="TRUE", key="")])
    assert add_to_site(bedside)["add_codes"] == {
        "heart_failure": [f"{LOCAL}|A"],
        "copd": [f"{LOCAL}|A", f"{LOCAL}|D"],
    }
    assert "nobody checked them: 1." in bedside("mapping", "codes.csv").stderr


def test_a_later_round_keeps_the_sites_mapping(bedside):
    Path("site.toml").write_text(f'{SITE}[ehr.mapping]\nadd_codes.copd = ["{LOCAL}|1"]\n')
    save([row()])
    printed = tomllib.loads(bedside("mapping", "codes.csv", "--config", "site.toml").stdout)
    assert printed["ehr"]["mapping"] == {"add_codes": {"copd": [f"{LOCAL}|1", f"{LOCAL}|A7"]}}


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (row(checked="maybe"), "row 2: checked is 'maybe'"),
        (row(suggested="diabetis"), "did you mean 'diabetes'?"),
        (row(suggested="glucose"), "glucose is not read from Condition records"),
        (row("124", key=f"{LOCAL}|123"), "is not this row's system and code"),
        (row("42", key=""), "a spreadsheet may have changed the code '42'"),
        (row("(no code)", system="", key="|(no code)"), "cannot be mapped"),
        (row(type="Encounter"), "'inpatient'"),
        (row("x", "Observation", "kg", system="unit of crp", key=""), "CRP cannot be in"),
        ({"system": LOCAL, "code": "A"}, "needs one column named resource_type"),
    ],
)
def test_a_row_that_cannot_be_applied_stops_the_mapping(bedside, bad, said):
    save([bad])
    done = bedside("mapping", "codes.csv")
    assert (done.exit_code, done.stdout) == (1, "")
    assert said in done.stderr
