"""The cohort of Synthea's export, against counts from its raw files."""

import gzip
import json
import re
from collections import Counter, defaultdict
from datetime import datetime, timedelta

import orjson
import pytest

from feature_catalogue import CATALOGUE
from tests.fixtures.exports import outcomes, rows_of


@pytest.fixture(scope="module")
def synthea_table(bedside, data, tmp_path_factory):
    table = tmp_path_factory.mktemp("synthea") / "cohort.csv"
    bedside("cohort", data / "synthea-export", "-o", table)
    return table


@pytest.fixture(scope="module")
def synthea_rows(synthea_table):
    return rows_of(synthea_table)


def raw_lines(data, type, pattern):
    with gzip.open(data / f"synthea-export/{type}.ndjson.gz") as file:
        return list(filter(re.compile(pattern.encode()).search, file))


def test_syntheas_outcomes_agree_with_a_count_from_the_raw_files(data, synthea_rows):
    def times(type, code, time_of):
        found = defaultdict(list)
        for resource in map(orjson.loads, raw_lines(data, type, f'"code":"{code}"')):
            id = resource["subject"]["reference"].removeprefix("Patient/")
            found[id].append(datetime.fromisoformat(time_of(resource)))
        return found

    onsets = times("Condition", "840539006", lambda each: each["onsetDateTime"])
    events = times(
        "Procedure", "(26763009|52765003)", lambda each: each["performedPeriod"]["start"]
    )
    expected = {}
    for each in map(orjson.loads, raw_lines(data, "Patient", "")):
        id = each["id"]
        if "deceasedDateTime" in each:
            events[id].append(datetime.fromisoformat(each["deceasedDateTime"]))
        for onset in onsets[id][:1]:
            if each["birthDate"] <= f"{onset.year - 18}-{onset:%m-%d}":
                expected[id] = any(onset <= time <= onset + timedelta(90) for time in events[id])
    assert outcomes(synthea_rows) == expected
    assert (len(synthea_rows), sum(expected.values())) == (537, 28)
    assert {row["synthetic"] for row in synthea_rows} == {"true"}


# Each class's drugs in the Synthea export, by their names, where Bedside goes by their codes.
SYNTHEAS_DRUGS = {
    "ace_inhibitor": "lisinopril",
    "arb": "sartan",
    "beta_blocker": "carvedilol",
    "calcium_channel_blocker": "amlodipine|verapamil",
    "loop_diuretic": "furosemide",
    "other_diuretic": "thiazide",
    "statin": "vastatin",
    "anticoagulant": "warfarin|enoxaparin|heparin",
    "antiplatelet": "clopidogrel|aspirin",
    "insulin": "insulin",
    "other_glucose_lowering": "metformin",
    "inhaled_corticosteroid": "fluticasone",
    "long_acting_bronchodilator": "salmeterol",
    "systemic_corticosteroid": "prednisone",
    "conventional_immunosuppressant": "methotrexate|cyclophosphamide",
    "other_immunosuppressive_biologic_or_jak": "tocilizumab|baricitinib",
    "cytotoxic_chemotherapy": "platin|taxel|rubicin|cyclophosphamide|fluorouracil",
    "dementia_drug": "donepezil|galantamine|memantine",
    "opioid": "codone|meperidine|morphine|fentanil",
    "nsaid": "naproxen|ibuprofen",
    "covid19_antiviral": "remdesivir",
    "vasopressor": "ML (nor)?epinephrine 1 MG/ML Injection|vasopressin",
}


def test_syntheas_medicines_agree_with_a_count_from_the_raw_files(data, synthea_rows):
    """No order there has an end, so one that was stopped is unknown."""
    orders = defaultdict(list)
    for each in map(orjson.loads, raw_lines(data, "MedicationRequest", "")):
        text, written = each["medicationCodeableConcept"]["text"], each["authoredOn"]
        id = each["subject"]["reference"].removeprefix("Patient/")
        orders[id].append((datetime.fromisoformat(written), text, each["status"]))
    counts = Counter()
    for row in synthea_rows:
        at = datetime.fromisoformat(row["at"])
        written = {(text, status) for time, text, status in orders[row["patient"]] if time <= at}
        for name in (name for name, feature in CATALOGUE.items() if feature.kind == "medicine"):
            drugs = re.compile(SYNTHEAS_DRUGS.get(name, "^$"), re.I)
            statuses = {status for text, status in written if drugs.search(text)}
            # Synthea gives captopril the code of an opioid.
            if name in ("ace_inhibitor", "opioid") and any("Captopril" in t for t, _ in written):
                statuses.add("misnamed")
            expected = "true" if "active" in statuses else "" if statuses else "false"
            assert row[name] == expected, (row["patient"], name)
            counts[expected] += 1
    assert counts == {"true": 102, "": 614, "false": 12_709}


def test_training_on_synthea_weighs_the_medicines_with_the_rest(bedside, synthea_table, tmp_path):
    options = "--outcome", "outcome", "--study", "diagnosis", "-o", tmp_path / "model"
    result = bedside("train", synthea_table, *options)
    assert result.exit_code == 0, result.output
    report = (tmp_path / "model-report.html").read_text("utf-8")
    for label in "ACE inhibitor", "Statin", "NSAID", "Hypertension", "SpO₂":
        assert label in report


def test_ten_rows_agree_with_features_and_assess(bedside, data, synthea_rows, tmp_path):
    rows = synthea_rows[::54]
    theirs = f"Patient/(?:{'|'.join(row['patient'] for row in rows)})"
    for type in (path.name.partition(".")[0] for path in (data / "synthea-export").iterdir()):
        kept = raw_lines(data, type, "" if type == "Patient" else theirs)
        (tmp_path / f"{type}.ndjson").write_bytes(b"".join(kept))
    assert len(rows) == 10
    for row in rows:
        for command in ("features", "assess"):
            result = bedside(
                command, tmp_path, "--patient", row["patient"], "--at", row["at"], "--json"
            )
            for name, found in json.loads(result.stdout)["features"].items():
                assert found["value"] == (CATALOGUE[name].parse(row[name]) if row[name] else None)
