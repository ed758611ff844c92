import threading
import time
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest
import time_machine
from flask import request

PATIENT = "rosa-alvarez"


@pytest.fixture
def own(start_demo):
    return start_demo()


@pytest.fixture
def review(own, open_review):
    return open_review(own, PATIENT)


def in_chart(demo, kind="DocumentReference"):
    return demo.ehr.records.search(kind, PATIENT)


def on_create(demo, kind, answer):
    def intercept(request):
        return answer() if (request.method, request.path) == ("POST", f"/fhir/{kind}") else None

    demo.intercept = intercept


def test_what_was_shown_is_what_is_written_and_then_listed(own, review):
    review.enter(copd="yes")
    draft = review.post("/draft", review.shown).json()
    assert draft == {"text": review.page.note, "risk_assessment": True}
    assert in_chart(own) == []

    assert review.save().json()["complete"]

    (note,), (risk,) = in_chart(own), in_chart(own, "RiskAssessment")
    assert b64decode(note["content"][0]["attachment"]["data"]).decode() == draft["text"]
    assert "COPD: Yes (entered by the clinician)".lower() in draft["text"].lower()
    assert note["author"][0]["reference"].endswith("Practitioner/demo-clinician")
    percent = risk["prediction"][0]["probabilityDecimal"]
    assert percent == pytest.approx(100 * review.shown["risk"], abs=1e-4)
    sources = [each["reference"].split("/") for each in risk["basis"]]
    assert all(own.ehr.records.read(*source) for source in sources)
    assert ["Condition", f"{PATIENT}-condition-2"] in sources
    (listed,) = review.clinician.get(f"{review.url}/notes").json()["notes"]
    assert note["date"][:4] in listed["date"]


def test_nothing_is_saved_unless_it_is_what_was_shown(own, review):
    before = review.shown
    assert review.save(risk=0.5).status_code == 409
    assert review.save(threshold=0.5).status_code == 409
    review.enter(copd="yes")
    assert review.post("/notes", before).status_code == 409
    assert review.clinician.post(f"{review.url}/notes", json=review.shown).status_code == 403
    assert in_chart(own) == []


def test_a_second_click_during_or_after_a_save_makes_no_second_note(own, review):
    arrived, release = threading.Event(), threading.Event()

    def hold():
        arrived.set()
        release.wait(20)

    on_create(own, "DocumentReference", hold)
    with ThreadPoolExecutor() as clicks:
        first = clicks.submit(review.save)
        assert arrived.wait(20)
        assert review.save().status_code == 409
        release.set()

    assert review.save().json() == first.result().json()
    assert own.seen.count("POST /fhir/DocumentReference") == 1
    review.enter(copd="yes")
    review.save()
    assert len(in_chart(own)) == len(in_chart(own, "RiskAssessment")) == 2


def test_a_retry_after_a_time_out_only_looks_until_the_doubt_has_passed(own, review):
    on_create(own, "DocumentReference", lambda: ("", 504))
    assert "may not have been saved" in review.save().json()["lines"][0]
    own.intercept = None

    assert not review.save().json()["complete"]
    assert own.seen.count("POST /fhir/DocumentReference") == 1
    with time_machine.travel(time.time() + 301):
        assert review.save().json()["complete"]
    assert len(in_chart(own)) == 1


def test_a_retry_that_finds_the_note_goes_on_to_the_structured_risk(own, review):
    def save_late():
        late.append(request.get_json() | {"id": "late"})
        return "", 504

    late = []
    on_create(own, "DocumentReference", save_late)
    assert not review.save().json()["complete"]
    own.ehr.records.put(*late)

    assert review.save().json()["complete"]
    assert len(in_chart(own)) == len(in_chart(own, "RiskAssessment")) == 1


def test_a_note_that_the_ehrs_search_does_not_show_yet_is_not_sent_again(own, review):
    def lag(request):
        if request.method == "GET":
            return {"resourceType": "Bundle", "type": "searchset"}
        return ("", 422) if request.path.endswith("RiskAssessment") else None

    own.intercept = lag
    review.save()
    review.save()
    assert len(in_chart(own)) == 1


def test_a_failure_says_what_was_saved_keeps_the_entries_and_can_be_retried(own, review):
    review.enter(copd="yes")
    on_create(own, "DocumentReference", lambda: ("", 403))
    refused = review.save()
    assert (refused.status_code, refused.json()["saved"]) == (502, [])
    assert refused.json()["lines"][0].startswith("The note was not saved.")

    on_create(own, "RiskAssessment", lambda: ("", 422))
    note, risk, _ = review.save().json()["lines"]
    assert note == "The note is saved in the chart."
    assert risk.startswith("The structured risk was not saved.")
    assert review.clinician.assessment(review)["features"]["copd"]["status"] == "entered"

    own.intercept = None
    assert review.save().json()["complete"]
    assert len(in_chart(own)) == len(in_chart(own, "RiskAssessment")) == 1


def test_scopes_decide_what_is_offered(own, open_review):
    own.ehr.withheld = {"RiskAssessment"}
    (saved,) = open_review(own, PATIENT).save().json()["saved"]
    assert saved.startswith("DocumentReference/")

    own.ehr.withheld = {"DocumentReference"}
    review = open_review(own, PATIENT)
    assert "save-open" not in review.page
    assert review.save().status_code == 403


def test_saving_is_off_unless_the_site_turns_it_on(start_demo, open_review):
    review = open_review(start_demo(ehr_settings={"save_to_chart": False}), PATIENT)
    assert "save-open" not in review.page
    assert review.save().status_code == 403


def test_where_the_model_does_not_apply_only_the_note_is_written(own, open_review):
    (saved,) = open_review(own, "lily-nguyen").save().json()["saved"]
    assert saved.startswith("DocumentReference/")
