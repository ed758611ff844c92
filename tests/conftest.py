import os
import pkgutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from bedside.cli import main
from tests import fixtures

pytest_plugins = [
    f"{fixtures.__name__}.{module.name}" for module in pkgutil.iter_modules(fixtures.__path__)
]
pytest.register_assert_rewrite(*pytest_plugins)  # before one of them imports another

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Servers that take long to start: the tests that use one share a worker, and so one server.
SLOW_SERVERS = ("hapi",)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Count a skipped test as a failure.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        server = next((name for name in SLOW_SERVERS if name in item.fixturenames), None)
        item.add_marker(pytest.mark.xdist_group(server or item.nodeid.partition("::")[0]))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nA test was skipped, which --no-skips forbids.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not os.environ.get("BEDSIDE_DATA"):
        pytest.skip("BEDSIDE_DATA does not name the folder of public data sets")
    return Path(os.environ["BEDSIDE_DATA"])


@pytest.fixture(scope="session")
def bedside():
    """Runs the command line as a user would. A traceback fails the test."""

    def run(*arguments):
        return CliRunner().invoke(main, [str(word) for word in arguments], catch_exceptions=False)

    return run
