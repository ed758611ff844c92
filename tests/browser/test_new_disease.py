"""Adding a disease takes one file and no code: from an export to the page."""

import random
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.screen import press, risk_shown
from tests.fhir_mapping.chart_records import condition, encounter
from tests.fixtures.exports import ONSET, after, write_export
from tests.fixtures.manual import commands, read_page
from tests.fixtures.studies import RSV_TEST, hours_ago, known_patient, lab_test, rsv_study


def patients_with_rsv():
    seeded = random.Random(0)
    for number in range(200):
        age = seeded.randrange(20, 95)
        records = [lab_test(RSV_TEST, ONSET) if number % 2 else condition("J12.1", ONSET)]
        records += [encounter("IMP", after(5), after(9))] * (seeded.random() < (age / 100) ** 3)
        records += [condition("E11.9")] * (seeded.random() < 0.3)
        yield known_patient(f"p{number}", *records, birthDate=f"{2021 - age}-01-01")


def test_rsv(bedside, start_demo, new_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rsv.toml").write_text(rsv_study())
    write_export(tmp_path / "export", *patients_with_rsv())
    for step in commands(read_page("studies.md").partition("\n## ")[0]):
        result = bedside(*step)
        assert result.exit_code == 0, result.output

    charts = [*known_patient("ill", lab_test(RSV_TEST, hours_ago(5))), *known_patient("untested")]
    demo = start_demo(charts, models=["diagnosis", str(tmp_path / "models/rsv")])
    page = new_page(charts=False)
    page.goto(demo.launch_url("ill"))
    review = page.locator("#review")
    assert 0.1 < risk_shown(page) < 0.7
    expect(page).to_have_title("RSV risk review · Bedside")
    for words in (
        "death or hospital admission within 28 days",
        "adults with RSV",
        "patient has RSV",
    ):
        expect(review).to_contain_text(words)
    for words in ("COVID", "4C", "If this patient"):
        expect(review).not_to_contain_text(words)

    page.goto(demo.launch_url("untested"))
    expect(page.locator("#page h1")).to_have_text("COVID-19 risk review")
    page.get_by_role("button", name="RSV", exact=True).click()
    expect(page.locator("#page h1")).to_have_text("RSV risk review")
    expect(review).to_contain_text("If this patient has RSV")
    press(page, "Record a positive home test")
    expect(review).not_to_contain_text("If this patient")
