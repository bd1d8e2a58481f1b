import os

import pytest
from hypothesis import settings

from explorer.data.datasets.downloads import DOWNLOAD_SOURCES, get_cache_directory
from explorer.data.datasets.registry import load_builtin
from explorer.execution.pool import WorkerPool

# About a quarter of the browser tests' time, because their worker also runs most of the other tests.
SECOND_BROWSER_MODULES = {
    "test_connection",
    "test_extremes",
    "test_serving",
    "test_uploads",
    "test_user_models",
}

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=20)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def skip_or_fail():
    """Skip a test whose optional dependency or data set is missing; in CI, fail it."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def load_downloaded(skip_or_fail):
    def load_dataset(name):
        directory = get_cache_directory()
        if not all((directory / name / file).exists() for file in DOWNLOAD_SOURCES[name].sha256):
            skip_or_fail(f"{name} is not in {directory}: run `gnn-explorer inspect {name}` once, online")
        return load_builtin(name)

    return load_dataset


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run the browser tests in two xdist groups, each of which shares a server and a browser."""
    for item in items:
        if item.path.parent.name == "browser":
            group = "second_browser" if item.path.stem in SECOND_BROWSER_MODULES else "browser"
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def pool():
    worker_pool = WorkerPool(2)
    yield worker_pool
    worker_pool.shutdown()
