"""Latency in a real browser. Each measurement is a median, timed inside the page."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.measurement import Measurement
from tests.browser.driver import CHROMIUM, AppPage, start_server

# Records the time of the last pointerup event, and of the page changes that follow it.
_INSTRUMENTATION_SCRIPT = """
window.timestamps = {};
window.launch = {};
requestAnimationFrame(function pollLaunch() {
  if (document.querySelector(".st-key-description p")) launch.painted ??= Date.now();
  if (document.querySelector("[data-epoch]:not([data-epoch='0'])")) launch.trained ??= Date.now();
  if (!launch.painted || !launch.trained) requestAnimationFrame(pollLaunch);
});
addEventListener("pointerup", () => (window.timestamps = { pointerUp: performance.now() }), true);
new MutationObserver((changes) => {
  const now = performance.now();
  for (const { attributeName, target, oldValue } of changes) {
    if (attributeName === "data-run" && target.dataset.run !== oldValue) timestamps.frame ??= now;
    const isDone = attributeName === "data-state" && target.dataset.state === "done";
    if (isDone && timestamps.frame) timestamps.done ??= now;
    const element = target.closest ? target : target.parentElement;
    const isInPanel = element?.closest("#stMain") && !element.closest(".gnn-canvas");
    if (!attributeName && isInPanel) timestamps.panels = now;
  }
}).observe(document, {
  subtree: true, childList: true, characterData: true, attributeOldValue: true,
  attributeFilter: ["data-run", "data-state"],
});
"""
_IS_IDLE_SCRIPT = """() => document.querySelector("[data-test-script-state=notRunning]")
  && !document.querySelector("[class*=st-key-timer]")
  && document.querySelector("[data-testid=stage]")?.canvas.stream.isComplete
  && performance.now() - Math.max(timestamps.panels ?? 0, timestamps.pointerUp ?? 0) > 700"""
_TIMELINE_SCRIPT = """async (root) => {
  const { canvas } = root, times = [];
  for (const epoch of canvas.player.epochs) {
    await new Promise(requestAnimationFrame);
    const start = performance.now();
    canvas.player.seek(epoch);
    canvas.render();
    times.push(performance.now() - start);
  }
  return times;
}"""
# (setting key, label, pixels from one stop to the next)
_RATE, _SELECTION_RATE = ("lr", "Learning rate", 17), ("selection_lr", "Selection learning rate", 32)
_SLIDER_PAGES = [
    ("Karate GCN", "?data=karate", _RATE),
    ("Cora GCN", "?data=cora", _RATE),
    ("Wine GL-GNN", "gl-gnn?noise_features=39", _SELECTION_RATE),
    ("Digits GL-GNN", "gl-gnn?data=digits", _SELECTION_RATE),
]
NODE_PAGES = {
    "": "Playground",
    "message-passing": "Message passing",
    "gcn": "GCN",
    "gat": "GAT",
    "graphsage": "GraphSAGE",
    "links": "Links and embeddings",
}


def run_benchmark() -> Iterator[Measurement]:
    with launch_chromium() as browser:
        paints, epochs = zip(*(_measure_launch(browser) for _ in range(3)), strict=True)
        yield Measurement("Launch → first paint", median(paints), "s")
        yield Measurement("Launch → first trained epoch", median(epochs), "s")
        with start_server() as server:
            app = create_instrumented_page(browser, server.url)
            yield from _measure_noise_slider(app)
            yield from _measure_sliders(app)
            yield from _measure_cora_pages(app)


@contextmanager
def launch_chromium() -> Iterator[Any]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


def create_instrumented_page(browser: Any, base_url: str) -> AppPage:
    app = AppPage(browser, base_url)
    app.context.unroute_all()  # routing disables the browser's cache
    app.context.set_default_timeout(180_000)
    app.page.add_init_script(_INSTRUMENTATION_SCRIPT)
    return app


def wait_until_idle(app: AppPage) -> None:
    app.page.wait_for_selector("[data-playback=ended], [data-playback=paused]")
    app.page.wait_for_function(_IS_IDLE_SCRIPT, polling=250)


def measure_latencies(app: AppPage, action: Callable[[], object], until: str = "panels") -> dict[str, float]:
    """Return the milliseconds from the last pointerup to the first `frame`, to `done` and to the `panels`."""
    action()
    app.page.wait_for_function(f"timestamps.{until}", polling=250)
    wait_until_idle(app)
    timestamps = app.page.evaluate("timestamps")
    return {name: when - timestamps["pointerUp"] for name, when in timestamps.items()}


def measure_draw_times(app: AppPage) -> list[float]:
    times = app.canvas.evaluate(_TIMELINE_SCRIPT)
    app.drag_timeline(1)
    wait_until_idle(app)
    return times


def measure_click_latency(app: AppPage, num_clicks: int = 3) -> float:
    def click_node(fraction: float) -> None:
        ids = app.canvas.evaluate("root => root.canvas.panes[0].scene.ids")
        others = [name for name in ids if name != app.get_canvas_attribute("node")]
        point = app.canvas.evaluate(
            "(root, id) => root.canvas.getClientPoint(id)", others[int(fraction * len(others))]
        )
        app.page.mouse.click(*point)

    return median(
        measure_latencies(app, partial(click_node, (n + 0.5) / num_clicks))["panels"]
        for n in range(num_clicks)
    )


def _measure_launch(browser: Any) -> tuple[float, float]:
    start_time = time.time()
    with start_server() as server:
        app = create_instrumented_page(browser, server.url).open()
        app.page.wait_for_function("launch.painted && launch.trained", polling=250)
        launch = app.page.evaluate("launch")
        app.context.close()
    return launch["painted"] / 1000 - start_time, launch["trained"] / 1000 - start_time


def _drag_slider(app: AppPage, label: str, pixels: int) -> None:
    group = app.page.get_by_role("group", name=label)
    thumb = group.get_by_role("slider", name=re.compile(f"^{label}")).locator("..").bounding_box()
    x, y = thumb["x"] + thumb["width"] / 2, thumb["y"] + thumb["height"] / 2
    app.page.mouse.move(x, y)
    app.page.mouse.down()
    app.page.mouse.move(x + pixels, y)
    app.page.mouse.up()


def _measure_noise_slider(app: AppPage) -> Iterator[Measurement]:
    """Measure on a new server. Each move interrupts the previous run's playback."""
    app.open("gl-gnn?noise_features=0").page.wait_for_selector("[data-run]")
    latencies = []
    for _ in range(10):
        app.page.wait_for_timeout(1500)
        _drag_slider(app, "Noise columns", 17)
        app.page.wait_for_function("timestamps.frame", polling=250)
        latencies.append(app.page.evaluate("timestamps.frame - timestamps.pointerUp"))
    note = f"the first move {latencies[0]:.0f} ms, the slowest of ten {max(latencies):.0f} ms"
    yield Measurement("Noise columns → first frame, during playback", median(latencies), "ms", note)


