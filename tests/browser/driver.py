"""Starts the server and drives its pages in Chromium, for the browser tests and the benchmarks."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from explorer.config import JobError, WorkerCrashError

TIMEOUT_MS = 40_000  # Tests wait for conditions and never assert on durations.
COMMAND = shutil.which("gnn-explorer", path=Path(sys.executable).parent)
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
CRASH_ERROR_TYPES = (JobError.__name__, WorkerCrashError.__name__)
_CRASH_SELECTOR = ", ".join(
    [
        "[data-testid=stException]",
        "[data-crashed=true]",
        *(f"[data-error-type={error_type}]" for error_type in CRASH_ERROR_TYPES),
    ]
)
_SLIDER_THUMB_RADIUS_PX = 7
expect.set_options(timeout=TIMEOUT_MS)


@contextmanager
def start_server(*arguments, command=COMMAND, cwd=None, port=0, **environment):
    """Yield the server's process, with the attributes `url` and `launch_url` (as it was printed)."""
    command_line = [command, *arguments, "--no-browser", "--port", str(port)]
    with subprocess.Popen(
        command_line, stdout=subprocess.PIPE, text=True, cwd=cwd, env=os.environ | environment
    ) as server:
        log_thread = threading.Thread(target=sys.stderr.writelines, args=[server.stdout])  # for tracebacks
        try:
            server.launch_url = re.search(r"http://\S+", server.stdout.readline())[0]
            server.url = re.search(r"http://[^/]+/", server.launch_url)[0]
            log_thread.start()
            yield server
        finally:
            server.send_signal(signal.SIGTERM)
            if log_thread.is_alive():
                log_thread.join(30)


class AppPage:
    """One session. `errors` collects script errors, dialogs and blocked requests to other hosts."""

    def __init__(self, browser, base_url, **context_options):
        self.base_url, self.errors = base_url, []
        self.context = browser.new_context(**{"viewport": {"width": 1440, "height": 900}} | context_options)
        self.context.set_default_timeout(TIMEOUT_MS)
        self.context.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), self._block_request)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.errors.append(dialog.message), dialog.dismiss()))
        self.canvas = self.page.get_by_test_id("stage")
        self.caption = self.canvas.locator(".caption")
        self.main = self.page.get_by_test_id("stMain")

    def _block_request(self, route):
        self.errors.append(f"external request to {route.request.url}")
        route.abort()

    def open(self, path=""):
        self.page.goto(self.base_url + path)
        return self

    def navigate_to(self, title):
        self.page.get_by_test_id("stTopNavLink").get_by_text(title, exact=True).last.click()

    @property
    def parameters(self):
        return dict(parse_qsl(urlsplit(self.page.url).query))

    def find_crashes(self):
        """Return the text of every displayed traceback and crashed job."""
        return [
            text for page in self.context.pages for text in page.locator(_CRASH_SELECTOR).all_inner_texts()
        ]

    def get_canvas_attribute(self, name):
        """Return `data-<name>`, where `name` is run, epoch, node, pick, state or playback."""
        return self.canvas.get_attribute(f"data-{name}")

    def wait_until_finished(self):
        """Wait until training has finished and playback has stopped at the best epoch."""
        expect(self.canvas).to_have_attribute("data-run", re.compile("."))
        self.canvas.get_by_label("Playback speed").select_option("4")
        expect(self.canvas).to_have_attribute("data-playback", "ended")
        return self

    @contextmanager
    def expect_new_run(self):
        """Assert that the block starts a different run, and wait for that run's first frame."""
        expect(self.canvas).to_have_attribute("data-run", re.compile("."))
        previous_run_key = self.get_canvas_attribute("run")
        yield
        expect(self.canvas).not_to_have_attribute("data-run", previous_run_key)
        expect(self.canvas).not_to_have_attribute("data-page-run", previous_run_key)

    def get_slider(self, label):
        return self.page.get_by_role("slider", name=re.compile(f"^{re.escape(label)}"))

    def move_slider(self, label, key="ArrowRight"):
        with self.expect_new_run():
            expect(self.get_slider(label)).to_have_count(1)
            self.get_slider(label).press(key)

    def expect_slider_value(self, label, value):
        """Until the rerun after a navigation ends, Streamlit may show the old slider below the new one."""
        slider = self.get_slider(label)
        expect(slider.and_(self.page.locator(f'[aria-valuetext="{value}"]'))).to_have_count(1)
        expect(slider).to_have_count(1)

    def select_option(self, label, option):
        self.page.get_by_role("combobox", name=label).click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def type_text(self, field, text):
        """Replace the content of `field` with `text`, through key presses."""
        field.click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.type(text)
        expect(field).to_have_value(text)

    def drag_timeline(self, fraction):
        """Drag the timeline to `fraction` of its length, and return the selected epoch."""
        box = self.canvas.get_by_role("slider", name="Epoch").bounding_box()
        track_width = box["width"] - 2 * _SLIDER_THUMB_RADIUS_PX
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 20)
        self.page.mouse.down()
        self.page.mouse.move(
            box["x"] + _SLIDER_THUMB_RADIUS_PX + fraction * track_width, box["y"] + 20, steps=4
        )
        self.page.mouse.up()
        expect(self.canvas).to_have_attribute("data-state", "paused")
        # The canvas draws the last position only once its frame has arrived, and the panels follow it.
        self.page.wait_for_function(
            """() => {
              const { canvas, dataset } = document.querySelector("[data-testid=stage]");
              const urlEpoch = new URLSearchParams(location.search).get("epoch");
              const epochs = [dataset.epoch, dataset.panelEpoch, urlEpoch];
              return epochs.every((epoch) => epoch === String(canvas.player.epoch));
            }"""
        )
        return int(self.get_canvas_attribute("epoch"))

    def get_position(self, element_id, role="node"):
        """Return the viewport coordinates of a node or, if `role` is "pick", of a bar."""
        return self.canvas.evaluate("(root, args) => root.canvas.getClientPoint(...args)", [element_id, role])

    def click_canvas(self, element_id, role="node"):
        self.page.mouse.click(*self.get_position(element_id, role))
        expect(self.canvas).to_have_attribute(f"data-{role}", element_id)

    def get_panes(self):
        """Return the fields of each pane on the canvas, with arrays as lists."""
        return self.canvas.evaluate(
            """root => JSON.parse(JSON.stringify(root.canvas.panes.map(pane => pane.scene),
            (key, value) => ArrayBuffer.isView(value) ? [...value] : value))"""
        )


def run_feature_selection_workflow(app):
    """Open the GL-GNN page, check its result, move a slider, rewind, and select a dropped feature."""
    app.open("gl-gnn").wait_until_finished()
    expected_caption = (
        r"Keeps 1[1-7] of 52 columns: .* Drops 3[5-9] of 39 planted as noise.* accuracy (9\d|100)"
    )
    expect(app.caption).to_contain_text(re.compile(expected_caption))

    app.move_slider("Neighbours (k)")
    app.wait_until_finished()
    bars, graph = app.get_panes()
    dropped_feature = bars["ids"][-1]
    assert bars["values"][-1] == 0

    assert app.drag_timeline(0) == 0
    initial_bars, initial_graph = app.get_panes()
    assert min(initial_bars["values"]) > 0
    assert initial_graph["edge_index"] != graph["edge_index"]

    app.drag_timeline(1)
    app.click_canvas(dropped_feature, "pick")
    expect(app.main).to_contain_text(f"{dropped_feature} was dropped as irrelevant. The penalty outweighs")
