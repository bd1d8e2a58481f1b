"""Follows each built-in lesson's instructions, and compares its answer with the numbers in its charts."""

import re
from itertools import pairwise
from statistics import fmean
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect
from pytest import approx

from explorer.app.paths import ASSETS_DIRECTORY
from explorer.panels.lessons.loader import load_lessons
from tests.browser.driver import TIMEOUT_MS

LESSONS = load_lessons(ASSETS_DIRECTORY / "lessons")
CARD_SELECTOR = ".st-key-lesson"
POLL_INTERVAL_MS = 100


def wait_until(app, predicate):
    """Poll `predicate`, which reads charts that Plotly redraws after the rest of the page."""
    for _ in range(TIMEOUT_MS // POLL_INTERVAL_MS):
        if predicate():
            return
        app.page.wait_for_timeout(POLL_INTERVAL_MS)
    pytest.fail(f"The charts do not match the answer: {app.page.locator(CARD_SELECTOR).inner_text()}")


def get_chart_value(app, key, trace_name, x):
    """Return the y value at `x` of a trace in the chart `key`, or NaN if there is none."""
    points = app.page.evaluate(
        """([key, name]) => {
          const trace = document.querySelector(`.st-key-${key} .js-plotly-plot`)?._fullData
            ?.find((trace) => trace.name === name);
          return trace ? [...trace.y].map((y, index) => [trace.x?.[index] ?? index, y]) : [];
        }""",
        [key, trace_name],
    )
    return dict(points).get(x, np.nan)


def read_answer(app, pattern):
    """Wait for an answer that matches `pattern`, where # is a number, and return the numbers."""
    regex = re.compile(pattern.replace("#", r"(\d[\d,]*(?:\.\d+)?(?:e-\d+)?)"))
    answer = app.page.locator(f"{CARD_SELECTOR} .notice")
    expect(answer).to_contain_text(regex)
    text = answer.inner_text()
    assert LESSONS[app.parameters["lesson"]].explanation in text
    return [float(number.replace(",", "")) for number in regex.search(text).groups()]


def wait_for_best_epoch(app):
    app.wait_until_finished()
    epoch = app.get_canvas_attribute("epoch")
    expect(app.canvas).to_have_attribute("data-panel-epoch", epoch)
    return int(epoch)


def expect_test_accuracy(app, percentage):
    expect(app.main).to_contain_text(f"Test accuracy {percentage:.1f}%")


def follow_hops(app):
    assert read_answer(app, "At depth 2, .* node 16 is # of") == [6]
    expect(app.caption).to_contain_text("is 6 of 34 nodes")
    app.move_slider("Layers")
    size, one_hop_size = read_answer(app, "At depth 3, .* is # of .* One layer reaches #")
    expect(app.caption).to_contain_text(f"is {size:.0f} of 34 nodes")
    expected = [one_hop_size, size]
    wait_until(app, lambda: [get_chart_value(app, "receptive-field", "nodes", x) for x in (1, 3)] == expected)


def follow_normalization(app):
    with app.expect_new_run():
        app.page.get_by_role("radio", name="Symmetric").click()
    expect(app.main).to_contain_text("The outputs before training. With Symmetric")
    summed, symmetric = read_answer(app, "is # with plain sums and # with symmetric")
    assert summed > 100 * symmetric
    expected = approx([summed, symmetric], rel=0.01)
    wait_until(
        app,
        lambda: [get_chart_value(app, "output-rms", name, 6) for name in ("A + I", "Symmetric")] == expected,
    )
    expect(app.canvas).to_have_attribute("data-epoch", "0")


def follow_oversmoothing(app):
    wait_for_best_epoch(app)
    distances = read_answer(app, r"falls from [\d.]+ to #, and to # by propagation")
    names, expected = ("16 layers", "propagation alone"), approx(distances, rel=0.01)
    wait_until(
        app, lambda: [get_chart_value(app, "cosine-distances", name, 15) for name in names] == expected
    )
    expect(app.main).to_contain_text("Oversmoothing. The distance")
    [accuracy] = read_answer(app, "residual connections 16 layers get #%")
    with app.expect_new_run():
        app.page.get_by_text("Residual connections", exact=True).click()
    expect_test_accuracy(app, accuracy)
    expect(app.main).to_contain_text("No oversmoothing.")


def follow_heterophily(app):
    gcn_accuracy, sage_accuracy = read_answer(app, "#% for the GCN, .* and #% for GraphSAGE")
    expect_test_accuracy(app, gcn_accuracy)
    with app.expect_new_run():
        app.select_option("Model", "GraphSAGE")
    expect_test_accuracy(app, sage_accuracy)
    assert read_answer(app, "#% for the GCN") == [gcn_accuracy]


def follow_attention(app):
    epoch, ratios = wait_for_best_epoch(app), []
    for head in range(1, 5):
        if head > 1:
            app.select_option("Head", f"Head {head}")

        def get_ratios():
            return [get_chart_value(app, "edge-types", name, epoch) for name in ("planted", "same class")]

        wait_until(app, lambda: np.isfinite(get_ratios()).all() and get_ratios() not in ratios)
        ratios.append(get_ratios())
    expected = read_answer(app, "planted edge gets # times .* within a class # times")
    assert [fmean(values) for values in zip(*ratios, strict=True)] == approx(expected, abs=0.006)


def follow_sampling(app):
    app.wait_until_finished()
    samples = []
    for fraction in (0.3, 0.6):
        expect(app.caption).to_contain_text(f"Sampled in training at epoch {app.drag_timeline(fraction)}")
        samples.append(app.get_panes()[0]["edge_index"])
    assert samples[0] != samples[1]
    size, all_accuracy, one_accuracy = read_answer(app, "it is # nodes and #%; .* nodes and #%")
    app.drag_timeline(1)
    app.move_slider("Fan-out", "Home")
    expect_test_accuracy(app, one_accuracy)
    app.move_slider("Fan-out", "End")
    expect_test_accuracy(app, all_accuracy)
    expect(app.caption).to_contain_text(f"{size:.0f} of the {size:.0f} nodes")


def follow_noise_features(app):
    wait_for_best_epoch(app)
    bars = app.get_panes()[0]
    is_noise, is_kept = np.array(bars["hatch_mask"], dtype=bool), np.array(bars["values"]) > 0
    expected = [(is_noise & ~is_kept).sum(), (~is_noise & is_kept).sum()]
    assert read_answer(app, "dropped # of the 39 noise columns and kept #") == expected
    app.drag_timeline(0)
    assert min(app.get_panes()[0]["values"]) > 0


def follow_learned_graph(app):
    wait_for_best_epoch(app)
    learned, knn = read_answer(app, "homophily of #%.* all the columns it is #%")
    iteration = int(re.search(r"Iteration (\d+)", app.caption.inner_text())[1])
    wait_until(
        app,
        lambda: get_chart_value(app, "homophily", "learned", iteration) == approx(learned / 100, abs=0.01),
    )
    wait_until(app, lambda: get_chart_value(app, "homophily", "plain kNN", 0) == approx(knn / 100, abs=0.02))
    assert get_chart_value(app, "homophily", "learned", 0) < learned / 100


def follow_attention_as_explanation(app):
    wait_for_best_epoch(app)
    attention_drop, attribution_drop = read_answer(app, "costs #% of probability .* and #% if attributions")
    assert attribution_drop > attention_drop
    app.click_canvas("155")
    expect(app.main).to_contain_text(re.compile(r"Why node 155 as \w+, at epoch"))

    def get_probability(label):
        cell = app.main.get_by_role("row").filter(has_text=label).locator("td").last
        return float(cell.inner_text().rstrip("%"))

    wait_until(app, lambda: get_probability("All edges") - get_probability("Without the") > attention_drop)


LESSON_STEPS = {
    "1-hops": follow_hops,
    "2-normalisation": follow_normalization,
    "3-oversmoothing": follow_oversmoothing,
    "4-heterophily": follow_heterophily,
    "5-attention": follow_attention,
    "6-sampling": follow_sampling,
    "7-noise-features": follow_noise_features,
    "8-graph-from-a-table": follow_learned_graph,
    "9-attention-as-explanation": follow_attention_as_explanation,
}


def open_lesson(app, name):
    lesson = LESSONS[name]
    page_path = lesson.page_path.removeprefix("playground")
    return app.open(f"{page_path}?{urlencode({**lesson.parameters, 'lesson': name})}")


def test_each_lesson_answer_matches_its_charts(app):
    card = open_lesson(app, "1-hops").page.locator(CARD_SELECTOR)
    expect(app.canvas).to_have_attribute("data-run", re.compile("."))
    for name, next_name in pairwise([*LESSONS, None]):
        expect(card).to_contain_text(LESSONS[name].question)
        card.get_by_text("Show the answer").click()
        LESSON_STEPS[name](app)
        if next_name:
            with app.expect_new_run():
                card.get_by_role("link", name="Next").click()


def test_lesson_card_fits_narrow_viewport(create_app):
    app = open_lesson(create_app(viewport={"width": 390, "height": 844}), "1-hops")
    close_box = app.page.locator(CARD_SELECTOR).get_by_role("button", name="Close").bounding_box()
    assert close_box["x"] + close_box["width"] < 390
    assert app.page.locator(".st-key-lesson-question").bounding_box()["width"] > 280
