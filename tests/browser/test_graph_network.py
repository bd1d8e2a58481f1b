from playwright.sync_api import expect

from explorer.data.datasets.registry import load_builtin
from explorer.panels.graphnet.analysis.edits import NO_EDGE, Edit, predict_edited_graph
from explorer.training.run import train_in_process


def click_text(app, text):
    app.main.get_by_text(text, exact=True).click()


def test_gallery_graph_can_be_edited_and_inspected(app):
    app.open("graph-network?size=30&epochs=10").wait_until_finished()
    run = train_in_process(load_builtin("motifs"), load_builtin("motifs").create_spec(size=30, epochs=10))
    assert app.get_panes()[1]["ring"] == run.get_snapshot().outputs.argmax(axis=1).tolist()

    node_id = app.get_panes()[0]["ids"][-1]
    app.click_canvas(node_id)
    click_text(app, "Edit a graph")
    click_text(app, "none")
    node = run.data.index_by_id[node_id]
    probabilities = run.analyze(
        run.get_snapshot(), predict_edited_graph, node, (Edit(node, node + 1, NO_EDGE),)
    )
    expect(app.page.locator(".data-table td:last-child")).to_have_text(
        [f"{probability:.1%}" for probability in probabilities]
    )
    expect(app.canvas).to_contain_text(
        f"Edited: {run.data.classes[probabilities.argmax()]} ({probabilities.max():.0%})"
    )

    click_text(app, "States")
    expect(app.canvas).to_contain_text("After layer 3")
    click_text(app, "Batch")
    expect(app.caption).to_contain_text("joins 18 graphs")


def test_block_diagram_click_enables_edge_pooling(app):
    app.open("graph-network?size=30&epochs=25").wait_until_finished()
    with app.expect_new_run():
        click_text(app, "Try an edge-feature task")
    expect(app.main).to_contain_text("No edge feature reaches a node")
    app.wait_until_finished()
    expect(app.main).not_to_contain_text("Test accuracy 100.0%")

    switch = app.page.locator(".js-plotly-plot").first.locator(".textpoint").last
    expect(switch).to_have_text("off")
    with app.expect_new_run():
        switch.click(force=True)
    expect(app.main).to_contain_text("Test accuracy 100.0%")
    assert app.parameters["pool_edges"] == "true"

    with app.expect_new_run():
        click_text(app, "Everything")
    expect(app.page.locator(".textpoint", has_text="off")).to_have_count(0)
