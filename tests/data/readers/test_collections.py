"""Collections from TU files, tables with a graph id, and graph objects."""

import io
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Batch, Data, InMemoryDataset

from explorer.config import InputError
from explorer.config.limits import MAX_BUNDLE_MEMBERS, MAX_COUNTS
from explorer.data.folds import create_folds
from explorer.data.readers import build_dataset, encode_collection, load_dataset
from explorer.data.readers.files import InputFile
from explorer.storage.archive import pack_archive, unpack_archive

# A triangle, an edge, and a single node.
TU_PARTS = {
    "A": "1, 2\n2, 1\n2, 3\n3, 2\n1, 3\n3, 1\n4, 5\n5, 4\n",
    "graph_indicator": "1\n1\n1\n2\n2\n3\n",
    "graph_labels": "1\n-1\n1\n",
    "node_labels": "0\n7\n0\n7\n7\n0\n",
    "node_attributes": "0.5, 1\n1.5, 2\n2.5, 3\n3.5, 4\n4.5, 5\n5.5, 6\n",
    "edge_labels": "0\n0\n1\n1\n0\n0\n1\n1\n",
    "edge_attributes": "0.25\n0.25\n2\n2\n3\n3\n4\n4\n",
}
EDGE_INDEX = [[0, 0, 1, 3], [1, 2, 2, 4]]
GRAPH_INDEX = [0, 0, 0, 1, 1, 2]
NODES = pd.DataFrame(
    {
        "graph_id": ["a", "b", "a", "b", "a", "c"],
        "node_id": [0, 0, 1, 1, 2, 0],
        "mass": [0.5, 3.5, 1.5, 4.5, 2.5, 5.5],
        "toxic": ["yes", "no", "yes", "no", "yes", "yes"],
    }
)
EDGES = pd.DataFrame(
    {"graph_id": list("aaab"), "source": [0, 1, 0, 0], "target": [1, 2, 2, 1], "kind": list("xyxy")}
)


