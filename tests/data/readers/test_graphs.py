"""Round trips from NetworkX through every graph format, and edge cases of ids, weights and edge lists."""

import io
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorer.config import InputError
from explorer.data.readers import load_dataset

HEADER = "source,target,weight\n"
NAMES = [
    "007",
    "7",
    "NA",
    "null",
    "1.0",
    "a b",
    "x,y",
    'say "hi"',
    "<img src=x>",
    "=1+1",
    "Zoë",
    "节点",
    "#tag",
]


def get_edge_weights(dataset):
    weights = np.ones(dataset.edge_index.shape[1]) if dataset.edge_weights is None else dataset.edge_weights
    return {
        frozenset((dataset.ids[u], dataset.ids[v])): weight
        for (u, v), weight in zip(dataset.edge_index.T, weights, strict=True)
    }


def serialize_graph(write, graph):
    write(graph, stream := io.BytesIO())
    return stream.getvalue()


@st.composite
def draw_graph(draw):
    graph, names = nx.Graph(), draw(st.lists(st.sampled_from(NAMES), min_size=4, unique=True))
    for index, name in enumerate(names):
        graph.add_node(name, age=index + 0.5, side="ab"[index % 2])
    pair = st.lists(st.sampled_from(names), min_size=2, max_size=2, unique=True)
    for u, v in draw(st.lists(pair, min_size=1, max_size=15)):
        graph.add_edge(u, v, weight=draw(st.sampled_from([0.25, 1.0, 3.0])))
    return graph


@settings(max_examples=12)
@given(draw_graph())
def test_graph_round_trips_through_every_format(load_content, graph):
    nodes = pd.DataFrame({"Id": name, **attributes} for name, attributes in graph.nodes(data=True))
    edge_frame = nx.to_pandas_edgelist(graph, "Source", "Target").assign(Type="Undirected")
    for dataset in (
        load_dataset(graph),
        load_content(serialize_graph(nx.write_graphml, graph), "g.graphml"),
        load_content(serialize_graph(nx.write_gexf, graph), "g.gexf"),
        load_content(serialize_graph(nx.write_gml, graph), "g.gml"),
        load_content(json.dumps(nx.node_link_data(graph)), "g.json"),
        load_content(nodes.to_csv(index=False), edges=edge_frame.to_csv(index=False)),
    ):
        assert get_edge_weights(dataset) == {
            frozenset((u, v)): weight for u, v, weight in graph.edges(data="weight")
        }
        assert dict(zip(dataset.ids, dataset.features[:, 0], strict=True)) == dict(graph.nodes(data="age"))
        assert [dataset.classes[label] for label in dataset.labels] == [
            side for _, side in graph.nodes(data="side")
        ]


@pytest.mark.parametrize("ids", [("007", "7"), ("NA", "null"), ("1", "8369"), ("#a", "%b")])
def test_ids_are_read_as_strings(load_content, ids):
    dataset = load_content(HEADER + ",".join(ids))
    assert tuple(dataset.ids) == ids and dataset.edge_index.shape[1] == 1


def test_float_weights_do_not_convert_ids_to_floats(load_content):
    dataset = load_content("id,size\n1,0.5\n2,0.7\n", edges=HEADER + "1,2,0.1\n")
    assert get_edge_weights(dataset) == {frozenset("12"): pytest.approx(0.1)}


@pytest.mark.parametrize(
    ("weight", "reason"), [("-2", "is negative"), ("inf", "not a finite"), ("x", "not a finite")]
)
def test_invalid_weight_error_names_its_row(load_content, weight, reason):
    with pytest.raises(InputError, match=f"data.csv, row 3: the weight “{weight}” .*{reason}"):
        load_content(f"{HEADER}b,c,1\na,b,{weight}\n")


@pytest.mark.parametrize(
    "text",
    [
        "# Nodes: 3 Edges: 5\r\n# From\tTo\r\n1\t2\r\n2\t1\r\n2\t3\r\n3\t3\r\n3\t2\r\n",
        "% a comment\n1 2\n2   3\n",
        "1,2\n2,3\n",
        "1 2 {}\n2 3 {'colour': 'red', 'weight': 1}\n",
        "1 2 1600000000\n2 3 1600000005\n",
        "to;from\n2;1\n3;2\n",
    ],
)
def test_edge_list_variants_give_the_same_graph(load_content, text):
    dataset = load_content(text, "edges.txt")
    assert get_edge_weights(dataset) == {frozenset("12"): 1, frozenset("23"): 1}
    assert not dataset.columns and not dataset.labeled_mask.any()


def test_repeated_edges_sum_weights_per_direction(load_content):
    dataset = load_content(HEADER + "a,b,1\na,b,2\nb,c,5\nc,b,5\nc,d,\n")
    assert get_edge_weights(dataset) == {frozenset("ab"): 3, frozenset("bc"): 5, frozenset("cd"): 1}


