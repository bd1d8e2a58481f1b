"""Messages follow the direction of the edges, from the reader to saved models and exports."""

import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from torch_geometric.nn import GCNConv

import explorer
from explorer.analysis.baselines import propagate_labels
from explorer.analysis.hops import compute_hop_distances
from explorer.analysis.influence import compute_influence
from explorer.analysis.what_if import predict_edited_graph, resolve_edits
from explorer.cli import main
from explorer.config import MODELS, RunSpec
from explorer.config.graphnet import MESSAGE_PATHS
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.exports.catalog import list_all_exports
from explorer.exports.styling import ImageStyle
from explorer.panels.message_passing.plots import draw_receptive_field
from explorer.training.context import ModelContext

NODE_COUNT = 30
# i → i + 1 and i → i + 3, and one reciprocal pair.
EDGES = sorted([(1, 0), *((node, node + step) for step in (1, 3) for node in range(NODE_COUNT - step))])
NODES = pd.DataFrame(np.random.default_rng(0).normal(size=(NODE_COUNT, 2)), columns=["a", "b"]).assign(
    id=range(NODE_COUNT), label=["p", "q"] * (NODE_COUNT // 2)
)
EDGE_TABLE = pd.DataFrame(EDGES, columns=["source", "target"]).assign(weight=np.linspace(1, 2, len(EDGES)))


@pytest.fixture(scope="module")
def dataset():
    return explorer.load(NODES, edges=EDGE_TABLE, directed=True)


@pytest.fixture(scope="module")
def run(dataset):
    return explorer.train(dataset, model="gcn", epochs=3, layers=2)


def list_edges(edge_index):
    return list(map(tuple, edge_index.T.tolist()))


@pytest.mark.parametrize("suffix", ["edgelist", "graphml", "gexf", "gml", "json"])
def test_graph_files_are_directed_only_on_request(tmp_path, suffix):
    def write_graph(graph):
        path = tmp_path / f"graph.{suffix}"
        if suffix == "json":
            path.write_text(json.dumps(nx.node_link_data(graph)))
        else:
            getattr(nx, f"write_{suffix}")(graph, path, **({"data": False} if suffix == "edgelist" else {}))
        return path

    edges = [("a", "b"), ("b", "a"), ("c", "a")]
    path = write_graph(nx.DiGraph(edges))
    for source in (path, nx.DiGraph(edges)):
        dataset = explorer.load(source, directed=True)
        assert list_edges(np.array(dataset.ids)[dataset.edge_index]) == edges
        assert explorer.load(source).num_edges == 2 and not explorer.load(source).directed
    result = CliRunner().invoke(main, ["inspect", str(path), "--directed", "--json"])
    assert json.loads(result.stdout)["edges"] == 3
    if suffix != "edgelist":
        with pytest.raises(explorer.InputError, match="declares an undirected graph"):
            explorer.load(write_graph(nx.Graph(edges)), directed=True)


def test_directed_option_needs_edges_and_a_boolean():
    with pytest.raises(explorer.InputError, match="no edges to keep directed"):
        explorer.load(NODES, directed=True)
    with pytest.raises(explorer.InputError, match="directed must be"):
        explorer.load(NODES, edges=EDGE_TABLE, directed="false")


@pytest.mark.parametrize(
    "model", [key for key, info in MODELS.items() if info.uses_graph and not info.learns_graph]
)
def test_features_reach_only_descendants(dataset, model):
    paths = {key: "global" not in kinds for key, kinds in MESSAGE_PATHS.items()}
    settings = paths if MODELS[model].has_global_state else {}
    context = ModelContext(dataset, dataset.create_spec(model, layers=2, **settings))
    features = context.graph.features.clone()
    features[10] += 5
    differences = context.evaluate(context.graph.with_features(features))[0] - context.evaluate()[0]
    changed = set(np.flatnonzero(differences.abs().sum(1) > 1e-6).tolist())
    assert {11, 13} <= changed <= set(nx.ego_graph(nx.DiGraph(EDGES), 10, radius=2))


def test_gcn_layer_equals_pyg_on_a_directed_graph(dataset):
    context = ModelContext(dataset, dataset.create_spec("gcn", layers=1))
    layer, reference = context.model.layers[0], GCNConv(2, 2)
    reference.lin.weight.data = layer.lin(torch.eye(2)).T.detach()
    weights = torch.tensor(EDGE_TABLE["weight"].to_numpy(np.float32))
    expected = reference(context.graph.features, torch.tensor(EDGES).T, weights)
    torch.testing.assert_close(context.evaluate()[0], expected)


@pytest.mark.parametrize("keep_input_edges", [True, False])
def test_glgnn_uses_each_input_edge_in_its_direction(dataset, keep_input_edges):
    run = explorer.train(dataset, model="glgnn", epochs=2, **{RunSpec.keep_input_edges.key: keep_input_edges})
    snapshot = run.get_snapshot()
    assert snapshot.record.input_edge_weights.shape[1] == len(EDGES)
    context = ModelContext(dataset, run.spec, snapshot.weights)
    graphs = context.model.graphs
    adj = graphs.build_adj(context.graph, graphs.evaluation_top_k).to_dense()[:NODE_COUNT, :NODE_COUNT]
    neighbors = graphs.evaluation_top_k.neighbors[0].tolist()
    allowed = {(source, node) for node, sources in enumerate(neighbors) for source in (node, *sources)}
    input_edges = set(EDGES) if keep_input_edges else set()
    assert input_edges <= set(list_edges(adj.T.nonzero().T)) <= allowed | input_edges


def test_hops_influence_and_the_scene_follow_the_direction(run):
    snapshot = run.get_snapshot()
    expected = nx.shortest_path_length(nx.DiGraph(EDGES), target=10)
    distances = compute_hop_distances(run.data, 10)
    assert distances.tolist() == [expected.get(node, np.inf) for node in range(NODE_COUNT)]
    np.testing.assert_array_equal(run.analyze(snapshot, compute_influence, 10) > 0, distances <= 2)
    (scene,), _ = draw_receptive_field(run, snapshot, 10, False, 1)
    assert scene.directed and list_edges(scene.edge_index) == EDGES
    assert list_edges(scene.edge_index[:, scene.edge_wave >= 0]) == [(7, 10), (9, 10)]


def test_label_propagation_equals_the_directed_closed_form(run):
    split = np.where(np.isin(np.arange(NODE_COUNT), (2, 11)), 0, 2)
    predictions = propagate_labels(replace(run.data, split=split))
    adj = np.zeros((NODE_COUNT, NODE_COUNT))
    adj[EDGE_TABLE["target"], EDGE_TABLE["source"]] = EDGE_TABLE["weight"]
    seeds = np.eye(2)[run.data.labels] * (split == 0)[:, None]

    def solve_propagation(matrix):
        scale = matrix.sum(axis=1) ** -0.5
        operator = np.eye(NODE_COUNT) - 0.9 * scale[:, None] * matrix * scale
        return np.linalg.solve(operator, seeds).argmax(axis=1)[2:].tolist()

    assert predictions[2:].argmax(axis=1).tolist() == solve_propagation(adj) != solve_propagation(adj + adj.T)


def test_explanation_lists_only_edges_toward_the_node(run):
    edges = explorer.explain_prediction(run, node="10").edges
    pairs = set(zip(edges["source"].astype(int), edges["target"].astype(int), strict=True))
    assert {(9, 10), (7, 10)} <= pairs <= {edge for edge in EDGES if edge[1] in (7, 9, 10)}


def test_an_edit_toggles_one_direction(run):
    changes = resolve_edits(run.data, ((1, 0), (10, 9)))
    assert list_edges(run.data.edge_index[:, changes.removed_edge_mask]) == [(1, 0)]
    assert list_edges(changes.added_edge_index) == [(10, 9)]
    snapshot = run.get_snapshot()
    differences = abs(run.analyze(snapshot, predict_edited_graph, ((9, 10),)) - snapshot.outputs).max(axis=1)
    assert differences[:10].max() < 1e-6 < differences[10]


def test_rewiring_keeps_both_degrees_and_noise_has_both_directions(dataset):
    rewired = preprocess_dataset(dataset, dataset.create_spec(rewire=True))
    assert len(set(list_edges(rewired.edge_index)) - set(EDGES)) > len(EDGES) / 2
    np.testing.assert_array_equal(np.sort(rewired.edge_index), np.sort(dataset.edge_index))
    noisy = preprocess_dataset(dataset, dataset.create_spec(noise_edges=1.0))
    sources, targets = noisy.edge_index[:, noisy.noise_edge_mask]
    assert 0 < (sources < targets).sum() < len(EDGES) == len(set(list_edges(noisy.edge_index))) / 2


def test_saved_model_and_graphml_keep_the_direction(run, tmp_path):
    explorer.save(run, path := tmp_path / "model.safetensors")

    def predict_confidence(source, target):
        edges = pd.DataFrame({"source": [source], "target": [target]})
        rows = pd.DataFrame({"id": ["new"], "a": [1.0], "b": [2.0]})
        return explorer.predict(path, rows, edges=edges)["confidence"].item()

    assert predict_confidence("new", "3") == predict_confidence("new", "20") != predict_confidence("3", "new")
    expected = explorer.results(run)["predictions"]["confidence"]
    np.testing.assert_allclose(explorer.predict(path, NODES)["confidence"], expected, atol=1e-6)
    exports = {entry.file_name: entry for entry in list_all_exports(run, run.get_snapshot(), ImageStyle())}
    graph = nx.parse_graphml(exports["graph.graphml"].build(), node_type=int)
    assert graph.is_directed() and sorted(graph.edges) == EDGES


@pytest.mark.parametrize("task", ["link", "embedding"])
def test_pair_tasks_warn_and_equal_the_undirected_run(dataset, task):
    with pytest.warns(explorer.DataWarning, match="treats the graph as undirected"):
        run = explorer.train(dataset, task=task, epochs=2)
    expected = explorer.train(NODES, edges=EDGE_TABLE, task=task, epochs=2)
    np.testing.assert_array_equal(run.get_snapshot().outputs, expected.get_snapshot().outputs)
    pd.testing.assert_frame_equal(explorer.results(run)["graph"], explorer.results(expected)["graph"])
