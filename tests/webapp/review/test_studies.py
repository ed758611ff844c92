"""A site that offers models of several diseases."""

import json
import re

import pytest
import requests

from bedside.demo_ehr.hooks import hook_headers, hook_request
from tests.fhir_mapping.chart_records import bundle, condition, encounter
from tests.fixtures.demo import running
from tests.fixtures.reviews import Page
from tests.fixtures.studies import COVID_TEST, FLU_TEST, hours_ago, known_patient, lab_test


@pytest.fixture(scope="module")
def records():
    def stay():
        return encounter("IMP", None, period={"start": hours_ago(6)})

    return [
        *known_patient("flu", lab_test(FLU_TEST, hours_ago(5))),
        *known_patient("flu-in", stay(), lab_test(FLU_TEST, hours_ago(5))),
        *known_patient("covid", lab_test(COVID_TEST, hours_ago(5))),
        *known_patient("covid-in", stay(), lab_test(COVID_TEST, hours_ago(5))),
        *known_patient("neither-in", stay()),
        *known_patient("neither"),
        *known_patient(
            "home",
            encounter("IMP", hours_ago(200), hours_ago(100)),
            condition("E11.9", hours_ago(10)),
        ),
    ]


@pytest.fixture(scope="module")
def site(tmp_path_factory, study_models, records):
    models = ["diagnosis", "admission", *study_models.values()]
    with running(tmp_path_factory.mktemp("studies"), records, models=models) as started:
        yield started


OPENS_ON = {
    "flu": "flu",
    "flu-in": "flu-admission",
    "covid": "diagnosis",
    "covid-in": "admission",
    "neither-in": "readmission",
    "home": "readmission",
    "neither": "diagnosis",
}


@pytest.mark.parametrize(("patient", "model"), OPENS_ON.items())
def test_a_review_opens_on_the_patients_disease(site, new_clinician, patient, model):
    answer = new_clinician(site).launch(patient)
    # These two are random, and spell 4C in one page of fifty.
    launch_id = answer.url.rpartition("/")[2]
    csrf = Page(answer.text).attributes["page"]["data-csrf"]
    page = Page(answer.text.replace(launch_id, "id").replace(csrf, "token"))
    assert page.attributes["review"]["data-model"] == model
    assert page.risk is not None
    assert ("4C" in page.html) == ("4C" in page.note) == (model == "admission")
    assert ("COVID" in page.note) == (model in ("diagnosis", "admission"))


def test_the_page_and_the_note_are_in_the_studys_words(site, new_clinician):
    page = Page(new_clinician(site).launch("flu").text)
    assert ">Influenza risk review</h1>" in page.html
    for words in ("death or invasive ventilation within 30 days", "adults with influenza"):
        assert words in page.note
        assert words in page["review"]
    assert not re.search("If this patient|COVID|Paxlovid|antiviral", page["review"] + page.note)
    facts = requests.get(f"{site.app_url}/models/flu")
    assert "adults with influenza" in facts.text
    assert not re.search("COVID|4C", facts.text)


def test_another_diseases_model_supposes_that_disease(site, new_clinician, edit):
    clinician = new_clinician(site)
    review = clinician.launch("covid")
    assert "If this patient has influenza" in edit(clinician, review, model="flu").note
    assert "If this patient" not in edit(clinician, review, model="flu", influenza="yes").note


def test_a_risk_from_discharge_takes_the_chart_as_it_was_then(site, new_clinician):
    clinician = new_clinician(site)
    review = clinician.launch("home")
    assert clinician.assessment(review)["features"]["diabetes"]["value"] is False
    assert "As of discharge on" in Page(review.text).note
    assert "readmission within 30 days of discharge" in Page(review.text).note


@pytest.mark.parametrize("with_access", [True, False])
@pytest.mark.parametrize(
    ("patient", "topic"),
    [("flu", "Influenza"), ("covid", "COVID-19"), ("home", "Readmission"), ("neither", None)],
)
def test_the_card_is_of_the_patients_disease(site, patient, topic, with_access):
    url = f"{site.app_url}/cds-services"
    [service] = requests.get(url, headers=hook_headers(site.ehr, url)).json()["services"]
    url, body = f"{url}/{service['id']}", hook_request(site.ehr, service, patient)
    if not with_access:
        del body["fhirAuthorization"]
    cards = requests.post(url, json=body, headers=hook_headers(site.ehr, url)).json()["cards"]
    assert [card["summary"].partition(":")[0] for card in cards] == ([topic] if topic else [])
    assert ("COVID" in json.dumps(cards)) == (topic == "COVID-19")


def test_a_ward_gives_each_patient_the_model_of_their_disease(
    bedside, study_models, records, tmp_path
):
    (charts := tmp_path / "charts.json").write_text(json.dumps(bundle(*records)))
    models = [f"--model={each}" for each in ("admission", *study_models.values())]
    rows = json.loads(bedside("ward", charts, *models, "--json").stdout)
    assert {row["patient"]: row["model"] for row in rows} == {
        patient: model for patient, model in OPENS_ON.items() if patient.endswith("-in")
    }
    assert [row["patient"] for row in rows if row["risk"] is None] == ["neither-in"]