def create_zip(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return InputFile("toy.zip", buffer.getvalue())


def name_tu_files(prefix="toy", **changes):
    return {f"{prefix}_{part}.txt": text for part, text in (TU_PARTS | changes).items() if text is not None}


def create_pyg_graphs():
    pairs = [[[0, 1, 1, 2, 0, 2], [1, 0, 2, 1, 2, 0]], [[0, 1], [1, 0]], [[], []]]
    features = torch.arange(6.0).add(0.5)[:, None].split([3, 2, 1])
    return [
        Data(x=x, edge_index=torch.tensor(edges).long(), y=torch.tensor([label]))
        for x, edges, label in zip(features, pairs, (1, 0, 1), strict=True)
    ]


def assert_toy_structure(dataset):
    assert dataset.edge_index.tolist() == EDGE_INDEX and not dataset.directed
    assert dataset.node_graph_index.tolist() == GRAPH_INDEX
    assert dataset.labels.tolist() == [1, 0, 1]


def test_tu_directory_has_labels_and_attributes_at_every_level(tmp_path):
    for name, text in name_tu_files().items():
        (tmp_path / name).write_text(text)
    dataset = load_dataset(tmp_path)
    assert_toy_structure(dataset)
    assert dataset.classes == ["-1", "1"] and dataset.graph_ids == ["1", "2", "3"]
    assert dataset.features[:2].tolist() == [[1, 0, 0.5, 1], [0, 1, 1.5, 2]]
    assert dataset.edge_features.tolist() == [[1, 0, 0.25], [1, 0, 3], [0, 1, 2], [0, 1, 4]]
    assert not dataset.warnings


@pytest.mark.parametrize("directory", ["", "outer/toy/raw/", "../../", "C:\\data\\"])
def test_tu_zip_is_read_in_memory_whatever_its_layout(directory):
    members = {name: "\ufeff" + text.replace("\n", "\r\n") + "\r\n" for name, text in name_tu_files().items()}
    members = {directory + name: text for name, text in members.items()}
    members |= {"__MACOSX/._toy_A.txt": "\0", ".DS_Store": "\0", "README.txt": "About"}
    dataset = load_dataset(create_zip(members))
    assert_toy_structure(dataset)
    assert "Did not read 1 file: “README.txt”." in dataset.notes


def test_tu_graph_attributes_are_regression_targets():
    dataset = load_dataset(create_zip(name_tu_files(graph_labels=None, graph_attributes="1\n2\n4\n")))
    assert dataset.labels.tolist() == [1.0, 2.0, 4.0] and not dataset.classes
    files = name_tu_files(graph_labels=None, graph_attributes="1.5, 2\n2.5, 3.5\n4, 1\n")
    assert len(load_dataset(create_zip(files)).label_candidates) == 2


def test_graphs_without_node_features_get_degrees():
    dataset = load_dataset(create_zip(name_tu_files(node_labels=None, node_attributes=None)))
    assert dataset.features[:, :3].argmax(axis=1).tolist() == [2, 2, 2, 1, 1, 0]


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        (name_tu_files(graph_indicator=None), "lacks toy_graph_indicator.txt"),
        (name_tu_files(node_labels="0\n1\n"), "toy_node_labels.txt has 2 lines; expected 6"),
        (name_tu_files(A="1, 2\n0, 1\n"), "toy_A.txt, line 2: 0 is not a node"),
        (name_tu_files(A=""), "toy_A.txt is empty"),
        (name_tu_files(A="1, x\n"), "toy_A.txt must hold comma-separated numbers"),
        (name_tu_files(A="1, 4\n", edge_labels=None, edge_attributes=None), "of different graphs"),
        (name_tu_files(graph_indicator="1\n1\n1\n3\n3\n3\n"), "no node to graph 2"),
        (name_tu_files() | name_tu_files("other"), "several TU data sets"),
        ({"notes.txt": "x"}, "holds neither"),
        (name_tu_files(graph_indicator="1\n" * (MAX_COUNTS["nodes"] + 1)), "50,001 nodes; the limit"),
        (name_tu_files(graph_indicator="10001\n" * 10_001), "10,001 graphs; the limit"),
        (name_tu_files(A="1,2\n" * (2 * MAX_COUNTS["edges"] + 2)), "1,000,001 edges; the limit"),
        (dict.fromkeys(map(str, range(MAX_BUNDLE_MEMBERS + 1)), ""), "too many files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_zip_is_refused_with_its_cause(members, expected):
    with pytest.raises(InputError, match=expected):
        load_dataset(create_zip(members))


def test_oversized_zip_is_refused_before_a_member_is_opened(monkeypatch):
    file = create_zip(name_tu_files(A=" " * 2_000_000))
    monkeypatch.setattr("explorer.data.readers.collections.bundles.MAX_FILE_BYTES", 1_000_000)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(InputError, match="2 MB once unpacked; the limit is 1 MB"):
        load_dataset(file)


def test_corrupt_zip_and_unbounded_compression_are_refused():
    with pytest.raises(InputError, match="cannot be read as a zip"):
        load_dataset(InputFile("toy.zip", b"not a zip"))
    with pytest.raises(InputError, match="deflate"):
        load_dataset(create_zip(name_tu_files(), zipfile.ZIP_BZIP2))


def test_tables_with_repeated_node_ids_and_interleaved_graphs():
    dataset = load_dataset(NODES, edges=EDGES)
    assert_toy_structure(dataset)
    assert dataset.ids == ["a:0", "a:1", "a:2", "b:0", "b:1", "c:0"] and dataset.label_name == "toxic"
    assert dataset.features[:, 0].tolist() == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]
    assert dataset.edge_features.argmax(axis=1).tolist() == [0, 0, 1, 1]
    stored = unpack_archive("data set", "", pack_archive("data set", {"data": dataset}), lambda data: data)
    assert build_dataset(stored.source_tables) == dataset


def test_ids_saved_as_floats_join_integer_ids():
    content = NODES.astype({"node_id": float}).to_csv(index=False).encode()
    assert_toy_structure(load_dataset(InputFile("nodes.csv", content), edges=EDGES))


def test_labels_in_a_third_table_are_joined_by_id():
    graphs = pd.DataFrame({"graph_id": list("cbad"), "toxic": ["yes", "no", "yes", "no"]})
    tables = {"nodes": NODES.drop(columns="toxic"), "edges": EDGES, "graphs": graphs}
    files = {f"toy/{name}.csv": table.to_csv(index=False) for name, table in tables.items()}
    for source in (tables, create_zip(files)):
        assert_toy_structure(dataset := load_dataset(source))
        assert "left out 1 graph without nodes" in dataset.warnings[0].text
    with pytest.raises(InputError, match="the graph “c” is not in"):
        load_dataset(tables | {"graphs": graphs[1:]})


@pytest.mark.parametrize(
    ("nodes", "options", "expected"),
    [
        (NODES, {"label": "mass"}, "row 3: “mass” differs from row 1 of the same graph"),
        (NODES.assign(node_id=0), {}, "the id “a:0” is also"),
        (NODES.assign(graph_id=[*"ababa", None]), {}, "row 6: the graph id"),
    ],
)
def test_invalid_node_table_is_refused(nodes, options, expected):
    with pytest.raises(InputError, match=expected):
        load_dataset(nodes, edges=EDGES, **options)


def test_node_labels_beside_a_graph_column_remain_a_single_graph():
    nodes = NODES.assign(node_id=range(6), label=list("ppqqpq"))
    dataset = load_dataset(nodes, edges=EDGES)
    assert dataset.node_graph_index is None and dataset.label_name == "label"


def test_pyg_list_batch_and_dataset_are_equal():
    graphs = create_pyg_graphs()
    container = InMemoryDataset()
    container.data, container.slices = container.collate(graphs)
    assert_toy_structure(dataset := load_dataset(graphs))
    assert dataset.features[:, 0].tolist() == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5] and not dataset.warnings
    assert load_dataset(Batch.from_data_list(graphs)) == load_dataset(container) == dataset


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"x": torch.ones(2, 3)}, "Graphs 0 and 1 differ"),
        ({"y": torch.tensor([0, 1])}, r"Graph 1: y has one row for each.*dataset\[0\]"),
        ({"edge_index": torch.tensor([[0], [2]])}, "Graph 1: edge_index must be in the range 0 to 1"),
        ({"num_nodes": 10**9}, "up to graph 1, has 1,000,000,003 nodes"),
    ],
)
def test_invalid_pyg_graph_is_refused_by_index(attributes, expected):
    graphs = create_pyg_graphs()
    graphs[1].update(attributes)
    with pytest.raises(InputError, match=expected):
        load_dataset(graphs)


