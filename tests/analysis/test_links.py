import networkx as nx
import numpy as np
import pytest

from explorer.analysis import links
from explorer.analysis.full_graph import get_full_graph
from explorer.data.datasets.registry import load_builtin
from explorer.training.run import train_in_process


@pytest.fixture(scope="module")
def run():
    return train_in_process(
        load_builtin("karate"), load_builtin("karate").create_spec(task="link", epochs=10)
    )


@pytest.fixture(scope="module")
def graph(run):
    graph = nx.empty_graph(34)
    graph.add_edges_from(run.data.edge_index.T.tolist())
    return graph


def test_heuristic_scores_match_networkx_on_training_edges(run, graph):
    pairs = list(nx.non_edges(graph)) * 3  # spans more than one chunk
    scores = links.compute_heuristic_scores(run.data, np.array(pairs).T)

    assert scores["common neighbours"].tolist() == [len(nx.common_neighbors(graph, *pair)) for pair in pairs]
    assert scores["Adamic-Adar"] == pytest.approx([score for *_, score in nx.adamic_adar_index(graph, pairs)])


def test_suggest_links_ranks_all_non_neighbors(run, graph):
    edge_index = links.suggest_links(get_full_graph(run), run.get_snapshot().outputs, 33, 99)

    assert graph.degree[33] < nx.karate_club_graph().degree[33]  # some of its edges are held out
    assert sorted(edge_index[1]) == sorted(nx.non_neighbors(nx.karate_club_graph(), 33))
    assert (np.diff(links.compute_link_scores(run.get_snapshot().outputs, edge_index)) <= 0).all()
