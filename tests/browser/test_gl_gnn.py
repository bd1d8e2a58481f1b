import re

import numpy as np
from playwright.sync_api import expect

from explorer.data.datasets.registry import load_builtin
from explorer.training.run import train_in_process
from tests.browser.driver import run_feature_selection_workflow


def test_feature_selection_workflow_draws_recorded_weights_and_edges(animated_app):
    app = animated_app
    run_feature_selection_workflow(app)

    wine = load_builtin("wine")
    run = train_in_process(
        wine, wine.create_spec("glgnn", noise_features=39, k=wine.create_spec("glgnn").k + 1)
    )
    assert app.get_canvas_attribute("run") == run.spec.key
    epoch = app.drag_timeline(0.1)
    bars, graph = app.get_panes()
    record = run.get_snapshot(epoch).record
    weights = dict(zip(run.data.columns, record.selection.max(axis=0), strict=True))
    assert np.allclose(bars["values"], [weights[name] for name in bars["ids"]])
    expected_edges = {
        frozenset((row, neighbor))
        for neighbors in record.neighbors
        for row in range(178)
        for neighbor in neighbors[row]
    }
    assert set(map(frozenset, np.reshape(graph["edge_index"], (2, -1)).T)) == expected_edges


def test_path_click_and_sliders_change_the_selection(app):
    app.open("gl-gnn?epochs=20").wait_until_finished()
    expect(app.caption).to_contain_text("too few labels to drop redundant columns")
    with app.expect_new_run():
        app.main.get_by_role("button", name="Open a table with redundant columns").click()
    app.wait_until_finished()
    expect(app.caption).to_contain_text(re.compile(r"of 30 columns at no measurable cost: \d+ are redundant"))
    automatic_bars, _ = app.get_panes()
    automatic_run_key = app.get_canvas_attribute("run")

    chart = app.main.locator(".js-plotly-plot").first
    expect(chart.locator(".point").first).to_be_visible()
    num_kept = chart.evaluate("chart => chart._fullData[0].x[0]")
    assert num_kept != np.count_nonzero(automatic_bars["values"])
    with app.expect_new_run():
        chart.locator(".point").first.hover(force=True)
        expect(chart).to_contain_text(f"{num_kept} kept")
        chart.locator(".point").first.click(force=True)
    app.wait_until_finished()
    expect(app.caption).to_contain_text(re.compile(f"Keeps {num_kept} of 30 columns[:.]"))
    assert app.parameters["max_features"] == str(num_kept)
    bars, _ = app.get_panes()
    assert dict(zip(bars["ids"], bars["reference_values"], strict=True)) == dict(
        zip(automatic_bars["ids"], automatic_bars["values"], strict=True)
    )

    app.page.go_back()
    expect(app.canvas).to_have_attribute("data-run", automatic_run_key)
    menu = app.wait_until_finished().main.get_by_role("combobox", name="Use a point")
    expect(chart.locator(".point").first).to_be_visible()
    with app.expect_new_run():
        menu.press_sequentially(f"{num_kept} kept")
        menu.press("ArrowDown")
        menu.press("Enter")
    expect(app.wait_until_finished().caption).to_contain_text(f"Keeps {num_kept} of 30 columns")
    expect(menu).to_be_focused()
    with app.expect_new_run():
        app.page.go_back()
    app.move_slider("Selection learning rate", "Home")
    app.wait_until_finished()
    expect(app.caption).to_contain_text("Keeps 30 of 30 columns.")
    expect(app.main).to_contain_text("There is none, because the selection learning rate is 0.")


def test_page_renders_every_step_and_forces_feature(app):
    app.open("gl-gnn?data=wine&noise_features=2&epochs=10&pick=noise 2 (malic_acid)").wait_until_finished()
    with app.expect_new_run():
        app.page.get_by_role("radio", name="Always drop").click()
    app.wait_until_finished()
    expect(app.main).to_contain_text("noise 2 (malic_acid) was dropped as excluded. You forced this choice.")

    for label, text in [
        ("Selection stability", "Over 8 seeds:"),
        ("Feature ablation", re.compile(r"Only the \d+ dropped\s*\d")),
        ("Preset comparison", "AUROC, real vs noise"),
        ("Append labels", "Training graph, with labels"),
        ("Score pairs", "+ label"),
        ("Keep the top k", "plain kNN"),
        ("GCN", "+ teleport (ours)"),
        ("Fused", re.compile(r"[1-9]\d* learned neighbours")),
        ("Fuse", "Sub-module 3, fusion weight"),
    ]:
        app.main.get_by_role("radio", name=label, exact=True).click()
        expect(app.main).to_contain_text(text)
    expect(app.main.frame_locator("iframe").locator("canvas")).to_be_visible()

    with app.expect_new_run():
        app.main.get_by_text("Learn the fusion (paper)").click()
    expect(app.main).to_contain_text("= 1 / M")
    app.move_slider("Noise columns", "ArrowLeft")  # removes the forced column
    app.wait_until_finished().page.reload()
    expect(app.main).to_contain_text("Sub-module 3, fusion weight 33%")
    assert app.parameters["force_out"] == "[]"


def test_navigation_carries_selected_data_and_node_but_not_default_data(app):
    app.open("?epochs=10").wait_until_finished()
    app.type_text(app.canvas.get_by_label("Find by name"), "17")
    app.page.keyboard.press("Enter")
    expect(app.main).to_contain_text("Node 17:")
    app.navigate_to("GL-GNN")
    expect(app.main).to_contain_text("Selection weights")
    assert app.parameters["data"] == "wine"

    with app.expect_new_run():
        app.select_option("Data", "Karate club")
    app.wait_until_finished().click_canvas("11")
    expect(app.page).to_have_url(re.compile("node=11"))
    app.navigate_to("Playground")
    expect(app.main).to_contain_text("Node 11: is Mr. Hi")
