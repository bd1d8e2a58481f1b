"""Opens the pages of a real server, with two extra models and an extra lesson, in a simulated client."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import psutil
import pytest

from explorer.app.navigation import get_page_titles
from explorer.config import MODELS
from tests.browser.driver import start_server
from tests.browser.simulated import connect_clients

SERVER_SCRIPT = """
from explorer.cli import main
from explorer.config import ModelInfo, register_model

register_model("toy", ModelInfo("Toy", "tests.app.toy_models:ToyModel", (), ("node",)))
register_model("crashing", ModelInfo("Crashing", "tests.app.toy_models:CrashingModel", (), ("node",)))
main()
"""

# The following strings are from release 0.1.0: its manual, its lessons, and the URLs of its pages and tabs.
RELEASED_LINK = "gl-gnn?data=wine&noise_features=39&seed=2&epoch=40&node=17&pick=proline&show_step=select"
RELEASED_PAGES = [
    *("playground", "message-passing", "gcn", "gat", "graphsage"),
    *("gl-gnn", "graph-network", "links", "compare", "data"),
]
RELEASED_TABS = {
    "message-passing": ["hops", "layer", "sway", "what_if", "renumber"],
    "gcn": ["formula", "matrix", "rungs", "depth"],
    "gat": ["attention", "heads", "over_time"],
    "graphsage": ["sample", "spread", "formula", "hidden", "newcomer"],
}
RELEASED_LESSON_LINK = "?data=communities&model=gcn&homophily=0.95&labels_per_class=2&epochs=50"
RELEASED_LESSON = """
title = "Few labels"
question = "Can two labels a class be enough?"
link = "?data=communities&model=gcn&homophily=0.95&labels_per_class=2&epochs=50"
look = "Watch the rings spread out from the squares, which are the labelled nodes."

answer = "With {labels_per_class} labels a class the GCN gets {test}, and an MLP {mlp.test}."
claims = ["test > mlp.test + 0.2"]
because = "Edges carry each label to the unlabelled nodes around it."

[runs]
mlp = { model = "mlp" }
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lessons")
    (directory / "few-labels.toml").write_text(RELEASED_LESSON)
    with start_server(
        *("-c", SERVER_SCRIPT, "--lessons", directory),
        command=sys.executable,
        cwd=Path(__file__).parents[2],
        GNN_EXPLORER_UPLOADS=str(directory / "uploads"),
    ) as process:
        yield process


def open_url(server, path, interact=None):
    """Open `path` in a new session, await `interact(client)` if given, and return the client."""

    async def run_client():
        async with connect_clients(server.url, 1) as (client,):
            await client.open(path)
            await client.wait_until_idle()
            if interact:
                await interact(client)
            return client

    with ThreadPoolExecutor(1) as executor:  # Playwright may have left an event loop in the main thread.
        return executor.submit(asyncio.run, run_client()).result()


def assert_url_accepted(client, path):
    """The app removes an invalid parameter from the URL, so every parameter of `path` must remain."""
    assert not client.crashes
    assert not client.error_messages
    assert set(parse_qsl(client.query_string)) >= set(parse_qsl(urlsplit(path).query))


def has_loaded_torch(process):
    return any("libtorch" in memory_map.path for memory_map in process.memory_maps())


@pytest.mark.parametrize(
    ("page_path", "option", "expected_text"),
    [
        ("", "node=3", "Test accuracy"),
        ("", "node=4", "Toy cannot be explained"),
        ("compare", "show_tab=graph", "Toy"),
        ("compare", "show_tab=pins&show_pins=data%3Dkarate%26model%3Dgcn%26epochs%3D3", "Toy"),
    ],
)
def test_registered_model_opens_on_generic_pages(server, page_path, option, expected_text):
    path = f"{page_path}?data=karate&model=toy&epochs=3&{option}"
    client = open_url(server, path, lambda client: client.wait_for_text(expected_text))
    assert_url_accepted(client, path)


def test_model_page_comes_from_registry_entry(monkeypatch):
    assert list(get_page_titles()) == RELEASED_PAGES
    monkeypatch.setitem(MODELS, "toy", replace(MODELS["mlp"], label="Toy", page="toy-model"))
    assert list(get_page_titles().items())[7] == ("toy-model", "Toy")


def test_crashed_job_is_distinguished_from_divergence(server):
    client = open_url(server, "?data=karate&model=crashing")
    assert client.crashes
    assert not client.error_messages

    client = open_url(server, "?data=karate&lr=1000&layers=16&normalisation=adjacency")
    assert client.error_messages
    assert not client.crashes


def test_released_link_opens(server):
    client = open_url(server, RELEASED_LINK, lambda client: client.wait_for_text("proline"))
    assert_url_accepted(client, RELEASED_LINK)


def test_released_lesson_example_gives_its_answer(server):
    async def show_answer(client):
        await client.set_toggle("Show the answer", True)
        await client.wait_for_text("With 2 labels a class the GCN gets")

    path = f"{RELEASED_LESSON_LINK}&lesson=few-labels"
    client = open_url(server, path, show_answer)
    assert_url_accepted(client, path)
    assert "Edges carry each label to the unlabelled nodes around it." in client.text


def test_released_pages_and_tabs_open_without_torch_in_server_process(server):
    for page_path in RELEASED_PAGES:
        options = [f"&show_topic={key}" for key in RELEASED_TABS.get(page_path, ())] or [""]
        for option in options:
            path = f"{page_path.replace('playground', '')}?data=karate&epochs=2{option}"
            client = open_url(server, "data" if page_path == "data" else path)
            assert client.text
            assert_url_accepted(client, "data" if page_path == "data" else path)

    server_process = psutil.Process(server.pid)
    assert not has_loaded_torch(server_process)
    assert any(map(has_loaded_torch, server_process.children()))
