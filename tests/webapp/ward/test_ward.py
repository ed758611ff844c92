"""The ward list, through real launches against the demo EHR."""

import dataclasses
import re
import sqlite3
import time
from contextlib import closing
from urllib.parse import unquote

import pytest
import time_machine
from msgspec.structs import replace

from bedside.demo_ehr.data.patients import ward_resources
from fhir_mapping.sources.ward import MAX_PATIENTS
from patient_review.ward import WardRow
from tests.fixtures.demo import JSON
from tests.fixtures.hospital import query_of
from tests.fixtures.served import wait_until
from tests.fixtures.stalls import failing, stalled
from tests.fixtures.ward import WardPage, rows_in, text_of, ward_of
from webapp.audit.log import read_log
from webapp.runtime.current import current_store
from webapp.ward import rows as ward_rows

EAST = [f"east-{letter}" for letter in "abcdef"]
WEST = [f"west-{letter}" for letter in "abcdef"]


@pytest.fixture
def site(start_demo):
    def started(*names, ehr_settings=(), **settings):
        lists = [{"name": name, "patients": f"List/{name}"} for name in names or ["east"]]
        records = ward_of("east", EAST) + ward_of("west", WEST)
        return start_demo(records, 0, {"ward": lists, **dict(ehr_settings)}, **settings)

    return started


@pytest.fixture
def open_ward(new_clinician):
    def opened(demo):
        browser = new_clinician(demo)
        return WardPage(browser, browser.get(f"{demo.ehr_url}/ward/launch"))

    return opened


def is_about(request, *patients):
    return request.args.get("patient", request.path.rpartition("/")[2]) in patients


def refusing(*patients):
    return lambda request: ("", 403) if is_about(request, *patients) else None


def logged(demo, action):
    return [each for each in read_log(demo.site.audit_path, pytest.fail) if each.action == action]


def test_it_is_off_until_a_site_names_a_list(hospital):
    browser = hospital.browser()
    answer = browser.open(f"/ward/launch?iss={hospital.ehr.issuer}")
    assert (answer.status_code, hospital.seen) == (403, [])
    assert "Ward list" not in browser.open("/").text


@pytest.mark.parametrize("launch", ["", "&launch=x"])
def test_only_a_ward_asks_for_more_than_one_patient_and_only_to_read(hospital, launch):
    listed = {"ward": [{"name": "A", "patients": "Group/a"}], "save_to_chart": True}
    browser, query = hospital.browser(listed=listed), f"?iss={hospital.ehr.issuer}{launch}"
    one, ward = (
        query_of(browser.open(path + query).location)["scope"].split()
        for path in ("/launch", "/ward/launch")
    )
    assert not [scope for scope in one if scope.startswith("user/") or "Group" in scope]
    assert {"user/Group.rs", "user/Observation.rs"} <= set(ward)
    assert all(re.fullmatch(r"user/\w+\.rs", scope) for scope in ward if "/" in scope)
    assert ("launch" in ward) == bool(launch)


def test_a_standalone_launch_shows_the_same_list(site, new_clinician):
    browser = new_clinician(demo := site())
    page = browser.get(f"{demo.app_url}/ward/launch", params={"iss": demo.issuer})
    assert len(WardPage(browser, page).follow().rows) == len(EAST)


def test_a_row_is_the_review_that_the_patients_own_launch_shows(site, open_ward):
    ward = open_ward(demo := site()).follow()
    asked = len(demo.seen)
    review = ward.open("east-c")
    assert len(demo.seen) == asked
    assert "Save to chart" not in review.text
    row, own = (ward.browser.assessment(each) for each in (review, ward.browser.launch("east-c")))
    assert [row[key] for key in ("risk", "now", "features")] == [
        own[key] for key in ("risk", "now", "features")
    ]
    assert re.search(rf"\b{row['rank']}\w\w percentile", ward.row("east-c"))
    assert "east" not in ward.url + review.url
    assert not re.search(r'(href|action|url)="[^"]*east', "".join(ward.rows.values()))