def test_networkx_graph_attributes_give_labels_and_names():
    graphs = [nx.complete_graph(size) for size in (3, 2, 1)]
    for graph, name, label in zip(graphs, ("triangle", "edge", "point"), (1, 0, 1), strict=True):
        graph.graph.update(name=name, label=label)
        nx.set_node_attributes(graph, {node: "CN"[node % 2] for node in graph}, "label")
    assert_toy_structure(dataset := load_dataset(graphs))
    assert dataset.graph_names == ["triangle", "edge", "point"]
    assert dataset.feature_names == ["label = C", "label = N"]


def test_encoder_gives_new_graphs_the_training_features():
    dataset = load_dataset(NODES.assign(color=list("rgbrgg")), edges=EDGES)
    nodes = NODES.assign(color=list("rgbrgg")).query("graph_id == 'b'").drop(columns="toxic")
    new = encode_collection(dataset.source_tables.collection_encoder, nodes, EDGES[3:])
    assert np.array_equal(new.features, dataset.features[3:5])
    assert np.array_equal(new.edge_features, dataset.edge_features[3:])

    graphs = create_pyg_graphs()
    encoder = load_dataset(graphs).source_tables.collection_encoder
    assert encode_collection(encoder, graphs[2]).features.tolist() == [[5.5]]


def test_folds_of_a_table_collection_keep_the_features():
    graphs = [nx.path_graph(3) for _ in range(12)]
    for index, graph in enumerate(graphs):
        graph.graph["label"] = index % 2
        nx.set_node_attributes(graph, {node: node + index / 7 for node in graph}, "mass")
    dataset = load_dataset(graphs)
    for fold in create_folds(dataset, dataset.create_spec(), 2):
        assert np.array_equal(fold.dataset.features, dataset.features)


def test_ignore_drops_edge_columns():
    edges = EDGES.assign(length=[1.5, 2.5, 3.5, 4.5], weight=[1, 2, 3, 4])
    dataset = load_dataset(NODES, edges=edges, ignore=["kind", "weight"])
    assert list(dataset.edge_feature_names) == ["length"] and dataset.edge_weights is None
    assert "Edge columns not used: “kind”, “weight”." in dataset.notes
    assert not any("edge_attr" in note for note in dataset.notes)
    with pytest.raises(InputError, match="no column “colour”"):
        load_dataset(NODES, edges=edges, ignore="colour")
