"""The graph network's views, edits and explanations on users' collections."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

import explorer
from explorer.config import InputError
from explorer.data.dataset import TEST
from explorer.data.graph_types import extract_graph
from explorer.exports.image import render_svg
from explorer.panels.graphnet.analysis.edits import (
    NO_EDGE,
    Edit,
    format_edits,
    parse_edits,
    predict_edited_graph,
)
from explorer.panels.graphnet.analysis.states import compute_subgraph_states
from explorer.panels.graphnet.plots.gallery import draw_batch, draw_edited_graph, draw_gallery
from explorer.panels.graphnet.plots.states import draw_states_by_layer, plot_state_heatmap
from explorer.training.context import ModelContext, build_graph
from explorer.visualization.serialization import encode_pane

# Each molecule at an odd index is an edit of the one before it. Their atoms are in the same order.
SMILES = ["c1ccccc1C", "c1ccccc1O", "C1CCCCC1", "CCCCCC", "CCN", "CC#N", "c1cc[nH]c1", "C1=CCNC1", "C", "CF"]


@pytest.fixture(scope="module")
def molecule_run():
    return explorer.train(pd.DataFrame({"smiles": SMILES, "y": np.arange(10) / 3}), "graphnet", epochs=3)


@pytest.fixture(scope="module")
def plain_run():
    graphs = [nx.empty_graph(1), nx.empty_graph(3), *map(nx.path_graph, range(2, 12))]
    for index, graph in enumerate(graphs):
        graph.graph["label"] = index % 2
    return explorer.train(graphs, "graphnet", epochs=3)


@pytest.mark.parametrize(("graph", "edit"), [(0, (6, 6, 2)), (2, (0, 5, NO_EDGE)), (4, (1, 2, 2))])
def test_edited_molecule_equals_the_molecule_read_from_smiles(molecule_run, graph, edit):
    run, snapshot = molecule_run, molecule_run.get_snapshot()
    node = run.data.index_by_id[f"{graph}:0"]
    edits = (Edit(node + edit[0], node + edit[1], edit[2]),)
    prediction = run.analyze(snapshot, predict_edited_graph, node, edits)
    assert prediction == pytest.approx(snapshot.outputs[graph + 1], abs=1e-4)
    assert prediction != pytest.approx(snapshot.outputs[graph], abs=1e-3)

    states = run.analyze(snapshot, compute_subgraph_states, node, edits)
    expected = run.analyze(snapshot, compute_subgraph_states, run.data.index_by_id[f"{graph + 1}:0"])
    for actual_states, expected_states in zip(states[:3], expected[:3], strict=True):
        assert actual_states.vectors == pytest.approx(expected_states.vectors, abs=1e-4)


def test_parse_edits_skips_an_impossible_valence(molecule_run):
    node = molecule_run.data.index_by_id["5:1"]
    fluorine, sulfur = Edit(node, node, 3), Edit(node - 1, node - 1, 4)
    assert parse_edits(format_edits((fluorine, sulfur)), molecule_run.data, node) == (sulfur,)


def test_deleting_an_edge_updates_degree_features(plain_run):
    node, snapshot = plain_run.data.index_by_id["3:0"], plain_run.get_snapshot()
    edits = Edit(node, node + 1, NO_EDGE), Edit(node + 1, node + 2, NO_EDGE)
    prediction = plain_run.analyze(snapshot, predict_edited_graph, node, edits)
    assert prediction == pytest.approx(snapshot.outputs[1], abs=1e-5)


@pytest.mark.parametrize("run_name", ["molecule_run", "plain_run"])
def test_every_view_draws_every_graph(run_name, request):
    run = request.getfixturevalue(run_name)
    snapshot = run.get_snapshot()
    for graph, node in enumerate(np.unique(run.data.node_graph_index, return_index=True)[1].tolist()):
        frames = [draw(run, snapshot, node) for draw in (draw_gallery, draw_batch)]
        frames += [draw(run, snapshot, node, ()) for draw in (draw_edited_graph, draw_states_by_layer)]
        for pane in (pane for frame in frames for pane in frame.panes):
            assert pane.positions.shape == (pane.num_nodes, 2) and np.isfinite(pane.positions).all()
            assert encode_pane(pane, {}) and render_svg(pane)
        assert frames[2].panes[0].num_nodes == (run.data.node_graph_index == graph).sum()
        plot_state_heatmap(run, run.analyze(snapshot, compute_subgraph_states, node), node)


def test_molecule_is_drawn_with_its_coordinates_symbols_and_bond_orders(molecule_run):
    scene = explorer.explain_prediction(molecule_run, graph="CC#N").plot().scene
    assert scene.symbols == ["", "", "N"]
    assert dict(zip(scene.edge_index.sum(axis=0), scene.edge_order, strict=True)) == {1: 1, 3: 3}
    assert np.ptp(scene.positions[:, 1]) == pytest.approx(0, abs=1e-4)  # a nitrile is linear
    with pytest.raises(InputError, match="graph must be"):
        explorer.explain_prediction(molecule_run, graph="CCO")


def test_atom_attributions_sum_to_the_change_from_zero_features(molecule_run):
    run = molecule_run
    atoms = explorer.explain_prediction(run, graph=1).nodes
    context = ModelContext(run.dataset, run.spec, run.get_snapshot().weights)
    graph = build_graph(extract_graph(context.data, 1))
    outputs, _ = context.evaluate(graph.with_features(torch.zeros_like(graph.features)))
    expected = run.get_snapshot().outputs[1, 0] - context.task.postprocess(outputs)[0, 0]
    assert sorted(atoms["node"]) == [f"1:{atom}" for atom in range(7)]
    assert atoms["attribution"].sum() == pytest.approx(expected, abs=0.04 * atoms["attribution"].abs().sum())


def test_gallery_spans_the_test_split():
    molecules = pd.DataFrame(
        {"smiles": [f"{'C' * size}{group}" for group in ("O", "N", "S") for size in range(1, 31)]}
    )
    run = explorer.train(molecules.assign(label=np.repeat(list("abc"), 30)), epochs=1)
    first_nodes = np.unique(run.data.node_graph_index, return_index=True)[1]
    test_graphs = run.data.get_split_indices(TEST)
    pane = draw_gallery(run, run.get_snapshot(), int(first_nodes[test_graphs[0]])).panes[0]
    assert run.data.ids[first_nodes[test_graphs[-1]]] in pane.ids
    assert pane.title == "Test graphs (16 of 18), with predictions"