def test_two_clinicians_see_only_their_own_patients_whatever_goes_wrong(site, open_ward):
    demo = site("east", "west")
    faults = {"east-b": 500, "west-b": 403, "east-d": 404}
    with stalled(demo, lambda request: is_about(request, "east-c", "west-e")):
        hang = demo.intercept

        def intercept(request):
            if request.path.endswith("Patient/west-d"):  # the EHR answers with someone else
                return demo.ehr.records.read("Patient", "east-a")
            status = next((faults[each] for each in faults if is_about(request, each)), None)
            return ("", status) if status else hang(request)

        demo.intercept = intercept
        east, west = open_ward(demo).refresh("east"), open_ward(demo).refresh("west")
        east.follow(rows=5), west.follow(rows=5)
        assert "Being read" in east.row("east-c")
        assert "Being read" in west.row("west-e")

    for ward, patients in ((east.follow(), EAST), (west.follow(), WEST)):
        named = [set(re.findall(r"(?:east|west)-\w", row)) for row in ward.rows.values()]
        assert sorted(named, key=min) == [{patient} for patient in patients]
        for patient in set(patients) - faults.keys() - {"west-d"}:
            review = ward.browser.assessment(ward.open(patient))
            own = ward.browser.assessment(ward.browser.launch(patient))
            assert (review["patient"], review["features"]) == (patient, own["features"])
    for patient in faults:
        assert "Not read." in (east if patient in EAST else west).row(patient)
    for address in (east.url, f"{east.url}/rows", f"{east.url}/rows/0", east.open("east-a").url):
        assert west.browser.get(address).status_code == 403


def test_a_chart_that_cannot_be_assessed_takes_no_other_row(site, open_ward, monkeypatch):
    real = WardRow.of
    monkeypatch.setattr(WardRow, "of", lambda m, r: real(m, None if "east-b" in m else r))
    ward = open_ward(site()).follow()
    assert "Not read." in ward.row("east-b")
    assert sum("percentile" in row for row in ward.rows.values()) == len(EAST) - 1


def test_a_list_keeps_to_a_429_and_loses_no_one(site, open_ward):
    demo, refused, later = site(ehr_settings={"ward_requests": 1}), [], []

    def limit(request):
        if refused:
            later.append(time.monotonic() - refused[0])
        elif is_about(request, "east-c"):
            refused.append(time.monotonic())
            return "", 429, {"Retry-After": "1"}
        return None

    demo.intercept = limit
    ward = open_ward(demo).follow()
    assert min(later) >= 1
    assert not any("be read" in row or "Not read" in row for row in ward.rows.values())
    assert len(ward.rows) == len(EAST)


def test_a_list_that_is_too_long_is_refused_before_any_chart_is_read(site, open_ward):
    demo = site()
    entries = [{"item": {"reference": f"Patient/{n}"}} for n in range(MAX_PATIENTS + 1)]
    demo.ehr.records.put(ward_of("east", [])[0] | {"entry": entries})
    assert f"over {MAX_PATIENTS} patients" in open_ward(demo).follow().html
    assert not [each for each in demo.seen if "/Patient" in each]


def test_a_list_may_be_the_clinicians_own(start_demo, open_ward):
    demo = start_demo(ehr_settings={"ward": [{"name": "Mine", "patients": "List?source={user}"}]})
    open_ward(demo).follow()
    assert any("List?source=Practitioner/demo-clinician" in unquote(each) for each in demo.seen)


def test_a_list_that_hangs_takes_no_turn_from_a_launch(site, open_ward, one_at_once):
    demo = site()
    with stalled(demo, lambda request: is_about(request, *EAST)) as stall:
        ward = open_ward(demo)
        wait_until(lambda: len(stall.held) == demo.site.ehr[0].ward_requests)
        assert ward.browser.launch("west-a").status_code == 200
        assert len(stall.held) == demo.site.ehr[0].ward_requests
    ward.follow()


def test_everyone_shown_or_printed_is_logged(site, open_ward):
    demo = site()
    demo.intercept = refusing("east-b")
    ward = open_ward(demo).follow()
    ward.browser.post(f"{ward.url}/events", json={"action": "print"}, headers=ward.csrf)
    risk = ward.browser.assessment(ward.open("east-a"))["risk"]
    for action in ("list", "print"):
        last = {event.patient: event for event in logged(demo, action)}
        assert sorted(last) == EAST
        assert {event.subject for event in last.values()} == {"demo-clinician"}
        assert (last["east-a"].risk, last["east-b"].risk) == (risk, None)


def test_what_cannot_be_logged_is_not_shown(site, open_ward):
    ward = open_ward(demo := site()).follow()
    demo.site.audit_path.unlink()
    demo.site.audit_path.mkdir()
    for answer in (ward.browser.get(ward.url), ward.browser.get(f"{ward.url}/rows")):
        assert (answer.status_code, "east-a" in answer.text) == (503, False)


