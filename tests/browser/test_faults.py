"""Robustness of the pages to rapid input, closed tabs and markup in names."""

import re

import networkx as nx
import numpy as np
import psutil
from playwright.sync_api import expect

import explorer
from explorer.app.navigation import get_page_titles
from explorer.config import SETTINGS
from explorer.storage.uploads import store_upload

HTML_PAYLOAD = "<img src=x onerror=alert(1)>"


def test_rapid_slider_input_and_reload_show_the_run_in_the_url(app):
    app.open("?data=karate&epochs=300")
    expect(app.canvas).to_have_attribute("data-run", re.compile("."))
    slider = app.page.get_by_role("slider", name=re.compile("^Hidden units"))
    slider.focus()
    for key in ["ArrowRight", "End", "Home"] * 3 + ["ArrowRight"] * 2:
        app.page.keyboard.press(key, delay=30)
    karate = explorer.load("karate")
    hidden = SETTINGS["hidden"].slider_stops[2]
    expected_run_key = karate.create_spec(epochs=300, hidden=hidden).key
    expect(app.canvas).to_have_attribute("data-run", expected_run_key)
    app.page.reload()
    expect(app.canvas).to_have_attribute("data-run", expected_run_key)
    expect(app.canvas).to_have_attribute("data-state", "done")


def test_closing_a_tab_stops_its_training(create_app, server):
    app = create_app().open("?data=communities&size=5000&model=gat&epochs=5000")
    expect(app.canvas).to_have_attribute("data-run", re.compile("."))

    def are_workers_busy():
        workers = psutil.Process(server.pid).children(recursive=True)
        try:
            return sum(worker.cpu_percent(0.2) for worker in workers) > 5
        except psutil.NoSuchProcess:  # A worker was just killed or retired.
            return are_workers_busy()

    assert any(are_workers_busy() for _ in range(5))
    app.page.close()
    assert any(not are_workers_busy() and not are_workers_busy() for _ in range(20))


def test_markup_in_names_is_escaped_on_every_page(app, server, monkeypatch):
    monkeypatch.setenv("GNN_EXPLORER_UPLOADS", str(server.uploads_directory))
    graph, rng = nx.karate_club_graph(), np.random.default_rng(0)
    for node, attributes in graph.nodes(data=True):
        class_index = attributes.pop("club") == "Officer"
        attributes |= {
            "label": [f"{HTML_PAYLOAD}!", "**a** $x$"][class_index],
            f"{HTML_PAYLOAD}?": rng.normal(3 * class_index),
            "[a](b)": node % 3,
        }
    token = store_upload(
        explorer.load(nx.relabel_nodes(graph, lambda node: f"{HTML_PAYLOAD}{node}"), label="label")
    )
    for page in get_page_titles():
        query_string = f"data={token}&node={HTML_PAYLOAD}0&pick={HTML_PAYLOAD}?&epochs=5"
        app.open(f"{page.replace('playground', '')}?{query_string}")
        expect(app.main).to_contain_text(
            HTML_PAYLOAD if page not in ("compare", "graph-network") else "ccuracy"
        )
        assert app.page.locator("img[src='x'], a[href='b'], .katex").count() == 0
