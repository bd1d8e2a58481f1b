import numpy as np
import pytest

from explorer.data.datasets.registry import load_builtin
from explorer.panels.glgnn.analysis import (
    compute_neighbor_homophily,
    count_edge_changes,
    count_replaced_edges,
    get_neighbors,
)
from explorer.panels.glgnn.plots.summaries import summarize_selection
from explorer.training.run import train_in_process


def train_glgnn(dataset_name, **settings):
    dataset = load_builtin(dataset_name)
    return train_in_process(dataset, dataset.create_spec("glgnn", epochs=50, **settings))


@pytest.mark.parametrize("seed", range(3))
def test_selection_summary_warns_on_shuffled_labels(seed):
    run = train_glgnn("wine", noise_features=39, shuffle_labels=True, seed=seed)
    summary = summarize_selection(run, run.get_snapshot())
    verdict = run.get_verdict(run.get_snapshot())
    assert not verdict.supports_selection and summary.startswith(verdict.text)
    assert run.summary()["dropped"] == []


def test_edge_counts_match_set_operations():
    run = train_glgnn("communities", size=60, noise_edges=1, missing_edges=0.3, modules=2)
    first, last, data = run.snapshots[0], run.snapshots[-1], run.data
    first_edges, last_edges = (
        {
            (row, int(neighbor))
            for row, neighbors in enumerate(snapshot.record.neighbors[1])
            for neighbor in neighbors
        }
        for snapshot in (first, last)
    )
    assert count_replaced_edges(first, last, 1) == len(last_edges - first_edges) > 0
    expected_homophily = np.mean(
        [data.labels[source] == data.labels[target] for source, target in last_edges]
    )
    assert compute_neighbor_homophily(data, get_neighbors(last, 1)) == pytest.approx(expected_homophily)

    input_edges, missing_edges = (
        set(map(tuple, edge_index.T.tolist())) for edge_index in (data.edge_index, data.removed_edge_index)
    )
    added_edges = {tuple(sorted(edge)) for edge in last_edges} - input_edges
    changes = count_edge_changes(data, last, 1)
    assert changes.added == (len(added_edges), len(added_edges & missing_edges))
    assert np.add(changes.kept, changes.removed).tolist() == [len(input_edges), data.noise_edge_mask.sum()]
