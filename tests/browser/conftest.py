import pytest
from playwright.sync_api import sync_playwright

from tests.browser.driver import CHROMIUM, AppPage, start_server


@pytest.fixture(scope="package")
def browser(skip_or_fail):
    if not CHROMIUM:
        skip_or_fail("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    working_directory = tmp_path_factory.mktemp("server")
    uploads_directory = working_directory / "uploads"
    with start_server(cwd=working_directory, GNN_EXPLORER_UPLOADS=str(uploads_directory)) as process:
        process.uploads_directory = uploads_directory
        yield process


@pytest.fixture
def create_app(browser, server):
    """Create isolated sessions. A traceback, crashed job, script error or external request fails the test."""
    apps = []

    def create_app_page(base_url=server.url, **context_options):
        apps.append(AppPage(browser, base_url, **context_options))
        return apps[-1]

    yield create_app_page
    errors = [error for app in apps for error in [*app.errors, *app.find_crashes()]]
    for app in apps:
        app.context.close()
    assert not errors


@pytest.fixture
def app(create_app):
    """A session without animations between frames, which are costly without a GPU."""
    return create_app(reduced_motion="reduce")


@pytest.fixture
def animated_app(create_app):
    return create_app()
