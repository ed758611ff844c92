import pytest


@pytest.fixture
def review(demo, new_page):
    """Launches a patient in a browser that does not load Plotly, unless asked to."""

    def launched(patient, charts=False, **options):
        page = new_page(charts=charts, **options)
        page.goto(demo.launch_url(patient))
        return page

    return launched
