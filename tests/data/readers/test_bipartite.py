"""Bipartite edge lists, from detection to link prediction, storage and export."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import explorer
from explorer.analysis import links
from explorer.config import InputError
from explorer.data.dataset import TEST
from explorer.data.edges import build_adjacency
from explorer.data.readers import load_dataset
from explorer.data.readers.options import ReaderOptions
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.storage.archive import pack_archive, unpack_archive
from explorer.storage.saved_model import SavedModel
from explorer.training.tasks.links import LinkPrediction

PAIRS = [(buyer, shop) for buyer in range(20) for shop in range(10) if (buyer + 2 * shop) % 3 == 0]
BUYERS = pd.DataFrame({"buyer_id": range(20), "age": np.arange(20) % 7 + 0.5, "label": list("xy") * 10})


def build_edges(source="buyer_id", target="shop_id"):
    return pd.DataFrame(PAIRS, columns=[source, target])


def joins_both_sides(dataset, pairs):
    is_shop = np.array([node_id.startswith("shop:") for node_id in dataset.ids])
    return pairs.size > 0 and (is_shop[pairs[0]] != is_shop[pairs[1]]).all()


@pytest.mark.parametrize("columns", [("buyer_id", "shop_id"), ("userId", "movieId"), ("Author", "Paper")])
def test_columns_of_different_entities_are_two_sides(columns):
    dataset = load_dataset(build_edges(*columns))
    assert np.bincount(dataset.node_sides).tolist() == [20, 10] and dataset.num_edges == len(PAIRS)
    assert load_dataset(build_edges(*columns), bipartite=False).num_nodes == 20


@pytest.mark.parametrize(
    "columns",
    [("source", "target"), ("user_a", "user_b"), ("follower_id", "followee_id"), ("gene1", "gene2")],
)
def test_columns_of_one_entity_are_bipartite_only_on_request(columns):
    assert load_dataset(build_edges(*columns), kind="edges").num_nodes == 20
    assert load_dataset(build_edges(*columns), bipartite=True).num_nodes == 30


def test_weight_column_may_come_first():
    dataset = load_dataset(build_edges().assign(weight=2)[["weight", "shop_id", "buyer_id"]])
    assert np.bincount(dataset.node_sides).tolist() == [10, 20] and set(dataset.edge_weights) == {2}


def test_unknown_entities_with_common_numbers_are_ambiguous():
    with pytest.raises(
        InputError, match=r"“0” is in both “pilot” and “glider”.*--no-bipartite .* --bipartite"
    ):
        load_dataset(build_edges("pilot", "glider"))


def test_disjoint_ids_are_two_sides_without_prefixes():
    dataset = load_dataset(build_edges("source", "target") + np.array([0, 100]))
    assert dataset.node_sides.tolist() == [int(node_id) >= 100 for node_id in dataset.ids]


def test_side_attribute_determines_the_sides():
    graph = nx.Graph([(0, 1), (1, 2), (2, 3)])
    nx.set_node_attributes(graph, {node: node % 2 for node in graph}, "bipartite")
    dataset = load_dataset(graph)
    assert dataset.node_sides.tolist() == [0, 1, 0, 1] and not dataset.labeled_mask.any()
    graph.add_edge(0, 2)
    with pytest.raises(InputError, match="the graph is not bipartite"):
        load_dataset(graph)


def test_node_table_describes_the_side_with_its_id_column():
    dataset = load_dataset(BUYERS, edges=build_edges())
    assert (
        dataset.ids[:20] == list(map(str, range(20))) and dataset.node_sides.tolist() == [0] * 20 + [1] * 10
    )
    assert dataset.num_edges == len(PAIRS) and dataset.labeled_mask.sum() == 20
    with pytest.raises(InputError, match="unclear which side"):
        load_dataset(BUYERS.rename(columns={"buyer_id": "id"}), edges=build_edges())


@pytest.mark.parametrize("settings", [{}, {"noise_edges": 0.3}, {"rewire": True}])
def test_stored_upload_samples_pairs_only_across_the_sides(settings):
    packed = pack_archive("data set", {"data": load_dataset(build_edges())})
    dataset = unpack_archive("data set", "upload", packed, lambda data: data)
    spec = dataset.create_spec("gcn", "link", **settings)
    data = preprocess_dataset(dataset, spec)
    negatives = LinkPrediction(data, spec)._sample_negatives(200, np.random.default_rng(0))
    for pairs in (data.edge_index, negatives, *(split.edge_index for split in data.held_out_pairs)):
        assert joins_both_sides(data, pairs)


def test_suggestions_and_baselines_cross_the_sides():
    run = explorer.train(build_edges(), task="link", epochs=2)
    table = links.build_suggestion_table(run, run.get_snapshot())
    pairs = table[["source", "target"]].map(run.data.index_by_id.get).to_numpy().T
    assert joins_both_sides(run.data, pairs) and table["source"].nunique() == 30
    full_adjacency = build_adjacency(run.dataset.edge_index, 30).toarray()
    assert table["3_hop_paths"].tolist() == np.linalg.matrix_power(full_adjacency, 3)[*pairs].tolist()

    adjacency, pairs = build_adjacency(run.data.edge_index, 30).toarray(), run.data.held_out_pairs[TEST][0]
    baselines = links.compute_link_baselines(run.data)
    assert baselines["3-hop paths"].tolist() == np.linalg.matrix_power(adjacency, 3)[*pairs].tolist()
    assert baselines["degree product"].tolist() == adjacency.sum(axis=0)[pairs].prod(axis=0).tolist()


def test_saved_model_and_graphml_keep_the_sides(tmp_path):
    buyers = BUYERS.assign(zip=["02134"] * 20, prediction=range(100, 120))
    run = explorer.train(explorer.load(buyers, edges=build_edges(), ignore="prediction"), epochs=2)
    explorer.export(run, tmp_path)
    model = SavedModel.from_bytes("model", (tmp_path / "model.safetensors").read_bytes())
    new_edges = pd.DataFrame({"shop_id": [7], "buyer_id": [99]})
    new_rows = model.read_new_rows(pd.DataFrame({"buyer_id": [99], "age": [2.5]}), new_edges, ReaderOptions())
    assert new_rows.edge_index.T.tolist() == [[run.data.index_by_id["shop:7"], 30]]

    content = (tmp_path / "graph.graphml").read_bytes()
    nodes = nx.read_graphml(io.BytesIO(content)).nodes
    expected = {"age": 3.5, "zip": "02134", "attribute prediction": 103, "label": "y", "bipartite": 0}
    assert nodes["3"].items() >= expected.items() and "age" not in nodes["shop:3"]
    assert np.bincount(load_dataset(tmp_path / "graph.graphml").node_sides).tolist() == [20, 10]


@pytest.mark.parametrize("columns", [("a", "b"), ("citing", "cited"), ("pilot", "mentor"), ("von", "nach")])
@pytest.mark.parametrize(
    "graph",
    [nx.karate_club_graph(), nx.barabasi_albert_graph(200, 3, seed=0), nx.gnm_random_graph(80, 400, seed=0)],
)
def test_unusual_column_names_alone_are_no_evidence_of_two_sides(columns, graph):
    dataset = load_dataset(pd.DataFrame(list(graph.edges), columns=columns))
    assert (dataset.num_nodes, dataset.num_edges) == (len(graph), graph.size())
    assert dataset.node_sides is None


def test_entity_pairs_with_further_columns_are_edges_or_get_a_warning():
    edges = build_edges().assign(amount=np.arange(len(PAIRS)) / 2)
    assert load_dataset(edges).num_edges == len(PAIRS)
    assert not load_dataset(edges, label="amount", feature="shop_id").has_graph
    wide_edges = edges.assign(day=np.arange(len(PAIRS)) % 7)
    assert any("could be the edges" in note for note in load_dataset(wide_edges).notes)
    assert load_dataset(wide_edges, bipartite=True).num_edges == len(PAIRS)


def test_rectangular_matrix_gets_a_warning_and_is_two_sides_on_request(load_content):
    edges = build_edges()
    text = pd.crosstab(edges["buyer_id"], edges["shop_id"]).mul(2).to_csv()
    assert any("could be a matrix" in note for note in load_content(text).notes)
    dataset = load_content(text, bipartite=True)
    ids = np.array(dataset.ids)
    expected = {frozenset((f"buyer:{buyer}", f"column:{shop}")) for buyer, shop in PAIRS}
    assert set(map(frozenset, ids[dataset.edge_index].T)) == expected and set(dataset.edge_weights) == {2}
