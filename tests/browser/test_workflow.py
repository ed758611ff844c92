"""From the card in a chart to a note in that chart, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from bedside.demo_ehr.running import running_demo


def enter_copd(app):
    app.locator("[name=copd]").first.check(force=True)


def test_card_review_entry_save_note_and_log(start_demo, new_page, axe, bedside):
    demo, page = start_demo(), new_page(charts=False)
    page.goto(demo.ehr_url)
    page.get_by_role("link", name="Rosa Alvarez").click()
    card = page.get_by_role("region", name="Decision support")
    expect(card).to_contain_text("inputs not reviewed")
    sentence = card.get_by_text("among similar").inner_text()

    card.get_by_role("link", name="Review in Bedside").click()
    app = page.frame_locator("iframe")
    expect(app.locator("#review")).to_contain_text(sentence)
    enter_copd(app)
    app.get_by_role("button", name="Save to chart").click()
    dialog = app.get_by_role("dialog", name="Save to the chart of Rosa Alvarez")
    expect(dialog).to_contain_text("COPD: Yes (entered by the clinician)", ignore_case=True)
    expect(dialog).to_contain_text("None in this chart")
    drafted = dialog.get_by_role("region", name="The note").text_content()
    dialog.get_by_role("button", name="Save this note").dblclick()
    expect(dialog.get_by_role("status")).to_contain_text("The note is saved in the chart.")
    expect(dialog.get_by_role("listitem")).to_contain_text("COVID-19 assessment")

    page.get_by_role("link", name="Notes").click()
    assert page.locator("article pre").text_content() == drafted
    assert axe(page) == {}
    printed = bedside("audit", "--config", demo.config, "--patient", "rosa-alvarez", "--json")
    events = [json.loads(line) for line in printed.stdout.splitlines()]
    assert [event["action"] for event in events] == ["card", "view", "change", "confirm", "save"]
    assert events[0]["risk"] == events[1]["risk"] < events[2]["risk"] == events[4]["risk"]


def test_a_lost_answer_can_be_retried_by_keyboard_and_makes_one_note(start_demo, new_page, axe):
    demo, page = start_demo(), new_page(width=375, charts=False)
    page.goto(demo.launch_url("george-papadakis"))
    page.get_by_role("button", name="Save to chart").press("Enter")
    expect(page.get_by_text("None in this chart")).to_be_visible()

    page.route("**/notes", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_role("button", name="Save this note").press("Enter")
    expect(page.locator("#save-status")).to_contain_text("may or may not be saved")
    assert axe(page) == {}
    page.keyboard.press("Enter")
    expect(page.locator("#save-status")).to_contain_text("The note is saved in the chart.")
    expect(page.get_by_role("button", name="Close")).to_be_focused()
    assert len(demo.ehr.records.search("DocumentReference")) == 1


def test_in_the_demo_an_entry_survives_other_tabs_and_a_reload_of_the_chart(new_page):
    page = new_page(charts=False)
    with running_demo(0, None) as (url, _):
        page.goto(f"{url.replace('127.0.0.1', 'localhost')}/ehr/patients/rosa-alvarez#bedside")
        app = page.frame_locator("iframe")
        enter_copd(app)
        expect(app.get_by_text("Entered", exact=True)).to_be_visible()
        for tab in ("Summary", "Bedside"):
            page.get_by_role("link", name=tab, exact=True).click()
        page.reload()
        expect(app.get_by_text("Entered", exact=True)).to_be_visible()


@pytest.mark.parametrize("path", ["/", "/patients/james-whitfield"])
def test_the_demo_ehr_is_accessible_and_fits_a_phone(demo, new_page, axe, path):
    page = new_page(width=375)
    page.goto(demo.ehr_url + path)
    assert axe(page) == {}
    assert page.evaluate("document.documentElement.scrollWidth") == 375