def test_extreme_weights_are_divided_by_their_median(load_content):
    dataset = load_content(HEADER + "a,b,0.001\nb,c,0.002\nc,d,0.006\n")
    assert dataset.edge_weights == pytest.approx([0.5, 1, 3]) and "median, 0.002" in " ".join(dataset.notes)


def test_overlapping_categorical_columns_are_not_an_edge_list(load_content):
    answers = "".join(f"{'abc'[row % 3]},{'abc'[row % 4 % 3]},{'yn'[row % 2]}\n" for row in range(30))
    assert not load_content("first,second,bought\n" + answers).has_graph
    assert load_content("first,second,bought\n" + answers, kind="edges").has_graph


def test_header_option_does_not_drop_first_edge(load_content):
    dataset = load_content("id,size\n1,0.5\n2,0.7\n3,0.2\n", edges="1 2\n2 3\n", header=True)
    assert dataset.edge_index.shape[1] == 2


def test_unknown_nodes_are_reported_and_isolated_nodes_are_kept(load_content):
    edges = "source,target\na,b\nb,absent\n"
    dataset = load_content("id,size,label\na,1,x\nb,2,y\nc,4,x\n", edges=edges)
    assert list(dataset.ids) == ["a", "b", "c"] and get_edge_weights(dataset) == {frozenset("ab"): 1}
    assert "“absent” in row 3" in " ".join(dataset.notes)
    only_labels = load_content("id,label\na,x\nb,y\n", edges=edges)
    assert list(only_labels.ids) == ["a", "b", "absent"] and only_labels.labels.tolist() == [0, 1, -1]
    with pytest.raises(InputError, match=r"No edge of edges\.csv joins two known nodes"):
        load_content("id,size\n1,0.5\n2,0.7\n", edges=edges)


def test_gephi_labels_are_names_not_classes(load_content):
    dataset = load_content(
        "Id,Label,modularity_class\n1,Ann,0\n2,Bo,1\n3,Cy,0\n", edges="Source,Target,Id\n1,2,0\n"
    )
    assert (list(dataset.display_names), dataset.label_name) == (["Ann", "Bo", "Cy"], "modularity_class")


def test_node_link_endpoints_may_be_indices(load_content):
    nodes = [{"name": name, "group": group} for name, group in zip("xyz", (1, 1, 2), strict=True)]
    dataset = load_content(
        json.dumps({"nodes": nodes, "links": [{"source": 2, "target": 0, "value": 4}]}), "g.json"
    )
    assert get_edge_weights(dataset) == {frozenset("xz"): 4} and list(dataset.classes) == ["1", "2"]


def test_gml_accepts_repeated_edges(load_content):
    text = 'graph\n[ node [ id 0 label "A" value "l" ] node [ id 1 label "B" value "c" ]'
    dataset = load_content(text + " edge [ source 0 target 1 ]" * 2 + " ]", "g.gml")
    assert get_edge_weights(dataset) == {frozenset("AB"): 1} and dataset.label_name == "value"


def test_node_without_label_attribute_is_unlabeled(load_content):
    graph = nx.Graph([("a", "b")])
    graph.nodes["a"]["label"] = "spam"
    for options in ({}, {"label": "label"}):
        dataset = load_content(serialize_graph(nx.write_graphml, graph), "g.graphml", **options)
        assert (list(dataset.classes), dataset.labels.tolist()) == (["spam"], [0, -1])


def test_pyg_data_keeps_its_features_labels_and_masks():
    import torch
    from torch_geometric.data import Data

    x, nodes = torch.tensor([[0.5, 1], [1.5, 1], [2.5, 1], [9, 1]]), torch.arange(4)
    masks = {f"{name}_mask": nodes == index for index, name in enumerate(("train", "val", "test"))}
    dataset = load_dataset(
        Data(x=x, y=torch.tensor([0, 1, 0, -1]), edge_index=torch.tensor([[0, 1, 2], [1, 0, 3]]), **masks),
        directed=False,
    )
    assert dataset.features.tolist() == x.tolist() and dataset.edge_index.tolist() == [[0, 2], [1, 3]]
    assert dataset.labels.tolist() == [0, 1, 0, -1] and dataset.split.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("similar_id", ["ANN", "ann.", "ａｎｎ"])
def test_similar_ids_stay_distinct_with_a_warning(load_content, similar_id):
    dataset = load_content(f"{HEADER}ann,bob,1\n{similar_id},cy,2\n")
    assert len(dataset.ids) == 4
    assert any(note.startswith("Warning") and f"“ann”, “{similar_id}”" in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("name", "node"),
    [("big.graphml", '<node id="a">'), ("big.gexf", '<node id="a">'), ("big.gml", "node [\n")],
)
def test_node_limit_is_checked_before_parsing(load_content, name, node):
    with pytest.raises(InputError, match="has 50,001 nodes; the limit is 50,000"):
        load_content(node * 50_001, name)
