"""The URL, the sidebar and the run agree with a model of the browser's history.

`HISTORY_STEPS` sets the length of the random sequence, and `HISTORY_SEED` its seed.
"""

import os
import random
import re
from functools import partial
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from explorer.data.datasets.registry import load_builtin

STEP_COUNT = int(os.environ.get("HISTORY_STEPS", "24"))
SEED = int(os.environ.get("HISTORY_SEED", "0"))
KARATE = load_builtin("karate")
PAGES = {"gcn": ("GCN", "gcn"), "gat": ("GAT", "gat"), "graphsage": ("GraphSAGE", "sage")}  # title and model
MAX_ENTRIES = 45  # Chromium keeps 50.


class HistoryEntry(NamedTuple):
    path: str
    parameters: dict[str, str]


def get_history(app):
    """Return the tab's entries, and the index of the current one."""
    urls, index = app.page.evaluate("[navigation.entries().map(e => e.url), navigation.currentEntry.index]")
    return [HistoryEntry(url.path[1:], dict(parse_qsl(url.query))) for url in map(urlsplit, urls)], index


def wait_until_idle(app):
    expect(app.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


class HistoryModel:
    """Performs each action in the browser, and predicts its effect on the history."""

    def __init__(self, app, generator):
        self.app, self.generator = app, generator
        self.entries = [HistoryEntry("gcn", {"data": "karate", "node": "5", "epochs": "10"})]
        self.index = 0
        self.parameters_by_path = {}  # of each page's last visit in this session
        app.open("gcn?data=karate&node=5&epochs=10")

    @property
    def entry(self):
        return self.entries[self.index]

    @property
    def spec(self):
        path, parameters = self.entry
        settings = {key: int(parameters[key]) for key in ("layers", "epochs", "fanout") if key in parameters}
        return KARATE.create_spec(PAGES[path][1], seed=int(parameters.get("seed", 0)), **settings)

    def push_entry(self, path, parameters):
        self.index += 1
        self.entries[self.index :] = [HistoryEntry(path, parameters)]

    def change_run(self, **changes):
        parameters = {name: text for name, text in self.entry.parameters.items() if name != "epoch"}
        self.push_entry(self.entry.path, parameters | changes)

    def list_actions(self):
        actions = [self.reload_page, self.rewind_timeline]
        if self.index < MAX_ENTRIES:
            actions += [self.move_slider, self.click_node, self.click_reseed, self.change_page] * 2
        if self.index > 0:
            actions += [self.go_back] * 4
        if self.index < len(self.entries) - 1:
            actions += [self.go_forward] * 4
        return actions

    def move_slider(self):
        layers = self.generator.choice([n for n in (1, 2, 3) if abs(n - self.spec.layers) == 1])
        self.app.get_slider("Layers").press("ArrowRight" if layers > self.spec.layers else "ArrowLeft")
        self.change_run(layers=str(layers))

    def click_reseed(self):
        self.app.canvas.get_by_role("button", name="Reseed").click()
        self.change_run(seed=str(self.spec.seed + 1))

    def click_node(self):
        # A view may show only the selected node's neighbourhood, so wait for a frame of the current stream.
        self.app.page.wait_for_function(
            """() => {
              const { stream, renderedFrame } = document.querySelector("[data-testid=stage]").canvas;
              return [...stream.frames.values()].includes(renderedFrame);
            }"""
        )
        node_ids = set(self.app.get_panes()[0]["ids"]) - {self.entry.parameters["node"]}
        node = self.generator.choice(sorted(node_ids))
        self.app.click_canvas(node)
        self.push_entry(self.entry.path, self.entry.parameters | {"node": node})

    def rewind_timeline(self):
        self.app.drag_timeline(0)
        self.entries[self.index] = HistoryEntry(self.entry.path, self.entry.parameters | {"epoch": "0"})

    def change_page(self):
        path = self.generator.choice([path for path in PAGES if path != self.entry.path])
        self.app.navigate_to(PAGES[path][0])
        shared_names = ("data", "node", "seed")
        remembered = self.parameters_by_path.get(path, {"fanout": "3"} if path == "graphsage" else {})
        self.push_entry(
            path,
            {name: text for name, text in remembered.items() if name not in shared_names}
            | {name: text for name, text in self.entry.parameters.items() if name in shared_names},
        )

    def reload_page(self):
        self.app.page.reload()
        self.parameters_by_path = {}

    def go_back(self):
        self.app.page.go_back()
        self.index -= 1

    def go_forward(self):
        self.app.page.go_forward()
        self.index += 1

    def assert_consistent(self):
        app, (path, parameters) = self.app, self.entry
        self.parameters_by_path[path] = parameters
        app.page.wait_for_function(
            "query => [...new URLSearchParams(location.search)].sort().join() === query.sort().join()",
            arg=[list(item) for item in parameters.items()],
        )
        expect(app.canvas).to_have_attribute("data-run", self.spec.key)
        expect(app.canvas).to_have_attribute("data-node", parameters["node"])
        expect(app.main).to_contain_text(f"Node {parameters['node']}:")
        app.expect_slider_value("Layers", self.spec.layers)
        if "epoch" in parameters:
            for name in ("data-epoch", "data-panel-epoch"):
                expect(app.canvas).to_have_attribute(name, parameters["epoch"])
        else:
            expect(app.canvas).not_to_have_attribute("data-playback", "paused")
        wait_until_idle(app)
        assert get_history(app) == (self.entries, self.index)


def test_random_actions_match_history_model(app):
    generator = random.Random(SEED)
    model = HistoryModel(app, generator)
    model.assert_consistent()
    for step in range(STEP_COUNT):
        action = generator.choice(model.list_actions())
        print(step, action.__name__, model.entry)  # shown on failure
        action()
        model.assert_consistent()


def test_page_links_lesson_links_and_pins_survive_back_and_reload(app):
    app.open("?data=karate&model=gat&epochs=5&colour=red").wait_until_finished()
    first_entry = HistoryEntry("", {"data": "karate", "model": "gat", "epochs": "5"})
    run_key = app.get_canvas_attribute("run")
    app.page.get_by_role("button", name="Pin", exact=True).click()
    pinned_button = app.page.get_by_role("button", name="Pinned ✓")
    expect(pinned_button).to_be_visible()
    with app.expect_new_run():
        app.navigate_to("GL-GNN")
    app.page.reload()
    expect(app.canvas).to_be_visible()
    app.page.go_back()
    expect(app.canvas).to_have_attribute("data-run", run_key)
    expect(pinned_button).to_be_visible()
    entries, index = get_history(app)
    assert (len(entries), index, entries[0]) == (2, 0, first_entry)

    # The first link changes the page, and the second changes only the query.
    app.page.get_by_role("button", name="Lessons").click()
    with app.expect_new_run():
        app.page.get_by_role("link", name="Hops").click()
    lesson_run_key = app.get_canvas_attribute("run")
    app.move_slider("Layers", "ArrowLeft")
    app.page.get_by_role("link", name="Restart").click()
    expect(app.canvas).to_have_attribute("data-run", lesson_run_key)
    app.expect_slider_value("Layers", 2)
    wait_until_idle(app)
    entries, index = get_history(app)
    assert (len(entries), index, entries[1]) == (4, 3, entries[3])


def test_ablation_point_opens_its_run_and_back_restores_comparison(app):
    app.open("compare?data=karate&epochs=10&show_seeds=3")
    app.select_option("Model", "GraphSAGE")
    rewired_row = app.main.get_by_role("row").filter(has_text="GraphSAGE on the rewired graph")
    expect(rewired_row).to_contain_text("%")
    expect(app.page.get_by_role("progressbar")).to_have_count(0)
    wait_until_idle(app)
    rewired_text, (entries, _) = rewired_row.text_content(), get_history(app)

    # Each condition has a trace for its mean and one for its seeds.
    app.main.locator(".scatterlayer .trace").nth(3).locator(".point").first.click(force=True, delay=100)
    rewired_run_key = KARATE.create_spec("sage", epochs=10, rewire=True).key
    expect(app.canvas).to_have_attribute("data-run", rewired_run_key)
    sidebar = app.page.get_by_test_id("stSidebar")
    expect(sidebar).to_contain_text("Rewire the edges: on")
    expect(app.page.get_by_role("combobox", name="Model")).to_have_value("GraphSAGE")
    app.expect_slider_value("Layers", 2)
    app.expect_slider_value("Epochs", 10)
    assert get_history(app)[0][:-1] == entries

    for return_to_compare in (app.page.go_back, lambda: app.navigate_to("Compare")):
        return_to_compare()
        expect(rewired_row).to_have_text(rewired_text)
        expect(sidebar).not_to_contain_text("Rewire")
        assert "rewire" not in app.parameters
        app.page.evaluate("navigation.canGoForward ? history.forward() : history.back()")
        expect(app.canvas).to_have_attribute("data-run", rewired_run_key)
    app.page.get_by_role("button", name="Restore their defaults").click()
    expect(app.canvas).to_have_attribute("data-run", KARATE.create_spec("sage", epochs=10).key)


def test_return_to_an_epoch_on_a_slow_connection_keeps_url_and_connection(app):
    delayed_sends, is_delaying = [], False

    def relay_messages(page_socket):
        def relay_message(message):
            send = partial(page_socket.send, message)
            delayed_sends.append(send) if is_delaying else send()

        page_socket.connect_to_server().on_message(relay_message)

    def wait_for_response():
        """Return once new messages have arrived, and then none for half a second."""
        initial_count, previous_count = len(delayed_sends), None
        while len(delayed_sends) == initial_count or len(delayed_sends) != previous_count:
            previous_count = len(delayed_sends)
            app.page.wait_for_timeout(500)

    app.page.route_web_socket(re.compile("stream"), relay_messages)
    app.open("message-passing?data=karate&epochs=10&node=33").wait_until_finished()
    assert app.drag_timeline(0) == 0
    wait_until_idle(app)
    is_delaying = True
    # Every request carries the URL and the cached messages of epoch 0.
    for key in (*["ArrowRight"] * 4, "Home"):
        app.canvas.get_by_role("slider", name="Epoch").press(key)
        wait_for_response()
    is_delaying = False
    for send in delayed_sends:
        send()
    app.page.wait_for_function(
        """() => {
          const { data, reportEventTime } = document.querySelector("[data-testid=stage]").canvas;
          return data.playback_time === reportEventTime;
        }"""
    )
    wait_until_idle(app)
    expect(app.page).to_have_url(re.compile(r"epoch=0\b"))
