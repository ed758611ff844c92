"""`bedside audit`, on a log that the first release wrote and every later one must read."""

import json
import stat
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import time_machine
from fhirclient.models.auditevent import AuditEvent

from tests.paths import ROOT

LOG = ROOT / "tests/released/audit.jsonl"
EVENTS = [json.loads(line) for line in LOG.read_text().splitlines()]


def lines(result):
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()


def test_every_event_is_listed_and_given_back_as_it_was(bedside):
    assert [json.loads(line) for line in lines(bedside("audit", LOG, "--json"))] == EVENTS
    _, *rows = lines(bedside("audit", LOG))
    assert [row.split()[1] for row in rows] == [event["action"] for event in EVENTS]
    assert "copd = true" in rows[2]
    assert "DocumentReference/" in rows[4]


@pytest.mark.parametrize(
    ("options", "places"),
    [
        (["--patient", "sam-rivera"], [5, 6]),
        (["--patient", "Patient/rosa-alvarez", "--action", "view"], [1]),
        (["--user", "Practitioner/demo-clinician"], range(len(EVENTS))),
        (["--user", "clinician"], []),
        (["--model", "admission"], [7, 8, 9]),
        (["--since", EVENTS[2]["time"], "--before", EVENTS[4]["time"]], [2, 3]),
        (["--before", "2020-01-01"], []),
    ],
)
def test_filters(bedside, options, places):
    found = lines(bedside("audit", LOG, "--json", *options))
    assert [json.loads(line) for line in found] == [EVENTS[place] for place in places]


def test_inputs_count_each_review_once_as_it_last_stood(bedside):
    header, *rows = (line.split() for line in lines(bedside("audit", LOG, "--inputs")))
    counts = {
        name: dict(zip(header[1:], [reviews, *rest[::2]], strict=True))
        for name, reviews, *rest in rows
    }
    none = dict.fromkeys(header[1:], "0")
    assert counts["copd"] == none | {"Reviews": "2", "Missing": "1", "Corrected": "1"}
    assert counts["diabetes"] == none | {"Reviews": "2", "Missing": "1", "Filled": "1"}
    assert counts["age"] == none | {"Reviews": "3"}


def test_fhir_export_is_private_and_names_user_patient_and_outcome(bedside, tmp_path):
    output = tmp_path / "events.ndjson"
    lines(bedside("audit", LOG, "--fhir", "-o", output))

    exported = [AuditEvent(json.loads(line)) for line in output.read_text().splitlines()]
    assert "".join(event.action for event in exported) == "RRUECRUREC"
    assert [event.outcome for event in exported] == ["0"] * 9 + ["8"]
    save, ehr = exported[4], EVENTS[4]["ehr"]
    assert save.agent[0].who.reference == f"{ehr}/Practitioner/demo-clinician"
    assert [entity.what.reference for entity in save.entity if entity.what] == [
        f"{ehr}/{each}" for each in ("Patient/rosa-alvarez", *EVENTS[4]["saved"])
    ]
    assert stat.S_IMODE(output.stat().st_mode) == 0o600


def test_fhir_export_is_what_fhirclient_would_write(bedside, tmp_path):
    log, needed = tmp_path / "audit.jsonl", ("format", "id", "time", "ehr", "patient")
    unassessed = {name: EVENTS[0][name] for name in needed} | {"action": "list"}
    log.write_text(LOG.read_text() + json.dumps(unassessed))

    exported = [json.loads(line) for line in lines(bedside("audit", log, "--fhir"))]
    assert len(exported) == len(EVENTS) + 1
    assert exported == [AuditEvent(each).as_json() for each in exported]


@pytest.mark.parametrize("zone", ["UTC", "America/St_Johns", "Asia/Kathmandu"])
@pytest.mark.parametrize("time", ["2026-11-01T04:29:59.999999Z", "2026-11-01T06:30:00+02:00"])
def test_times_are_listed_in_this_machines_zone(bedside, tmp_path, zone, time):
    log, local = tmp_path / "audit.jsonl", datetime.fromisoformat(time).astimezone(ZoneInfo(zone))
    log.write_text(json.dumps(EVENTS[0] | {"time": time}))
    with time_machine.travel(local):
        _, row = lines(bedside("audit", log))
    assert row.split()[0] == local.isoformat(timespec="seconds")


def test_an_ehrs_id_cannot_forge_a_row(bedside, tmp_path):
    log = tmp_path / "audit.jsonl"
    log.write_text(json.dumps(EVENTS[0] | {"user": "a\nb\x1b[2J"}))
    _, row = lines(bedside("audit", log))
    assert r"a\nb\x1b[2J" in row


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        ('{"format":3}', "line 11: this event has format 3, which needs a newer Bedside"),
        ("patient,risk", "line 11: this is not a Bedside audit event"),
        ('{"resourceType": "Patient"}', "line 11: this is not a Bedside audit event"),
    ],
)
def test_another_kind_of_file_is_refused_and_nothing_is_written(
    bedside, tmp_path, last_line, message
):
    log, output = tmp_path / "audit.jsonl", tmp_path / "out"
    log.write_text(LOG.read_text() + last_line)
    result = bedside("audit", log, "-o", output)
    assert (result.exit_code, output.exists()) == (1, False)
    assert message in result.output


def test_every_event_before_a_fault_is_printed(bedside, tmp_path):
    log = tmp_path / "audit.jsonl"
    log.write_text(LOG.read_text() * 30 + "patient,risk")
    result = bedside("audit", log, "--json")
    assert (result.exit_code, len(result.stdout.splitlines())) == (1, 30 * len(EVENTS))


def test_the_log_is_never_overwritten(bedside, tmp_path):
    log = tmp_path / "audit.jsonl"
    log.write_bytes(LOG.read_bytes())
    assert bedside("audit", log, "-o", log).exit_code == 1
    assert log.read_bytes() == LOG.read_bytes()