def _measure_sliders(app: AppPage) -> Iterator[Measurement]:
    for name, path, (key, label, pixels) in _SLIDER_PAGES:
        wait_until_idle(app.open(f"{path}&{key}=0.001"))
        # Each drag reaches a new value, so no run is cached.
        trials = [measure_latencies(app, partial(_drag_slider, app, label, pixels), "done") for _ in range(5)]
        first_frames = [trial["frame"] for trial in trials]
        note = f"the slowest of five {max(first_frames):.0f} ms"
        yield Measurement(f"Slider → first frame, {name}", median(first_frames), "ms", note)
        yield Measurement(
            f"Slider → finished run, {name}", median(trial["done"] for trial in trials) / 1000, "s"
        )


def _measure_cora_pages(app: AppPage) -> Iterator[Measurement]:
    wait_until_idle(app.open("gl-gnn?data=cora&epochs=10"))
    for title in NODE_PAGES.values():
        change = measure_latencies(app, partial(app.navigate_to, title), "frame")["frame"]
        yield Measurement(f"Change of page → first frame, Cora, {title}", change, "ms")
        yield Measurement(
            f"Timeline drag, script time per frame, Cora, {title}", median(measure_draw_times(app)), "ms"
        )
        yield Measurement(f"Node click → its panels, Cora, {title}", measure_click_latency(app), "ms")
