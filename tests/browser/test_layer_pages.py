"""The four layer pages show the library's values for the selected node and epoch."""

import numpy as np
import pytest
from playwright.sync_api import expect

from explorer.analysis.formula import compute_formula
from explorer.analysis.what_if import predict_edited_graph, predict_with_new_node
from explorer.data.dataset import TRAIN
from explorer.data.datasets.registry import load_builtin
from explorer.panels.gat.analysis import compute_node_attention
from explorer.panels.sage.analysis import sample_neighborhood
from explorer.training.run import train_in_process


def open_run(app, page, model, **settings):
    """Open `page` with a short run, and return the same run trained in this process."""
    query = "".join(f"&{name}={value}" for name, value in settings.items())
    app.open(f"{page}?data=karate&epochs=25&show_zoom=whole{query}").wait_until_finished()
    return train_in_process(
        load_builtin("karate"), load_builtin("karate").create_spec(model, epochs=25, **settings)
    )


def click_label(app, label):
    app.main.get_by_text(label, exact=True).first.click()


def get_incoming_values(scene, node, field):
    """Return `field` of the coloured edges that end at `node`, keyed by source."""
    edges = zip(
        *np.reshape(scene["edge_index"], (2, -1)).tolist(), scene["edge_color"], scene[field], strict=True
    )
    return {source: value for source, target, color, value in edges if target == node and color >= 0}


def expect_total(app, run, epoch, node, layer):
    total = run.analyze(run.get_snapshot(epoch), compute_formula, node, layer).pre_activation
    expect(app.main.locator(".formula .total")).to_contain_text(f"{total:.3g}".replace("-", "−"))


def test_message_passing_page_shows_library_values(animated_app):
    app = animated_app
    run = open_run(app, "message-passing", "mpnn")
    app.click_canvas("16")
    expect(app.caption).to_contain_text("After 2 layers, the receptive field of node 16 is 6 of 34 nodes")
    expect(app.main.frame_locator("iframe").locator("canvas")).to_be_visible()
    click_label(app, "1 hop")
    expect(app.caption).to_contain_text("3 of 34 nodes")

    click_label(app, "Influence")
    expect(app.caption).to_contain_text("the 28 beyond hop 2 is exactly zero")
    click_label(app, "One layer")
    expect_total(app, run, run.best_epoch, 16, 1)
    epoch = app.drag_timeline(0.1)
    expect_total(app, run, epoch, 16, 1)

    click_label(app, "What if")
    click_label(app, "Remove the edge")
    output = run.analyze(run.get_snapshot(epoch), predict_edited_graph, ((16, 5),))[16]
    expect(app.caption).to_contain_text(
        f"with your changes, {run.data.classes[output.argmax()]} ({output.max():.1%})"
    )
    expect(app.main).to_contain_text("1 edge removed")
    click_label(app, "Undo")
    expect(app.caption).not_to_contain_text("with your changes")
    click_label(app, "Permutation")
    expect(app.caption).to_contain_text("was node 16")
    assert app.get_canvas_attribute("run") == run.spec.key


def test_gcn_page_shows_library_values(app):
    run = open_run(app, "gcn", "gcn")
    app.click_canvas("9")
    expect_total(app, run, app.drag_timeline(0.2), 9, 1)
    expected = {9: 1 / 3, 2: (3 * 11) ** -0.5, 33: (3 * 18) ** -0.5}
    assert get_incoming_values(app.get_panes()[0], 9, "edge_value") == pytest.approx(expected)

    click_label(app, "Normalisation variants")
    unnormalized_run = train_in_process(
        load_builtin("karate"),
        load_builtin("karate").create_spec("gcn", epochs=25, normalisation="adjacency"),
    )
    expect(app.main.get_by_role("row").filter(has_text="omits its own state")).to_contain_text(
        f"{unnormalized_run.test:.1%}"
    )
    click_label(app, "Depth")
    with app.expect_new_run():
        click_label(app, "Train 16 layers")
    expect(app.caption).to_contain_text("after layer 15")


def test_gat_page_shows_library_values(app):
    run = open_run(app, "gat", "gat", heads=2)
    app.click_canvas("9")
    app.select_option("Head", "Head 2")
    expect(app.main.locator(".formula")).to_contain_text("33")
    epoch = app.drag_timeline(0)
    expect(app.caption).to_contain_text("nearly uniform")
    node_attention = run.analyze(run.get_snapshot(epoch), compute_node_attention, 9)[0]
    expect(app.main.locator(".formula")).to_contain_text(f"{node_attention.attention[0, 1]:.3g}")
    expected = dict(zip(node_attention.sources.tolist(), node_attention.attention[:, 1], strict=True))
    assert get_incoming_values(app.get_panes()[0], 9, "edge_value") == pytest.approx(expected)

    click_label(app, "All heads")
    expect(app.canvas.locator(".pane .title")).to_have_text(
        ["Layer 1, head 1", "Layer 1, head 2", "Layer 2, head 1"]
    )
    click_label(app, "Over time")
    expect(app.main).to_contain_text("other class")


def test_graphsage_page_shows_library_values(app):
    run = open_run(app, "graphsage", "sage", fanout=2)
    degrees = np.bincount(run.data.edge_index.ravel())
    node = int(max(run.data.get_split_indices(TRAIN), key=degrees.__getitem__))
    app.click_canvas("0")
    expect(app.main).to_contain_text("This node was in no batch")
    app.click_canvas(str(node))
    epoch = app.drag_timeline(0.4)
    expect(app.caption).to_contain_text(f"Sampled in training at epoch {epoch}")
    [scene], sample = app.get_panes(), run.analyze(run.get_snapshot(epoch), sample_neighborhood, node, epoch)
    assert [index for index, opacity in enumerate(scene["opacity"]) if opacity == 1] == sorted(sample.nodes)
    click_label(app, "Resample")
    expect(app.caption).to_contain_text("A new sample")
    click_label(app, "Variance")
    expect(app.main).to_contain_text("The prediction from 60 samples")

    click_label(app, "New node")
    app.select_option("Join a new node to", "33 (Officer)")
    output = run.analyze(run.get_snapshot(epoch), predict_with_new_node, (node, 33), None)[-1]
    expect(app.caption).to_contain_text(f"{run.data.classes[output.argmax()]} ({output.max():.1%})")
    app.page.keyboard.press("Escape")
    click_label(app, "Inductive split")
    with app.expect_new_run():
        click_label(app, "Hide 30% of the test nodes")
    expect(app.main.get_by_role("row").filter(has_text="Hidden during training")).to_contain_text("6")
