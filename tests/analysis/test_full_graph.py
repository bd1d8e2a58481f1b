import io

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import explorer
from explorer.analysis import links
from explorer.analysis.full_graph import get_full_graph
from explorer.exports.catalog import build_default_scene, list_data_exports


@pytest.fixture(scope="module")
def graph():
    graph = nx.relabel_nodes(nx.connected_caveman_graph(5, 7), lambda node: f"n{node}")
    nx.set_edge_attributes(graph, {edge: 1 + index % 4 for index, edge in enumerate(graph.edges)}, "weight")
    return graph


def get_pairs(table):
    return set(map(frozenset, zip(table["source"], table["target"], strict=True)))


SETTINGS = [{}, {"missing_edges": 0.3, "noise_edges": 0.5}, {"rewire": True}]


@pytest.mark.parametrize("settings", SETTINGS)
def test_suggestions_are_best_scored_non_edges(graph, settings, monkeypatch):
    monkeypatch.setattr(links, "_MAX_LOGITS_PER_CHUNK", 300)
    run = explorer.train(graph, task="link", epochs=10, **settings)
    tables, index_by_id = explorer.results(run), run.data.index_by_id
    suggestions, excluded = tables["suggested_links"], get_pairs(tables["graph"])

    assert not get_pairs(suggestions) & set(map(frozenset, graph.edges))
    assert set(suggestions["source"]) == set(graph)
    for source, rows in suggestions.groupby("source"):
        targets = [node for node in graph if node != source and frozenset((source, node)) not in excluded]
        pairs = np.array([(index_by_id[source], index_by_id[target]) for target in targets]).T
        expected = np.sort(links.compute_link_scores(run.get_snapshot().outputs, pairs))[::-1][:10]
        assert rows["score"].tolist() == pytest.approx(expected, abs=1e-6)
        assert rows["rank"].tolist() == list(range(1, 11))
        assert rows["common_neighbours"].tolist() == [
            len(nx.common_neighbors(graph, source, target)) for target in rows["target"]
        ]


@pytest.mark.parametrize("task", ["link", "embedding"])
@pytest.mark.parametrize("settings", SETTINGS)
def test_edge_exports_cover_input_graph(graph, task, settings):
    run = explorer.train(graph, task=task, epochs=1, **settings)
    tables, ids = explorer.results(run), run.data.ids
    edges, held_out = tables["graph"], tables["links"]

    input_edges = edges[~edges["planted"]] if settings else edges
    assert get_pairs(input_edges) == set(map(frozenset, graph.edges))
    assert get_pairs(edges.query("split == 'train'")) == {
        frozenset((ids[u], ids[v])) for u, v in run.data.edge_index.T
    }
    for split in ("val", "test"):
        assert get_pairs(edges.query(f"split == {split!r}")) == get_pairs(
            held_out.query(f"split == {split!r} and is_edge")
        )
    assert ("removed" in set(edges["split"])) == bool(settings)
    for index, node in enumerate(ids):
        assert {ids[other] for other in get_full_graph(run).get_neighbor_splits(index)} == set(graph[node])

    [export] = (
        export for export in list_data_exports(run, run.get_snapshot()) if export.file_name == "graph.graphml"
    )
    exported = nx.read_graphml(io.BytesIO(export.build()))
    assert [exported[row.source][row.target]["split"] for row in edges.itertuples()] == list(edges["split"])
    test_pairs = held_out.query("split == 'test'")
    assert roc_auc_score(test_pairs["is_edge"], test_pairs["score"]) == pytest.approx(run.test)
    if not settings:
        ratios = [row.weight / graph[row.source][row.target]["weight"] for row in edges.itertuples()]
        assert ratios == pytest.approx([ratios[0]] * len(edges))
        assert build_default_scene(run, run.get_snapshot()).num_edges == len(edges)


def test_full_graph_uses_run_generator_parameters():
    run = explorer.train("communities", task="link", epochs=1, size=60, homophily=0.4)
    parameters = dict(run.dataset.generator_parameters) | {"size": 60, "homophily": 0.4}
    expected = run.dataset.generator(*parameters.values())
    assert get_full_graph(run).edge_index.tolist() == expected.edge_index.tolist()


def test_suggestions_omit_fully_connected_node():
    suggestions = explorer.results(explorer.train(nx.wheel_graph(12), task="link", epochs=1))[
        "suggested_links"
    ]
    assert suggestions["source"].value_counts().to_dict() == {str(node): 8 for node in range(1, 12)}
