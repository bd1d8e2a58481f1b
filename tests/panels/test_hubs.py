"""A view that shows a subset of a node's neighbours accounts for the others."""

import re
from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy.spatial.distance import cdist

from explorer.analysis.formula import compute_formula
from explorer.analysis.hops import get_neighbors
from explorer.data.dataset import TRAIN, create_dataset
from explorer.data.datasets.registry import load_builtin
from explorer.panels.gat import plots as gat
from explorer.panels.gat.analysis import compute_edge_attention
from explorer.panels.gcn import plots as gcn
from explorer.panels.message_passing import plots as message_passing
from explorer.panels.sage import plots as graphsage
from explorer.training.run import train_in_process
from explorer.visualization.layers.common import plot_node_outputs
from explorer.visualization.layers.computation_tree import build_tree_scene
from explorer.visualization.layers.formula_table import LayerPosition, draw_formula_terms, render_formula_html
from explorer.visualization.pyvis_diagram import get_diagram_extent

GRAPH = nx.barabasi_albert_graph(150, 2, seed=0)
GRAPH.add_edges_from((0, node) for node in range(1, 80))
HUB_DEGREE = GRAPH.degree[0]
DATASET = create_dataset(
    "hub",
    np.random.default_rng(0).normal(size=(150, 8)),
    np.arange(150) % 10,
    "abcdefgh",
    classes="0123456789",
    edge_index=np.array(GRAPH.edges).T,
)


def train_model(model, dataset=DATASET, **settings):
    run = train_in_process(dataset, dataset.create_spec(model, epochs=2, **settings))
    return run, run.snapshots[-1]


@pytest.mark.parametrize("head", [0, 1])
def test_attention_views_rank_by_head_and_sum_to_one(head):
    run, snapshot = train_model("gat", heads=2)
    edges, _ = run.analyze(snapshot, compute_edge_attention, 0, head, None)
    self_loop, *others = edges.to_dense(np.arange(150))[0]
    others.sort(reverse=True)

    figure = gat.plot_attention_weights(run, snapshot, 0, 0, head)
    shown, remainder = (list(trace.x) for trace in figure.data if trace.type == "bar")
    assert shown == approx(sorted([self_loop, *others[: len(shown) - 1]], reverse=True))
    assert sum(shown + remainder) == approx(1)

    [scene] = gat.draw_attention(run, snapshot, 0, True, 0, head).panes
    assert np.nansum(scene.edge_value) == approx(1)
    assert scene.edge_value[-1] == approx(sum(others[16:]))
    assert scene.names[-1] == f"{HUB_DEGREE - 16} more" and scene.label_mask.all()

    whole_graph = gat.draw_attention(run, snapshot, 0, False, 0, head)
    assert (whole_graph.panes[0].edge_width > 1).sum() <= 17
    assert f"the other {HUB_DEGREE - 16} sum to {sum(others[16:]):.3g}" in whole_graph.caption
    assert gat.draw_heads(run, snapshot, 0, 0).panes[head].names[-1] == f"{HUB_DEGREE - 10} more"


def test_gcn_views_keep_self_loop_and_sum_other_coefficients():
    run, snapshot = train_model("gcn")
    degrees = [GRAPH.degree[node] + 1 for node in [0, *GRAPH[0]]]
    expected_sum = sum((degrees[0] * degree) ** -0.5 for degree in degrees)
    formula = run.analyze(snapshot, compute_formula, 0, 0)
    assert 0 in formula.sources
    assert formula.columns[1].values.sum() + formula.omitted_weights[1] == approx(expected_sum)
    html = render_formula_html(run, snapshot, 0, LayerPosition(0))
    assert re.search(
        rf"and {HUB_DEGREE - 5} more</td><td></td><td><i>Σ {formula.omitted_weights[1]:.3g}", html
    )
    assert np.nansum(gcn.draw_coefficients(run, snapshot, 0, True).panes[0].edge_value) == approx(
        expected_sum
    )


def test_neighborhood_of_hub_counts_every_neighbor():
    run, snapshot = train_model("sage", fanout="all")
    distances = nx.single_source_shortest_path_length(GRAPH, 0)
    for frame in (
        message_passing.draw_receptive_field(run, snapshot, 0, True, 2),
        message_passing.draw_influence(run, snapshot, 0, True),
        graphsage.draw_sample(run, snapshot, 0, True, 1),
        draw_formula_terms(run, snapshot, 0, True, LayerPosition(0)),
    ):
        [scene] = frame.panes
        hops = [distances[int(node)] for node in scene.ids[:-1]]
        assert np.linalg.norm(scene.positions[:-1], axis=1) == approx(hops)
        assert hops.count(1) <= 30
        assert scene.names[-1] == f"{HUB_DEGREE - hops.count(1)} more"


def test_class_probabilities_sum_to_one():
    run, snapshot = train_model("gcn")
    [trace] = plot_node_outputs(run.data, {"new": snapshot.outputs[0]}, 200).data
    assert len(trace.y) == 8 and sum(trace.y) == approx(1)


def test_training_sample_separates_held_out_nodes():
    run, snapshot = train_model("sage", fanout=2, unseen=0.9, layers=1)
    data = run.data
    node = max(data.get_split_indices(TRAIN), key=lambda node: data.inductive_mask[list(GRAPH[node])].sum())
    held_out_count = data.inductive_mask[get_neighbors(data, node)].sum()
    visible_count = GRAPH.degree[node] - held_out_count
    names = graphsage.build_sample_tree_scene(run, snapshot, node, 0).names
    assert names[-2:] == [f"({visible_count - 2})", f"[{held_out_count}]"]

    frame = graphsage.draw_sample(run, snapshot, node, False, 0)
    assert f"3 of the {visible_count + 1} nodes" in frame.caption
    assert f"{held_out_count} held out" in frame.caption
    [scene] = frame.panes
    assert np.array_equal(scene.edge_dashed, data.inductive_mask[scene.edge_index].any(axis=0))
    assert "held out" not in graphsage.draw_sample(run, snapshot, node, False, 1).caption


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_tree_labels_do_not_overlap(depth):
    run, snapshot = train_model("gcn", replace(DATASET, node_names=[f"Person {n:03}" for n in range(150)]))
    scene = build_tree_scene(run, snapshot, 0, depth)
    points = scene.positions * get_diagram_extent(scene.num_nodes) / np.ptp(scene.positions, axis=0).max()
    for first, second in combinations(range(scene.num_nodes), 2):
        x_distance, y_distance = np.abs(points[first] - points[second])
        min_distance = 8 * len(scene.names[first] + scene.names[second]) / 2  # 8 px per character at 15 px
        assert x_distance > min_distance or y_distance > 40


@pytest.mark.parametrize("zoomed", [False, True])
def test_new_node_is_clear_of_other_nodes(zoomed):
    run, snapshot = train_model("sage", load_builtin("karate"))
    for node in range(34):
        positions = graphsage.draw_new_node(run, snapshot, node, zoomed, None, False).panes[0].positions
        assert cdist(positions[-1:], positions[:-1]).min() > 0.1 * np.ptp(positions[:-1], axis=0).max()