def test_a_refresh_marks_who_came_who_left_and_what_changed(site, open_ward):
    ward = open_ward(demo := site()).follow()
    records = demo.ehr.records
    records.put(ward_of("east", [*EAST[1:], "west-a"])[0])
    for pulse in records.search("Observation", "east-b", (("code", "8867-4"),)):
        records.put({**pulse, "valueQuantity": {**pulse["valueQuantity"], "value": 150}})
    before = ward.browser.assessment(ward.open("east-b"))["now"]["news2"][0]
    ward.refresh().follow()

    assert f"Was {before}" in ward.row("east-b")
    assert "New" in ward.row("west-a")
    assert re.search(r"No longer on the list</span>\s*east-a", ward.html)
    assert sum('class="mark"' in row for row in ward.rows.values()) == 2
    assert not any('class="mark"' in row for row in ward.refresh().follow().rows.values())


def test_a_refresh_marks_a_chart_that_is_read_at_last_and_no_entry_that_only_moved(site, open_ward):
    demo, unnamed = site(), [{"item": {"display": "Ann Lee"}}] * 2
    demo.intercept, (listed, *_) = refusing("east-b"), ward_of("east", EAST)
    demo.ehr.records.put(listed | {"entry": [*listed["entry"], *unnamed]})
    ward = open_ward(demo).follow()
    demo.intercept = None
    demo.ehr.records.put(listed | {"entry": [*unnamed, *listed["entry"]]})
    ward.refresh().follow()
    assert (len(ward.rows), "No longer" in ward.html) == (len(EAST) + 2, False)
    assert [n for n, row in ward.rows.items() if 'class="mark"' in row] == [ward.number("east-b")]


def test_a_reload_assesses_only_a_row_that_has_changed(site, open_ward, monkeypatch):
    ward = open_ward(demo := site()).follow()
    first = {event.patient: event for event in logged(demo, "list")}
    real, assessed = WardRow.of, []
    monkeypatch.setattr(WardRow, "of", lambda m, r: assessed.append(m.patient_id) or real(m, r))
    assert (rows_in(ward.browser.get(ward.url).text), assessed) == (ward.rows, [])
    for event in logged(demo, "list")[-len(EAST) :]:
        assert replace(event, id="", time=0) == replace(first[event.patient], id="", time=0)

    review = ward.open("east-a")
    token = {"X-CSRF-Token": re.search(r'data-csrf="([^"]+)"', review.text)[1]}
    assert ward.browser.post(review.url, json={"reread": True}, headers=token).ok
    ward.browser.get(ward.url)
    assert assessed == ["east-a"]
    services = demo.app.extensions["bedside"]
    demo.app.extensions["bedside"] = dataclasses.replace(services, start_id="a restart")
    ward.browser.get(ward.url)
    assert sorted(assessed[1:]) == EAST


def test_an_edit_that_lands_while_a_row_is_made_is_gone_once_undone(site, open_ward, monkeypatch):
    ward = open_ward(site()).follow()
    review, digest, landed = ward.open("east-c"), ward_rows.sha256, []
    token = {"X-CSRF-Token": re.search(r'data-csrf="([^"]+)"', review.text)[1]}

    def row_with(spo2):
        enter(spo2)
        return WardPage(ward.browser, ward.browser.get(ward.url)).row("east-c")

    def enter(spo2):
        edit = {"changes": {"spo2": {"text": spo2}}}
        assert ward.browser.post(review.url, json=edit, headers=token).ok

    def digest_then_edit(content):
        if b"east-c" in content:
            enter("70")
            landed.append(content)
        return digest(content)

    with time_machine.travel(time.time(), tick=False):  # so that the two entries are alike
        right = row_with("97")
        assert row_with("70") != right
        with monkeypatch.context() as patch:
            patch.setattr(ward_rows, "sha256", digest_then_edit)
            row_with("97")
        assert landed
        assert row_with("97") == right


def test_a_stored_chart_that_cannot_be_opened_does_not_hold_up_a_refresh(site, open_ward):
    ward = open_ward(demo := site()).follow()
    review = ward.open("east-c").url
    row_id = review.rpartition("/")[2]
    with demo.app.app_context():
        assert current_store().update(f"chart:{row_id}", lambda _: b'{"chart": 1}')
    ward.refresh()
    again = WardPage(ward.browser, ward.browser.get(ward.url)).follow()
    assert "This is the earlier reading. Bedside could not read this chart." in again.row("east-c")
    assert ward.browser.get(f"{review}/trends").status_code == 410


def test_a_row_that_another_version_stored_says_that_it_was_not_read(site, open_ward):
    ward = open_ward(demo := site()).follow()
    review = ward.open("east-c").url
    with demo.app.app_context():
        assert current_store().update(f"summary:{review.rpartition('/')[2]}", lambda _: b"[]")
    again = WardPage(ward.browser, ward.browser.get(ward.url))
    assert "Not read. Bedside could not read this chart." in again.row("east-c")
    page = ward.browser.get(review)
    assert (page.status_code, "Bedside was upgraded" in page.text) == (410, True)


