"""Runs the examples of docs/studies.md as they are written. A browser test runs its first."""

import json
import random
from pathlib import Path

import pytest

from modeling.bundle import load_bundle
from tests.fhir_mapping.chart_records import condition, encounter
from tests.fixtures.exports import after, write_export
from tests.fixtures.manual import code, commands, read_page
from tests.fixtures.studies import known_patient
from tests.paths import ROOT

*_, INFLUENZA, READMISSION = read_page("studies.md").split("\n## ")


@pytest.fixture
def follow(bedside, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")

    def run(section):
        exec(code(section, "python"))
        results = [bedside(*step) for step in commands(section)]
        output = "".join(result.output for result in results)
        assert {result.exit_code for result in results} == {0}, output
        assert "COVID" not in output
        return output

    return run


def test_influenza(follow, data):
    Path("mexico-2025-26.csv.xz").symlink_to(data / "mexico/mexico-2025-26.csv.xz")
    follow(INFLUENZA)
    found = json.loads(Path("validation/metrics.json").read_text())
    assert f"{found['n']:,} adults and {found['events']} events" in INFLUENZA
    age = found["age_alone_auroc"]
    assert f"AUROC is {found['auroc']:.2f}, against {age:.2f} for age alone" in INFLUENZA
    assert f"expected is {found['observed_expected']:.1f}." in INFLUENZA
    assert load_bundle("models/influenza").card.population == "adults with influenza"


def discharged_patients():
    """A quarter come back within 30 days."""
    seeded = random.Random(0)
    for number in range(160):
        stays = [(0, 4), *[(20, 23)] * (number % 4 == 0), *[(-90, -85)] * (number % 5 == 0)]
        records = [encounter("IMP", after(first), after(last)) for first, last in stays]
        records += [condition(code) for code in ("E11.9", "I50.9") if seeded.random() < 0.3]
        born = f"{seeded.randrange(1930, 2000)}-01-01"
        yield known_patient(f"p{number}", *records, birthDate=born)


def test_readmission(follow):
    write_export(Path("export"), *discharged_patients())
    assert "232 episodes in 160 patients; 40 ended in readmission" in follow(READMISSION)
    card = load_bundle("models/readmission").card
    assert (card.outcome, card.horizon) == ("readmission", "within 30 days of discharge")
    assert "COVID" not in card.model_dump_json()
