from playwright.sync_api import expect


def test_trends_load_on_sight_and_estimates_on_request(review, axe):
    page = review("thomas-reed", charts=True)
    figures = page.locator("#trends figure")
    expect(figures).to_have_count(0)

    page.locator("#trends").scroll_into_view_if_needed()
    bun = figures.filter(has_text="BUN")
    expect(bun.locator(".point").first).to_be_visible(timeout=30_000)
    expect(bun.locator(".errorbar")).to_have_count(0)

    page.get_by_role("button", name="Show estimates").press("Enter")
    expect(bun.locator(".errorbar").first).to_be_attached(timeout=30_000)
    bun.get_by_text("Values").click()
    expect(bun.get_by_role("cell", name="Estimated").first).to_be_visible()
    assert axe(page) == {}