def test_a_refresh_sent_twice_reads_once(site, open_ward):
    ward = open_ward(demo := site()).follow()
    for _ in range(2):
        ward.browser.post(ward.url, json={"name": "east", "reading": 1}, headers=ward.csrf)
    WardPage(ward.browser, ward.browser.get(ward.url)).follow()
    assert sum("/List/" in each for each in demo.seen) == 2


@pytest.mark.parametrize("fails", [failing("List", 403), refusing(*EAST)])
def test_a_refresh_that_fails_keeps_the_rows_and_says_that_they_are_old(site, open_ward, fails):
    ward = open_ward(demo := site()).follow()
    demo.intercept = fails
    page = ward.browser.get(ward.refresh().follow().url).text
    assert "earlier reading" in page
    assert ["percentile" in text_of(row) for row in rows_in(page).values()] == [True] * len(EAST)


def test_a_list_that_cannot_be_read_is_not_an_empty_ward(site, open_ward):
    demo = site()
    demo.intercept = failing("List", 403)
    ward = open_ward(demo).follow()
    assert "The list could not be read" in ward.html
    assert "No patients" not in ward.html
    demo.intercept = None
    assert len(ward.refresh().follow().rows) == len(EAST)


def test_a_reading_whose_worker_is_gone_says_so(site, open_ward):
    demo = site()
    with stalled(demo, lambda request: is_about(request, "east-b")):
        ward = open_ward(demo).follow(rows=5)
        with time_machine.travel(time.time() + 120):
            assert "interrupted" in ward.follow().row("east-b")


def test_a_list_that_is_not_understood_says_so_at_once(site, open_ward, monkeypatch):
    monkeypatch.setattr("webapp.ward.reading.read_ward", None)
    assert "could not make sense" in open_ward(site()).follow().html


def test_an_interrupted_refresh_shows_no_one_as_well(start_demo, open_ward):
    chart = [each for each in ward_resources() if each["id"].startswith("chen-wei")]
    demo = start_demo([*chart, ward_of("ward", ["chen-wei"])[0]])
    ward = open_ward(demo).follow()
    assert 'data-group="assessed"' in ward.rows[0]
    with stalled(demo, lambda request: is_about(request, "chen-wei")) as stall:
        ward.refresh()
        wait_until(lambda: stall.held)
        with time_machine.travel(time.time() + 120):
            assert 'data-group="unassessed"' in ward.follow().rows[0]


def test_one_renewal_of_the_token_serves_every_row(site, open_ward):
    ward = open_ward(demo := site()).follow()
    demo.ehr.tokens.revoke_all()
    assert "earlier reading" not in "".join(ward.refresh().follow().rows.values())
    assert demo.seen.count("POST /auth/token") == 2


def stored(demo):
    with closing(sqlite3.connect(demo.site.state_dir / "launches.sqlite3")) as database:
        return database.execute("SELECT key FROM lives WHERE expires > ?", [time.time()]).fetchall()


@pytest.mark.parametrize("where", ["list", "row"])
def test_ending_takes_every_chart_away_even_one_that_is_being_read(site, open_ward, where):
    demo = site()
    with stalled(demo, lambda request: is_about(request, "east-b")):
        ward = open_ward(demo).follow(rows=5)
        review, other = ward.open("east-a"), ward.open("east-c")
        page = review if where == "row" else ward.browser.get(ward.url)
        token = re.search(r'data-csrf="([^"]+)"', page.text)[1]
        assert ward.browser.post(f"{page.url}/logout", {"csrf_token": token}).ok
    wait_until(lambda: not demo.app.extensions["bedside"].paces[demo.issuer]._in_flight)
    assert ward.browser.get(other.url).status_code == 410
    assert ward.browser.get(ward.url).status_code in (403, 410)
    wait_until(lambda: not stored(demo), 5)
    assert "east-a" in [event.patient for event in logged(demo, "end")]


def test_a_list_and_its_reviews_have_one_idle_clock(site, open_ward):
    ward = open_ward(demo := site(idle_minutes=15)).follow()
    review = ward.open("east-a")
    with time_machine.travel(time.time()) as clock:
        for address in (review.url, review.url, ward.url, ward.url, f"{ward.url}/rows/5"):
            clock.shift(10 * 60)
            assert ward.browser.get(address).status_code == 200
        clock.shift(10 * 60)
        assert ward.browser.get(f"{ward.url}/rows").ok  # the page's own asking is no use
        clock.shift(6 * 60)
        for address in (ward.url, review.url):
            assert ward.browser.get(address, headers=JSON).status_code == 410
        assert not stored(demo)
