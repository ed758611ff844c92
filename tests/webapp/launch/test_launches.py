"""A launch's life: whose it is, how long it lasts, and what happens when workers race."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import time_machine

from tests.fixtures.hospital import JSON, Browser


@pytest.fixture
def clock():
    with time_machine.travel(time.time()) as traveller:
        yield traveller


def stored_values(hospital):
    with closing(sqlite3.connect(hospital.folder / "launches.sqlite3")) as database:
        return database.execute("SELECT count(*) FROM sealed").fetchone()[0]


def on_worker(browser, app):
    """The same browser, with its requests going to one worker."""
    twin = Browser(browser.hospital, app)
    twin._client._cookies = browser._client._cookies
    return twin


def failing_refresh(failure):
    return lambda request: failure if request.form.get("grant_type") == "refresh_token" else None


def test_two_charts_opened_at_once_in_one_browser_never_mix(hospital):
    browser = hospital.browser()
    # Neither request has a cookie from the other, as when both are in flight together.
    early = hospital.browser(browser.app)
    begun = [browser.begin("rosa-alvarez"), early.begin("daniel-okafor")]
    browser._client._cookies.update(early._client._cookies)

    rosa, daniel = (browser.open(browser.authorize(each)).location for each in begun)
    browser.enter(daniel, age=99)

    assert browser.assessment(rosa)["patient"] == "rosa-alvarez"
    assert browser.assessment(rosa)["features"]["age"]["status"] == "recorded"
    assert browser.assessment(daniel)["patient"] == "daniel-okafor"
    assert browser.assessment(daniel)["features"]["age"]["value"] == 99


def test_a_reviews_address_is_useless_in_another_browser(hospital):
    browser = hospital.browser()
    review = browser.launch()
    other = hospital.browser(browser.app)
    other.launch()

    assert other.status(review) == 403
    assert other.enter(review, age=20).status_code == other.log_out(review).status_code == 403
    assert browser.status(review) == 200


def test_cookies_work_in_the_ehrs_frame_and_stay_on_their_own_path(hospital):
    browser = hospital.browser()
    begun = browser.begin()
    finished = browser.open(browser.authorize(begun))

    for response, path in [(begun, "/callback"), (finished, finished.location)]:
        attributes = set(response.headers["Set-Cookie"].split("; "))
        assert {"SameSite=None", "Secure", "Partitioned", "HttpOnly", f"Path={path}"} <= attributes
    assert len(browser._client._cookies) == 1


def test_a_change_needs_its_own_launchs_csrf_token(hospital):
    browser = hospital.browser()
    review, other = browser.launch(), browser.launch()
    edit = {"changes": {"age": {"text": "20"}}}

    for headers in ({}, {"X-CSRF-Token": "é"}, browser.csrf(other)):
        assert browser.open(review, "POST", json=edit, headers=headers).status_code == 403
        assert browser.open(f"{review}/logout", "POST", headers=headers).status_code == 403
    assert browser.record(review).entries.values == {}


def test_a_launch_survives_a_restart_even_with_a_new_model(hospital):
    browser = hospital.browser()
    review = browser.launch("james-whitfield")
    browser.enter(review, age=80)
    before = browser.assessment(review)

    browser.app = hospital.app()
    assert browser.assessment(review) == before

    browser.app = hospital.app(models=["admission"])
    assert browser.assessment(review)["features"]["spo2"]["status"] == "recorded"


def test_a_launch_ends_when_its_ehr_is_taken_off_the_list(hospital):
    browser = hospital.browser()
    review = browser.launch()

    browser.app = hospital.app(ehr=[])

    assert browser.status(review) == 410
    assert stored_values(hospital) == 0


def test_logout_takes_the_data_and_gives_up_the_token(hospital):
    hospital.discovery = {"revocation_endpoint": f"{hospital.auth_url}/revoke"}
    browser = hospital.browser()
    review = browser.launch()
    refresh_token = browser.record(review).access.refresh_token
    form = {"csrf_token": browser.csrf(review)["X-CSRF-Token"]}

    left = browser.open(f"{review}/logout", "POST", data=form)

    assert "Review ended" in browser.open(left.location).text
    assert stored_values(hospital) == 0
    assert browser.status(review) == 403
    assert hospital.requests_to("/revoke")[0].form["token"] == refresh_token


def test_use_keeps_a_launch_and_idleness_ends_it(hospital, clock):
    browser = hospital.browser(idle_minutes=2)
    review = browser.launch()

    for _ in range(2):
        clock.shift(100)
        assert browser.status(review) == 200
    with browser.app.app_context():
        assert browser.record(review).last_good_chart().chart.series

    clock.shift(121)
    assert "idle for too long" in browser.open(review).text
    assert browser.status(review) == 410


def test_asking_how_long_is_left_is_no_use_but_reporting_one_is(hospital, clock):
    browser = hospital.browser(idle_minutes=2)
    review = browser.launch()

    clock.shift(100)
    assert 0 < browser.open(f"{review}/clock").json["seconds_left"] <= 20
    assert browser.open(f"{review}/clock", "POST").status_code == 403
    used = browser.open(f"{review}/clock", "POST", headers=browser.csrf(review))
    assert used.json["seconds_left"] > 100

    clock.shift(100)
    assert browser.status(f"{review}/clock") == 200
    clock.shift(21)
    assert browser.status(f"{review}/clock") == browser.status(review) == 410


def test_a_review_can_be_ended_with_the_ehr_and_the_audit_log_both_down(hospital, clock):
    hospital.discovery = {"revocation_endpoint": f"{hospital.auth_url}/revoke"}
    browser = hospital.browser()
    review = browser.launch()
    hospital.intercept = lambda request: ("", 503)
    (hospital.folder / "audit.jsonl").unlink()
    (hospital.folder / "audit.jsonl").mkdir()

    clock.shift(580)
    assert browser.log_out(review).status_code == 303
    assert (stored_values(hospital), hospital.refreshes()) == (0, [])


def test_a_launch_without_refresh_ends_with_its_token(hospital, clock):
    browser = hospital.browser(listed={"refresh": "none"})
    review = browser.launch()

    clock.shift(500)
    assert browser.status(review) == 200
    clock.shift(71)
    assert browser.status(review) == 410


def test_the_token_is_refreshed_before_it_expires_again_and_again(hospital, clock):
    browser = hospital.browser()
    review = browser.launch()

    clock.shift(400)
    assert (browser.status(review), len(hospital.refreshes())) == (200, 0)
    for count, seconds in enumerate([120, 520], 1):
        clock.shift(seconds)
        assert (browser.status(review), len(hospital.refreshes())) == (200, count)


def test_an_idle_users_expired_token_is_refreshed_and_entries_stay(hospital, clock):
    browser = hospital.browser()
    review = browser.launch()
    browser.enter(review, age=80)

    clock.shift(800)
    browser.reread(review)

    features = browser.assessment(review)["features"]
    assert (features["age"]["value"], features["diabetes"]["status"]) == (80, "recorded")
    assert browser.record(review).at.timestamp() == pytest.approx(time.time(), abs=60)


def test_a_token_that_the_ehr_drops_early_is_refreshed_once(hospital):
    browser = hospital.browser()
    review = browser.launch()

    hospital.ehr.tokens.revoke_all()
    browser.reread(review)

    assert len(hospital.refreshes()) == 1
    assert browser.record(review).summary.patient.failures == ()


def test_signing_out_of_the_ehr_ends_the_launch_with_its_token(hospital, clock):
    browser = hospital.browser()
    review = browser.launch()

    hospital.ehr.refresh_tokens.revoke_all()
    clock.shift(580)

    assert browser.status(review) == 410
    assert stored_values(hospital) == 0


@pytest.mark.parametrize("failure", [("", 503), ({"error": "temporarily_unavailable"}, 400)])
def test_a_refresh_that_fails_in_passing_loses_nothing(hospital, clock, failure):
    browser = hospital.browser()
    review = browser.launch()
    browser.enter(review, age=80)
    hospital.intercept = failing_refresh(failure)

    clock.shift(520)
    assert browser.status(review) == 200
    clock.shift(60)
    assert "entries are kept" in browser.open(review, headers=JSON).json["error"]

    hospital.intercept = None
    assert browser.assessment(review)["features"]["age"]["value"] == 80


def test_a_refresh_for_another_patient_ends_the_launch(hospital, clock):
    browser = hospital.browser()
    review = browser.launch()

    hospital.answer = {"patient": "daniel-okafor"}
    clock.shift(520)

    assert browser.status(review) == 410


def test_a_token_that_is_refused_during_the_first_read_is_refreshed(hospital):
    hospital.answer = {"access_token": "expired"}

    def mend_on_refresh(request):
        if request.form.get("grant_type") == "refresh_token":
            hospital.answer = {}

    hospital.intercept = mend_on_refresh
    browser = hospital.browser()
    review = browser.launch()

    assert browser.record(review).summary.patient.failures == ()
    assert browser.reread(review).status_code == 200
    assert len(hospital.refreshes()) == 1


def test_workers_that_race_refresh_once_and_keep_every_edit(hospital, clock):
    browser = hospital.browser()
    review = browser.launch()
    workers = [on_worker(browser, hospital.app()) for _ in range(2)]
    names = ["copd", "asthma", "smoking", "obesity", "hypertension", "diabetes"]
    hospital.ehr.delay = 0.1

    clock.shift(520)
    with ThreadPoolExecutor(len(names) + 1) as pool:
        answers = [
            pool.submit(workers[number % 2].enter, review, **{name: "yes"})
            for number, name in enumerate(names)
        ]
        answers.append(pool.submit(browser.reread, review))

    assert {answer.result().status_code for answer in answers} == {200}
    assert len(hospital.refreshes()) == 1
    assert browser.record(review).entries.values == dict.fromkeys(names, True)
    assert browser.record(review).access.seconds_left > 500


def test_the_stored_values_are_the_charts_and_an_edit_does_not_open_it(hospital):
    from fhir_mapping.snapshot import snapshot
    from webapp.runtime.current import current_models, current_store

    browser = hospital.browser(models=["diagnosis", "admission"])
    review = browser.launch("henrik-lund")
    launch = browser.record(review)

    with browser.app.app_context():
        for bundle in current_models().values():
            expected = snapshot(launch.last_good_chart().chart, launch.at, bundle.card.timing)
            assert launch.summary.snapshot(bundle.card) == expected
        current_store().delete(f"chart:{launch.id}")

    assert browser.enter(review, age=80).status_code == 200
