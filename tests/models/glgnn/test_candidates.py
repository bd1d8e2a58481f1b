from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

from explorer.data.dataset import TEST
from explorer.models.glgnn.extensions import candidates
from explorer.models.glgnn.extensions.distance import DistanceSimilarity
from explorer.models.glgnn.scoring import select_top_k
from explorer.models.graph import to_features
from explorer.panels.glgnn.plots.equations import fill_top_k_equation
from explorer.training.jobs import train_chunk
from tests.models.glgnn.test_model import load_with_fixed_split, train_glgnn


def build_adj(targets, sources, num_rows):
    return sparse.csr_array((np.ones(len(targets), bool), (targets, sources)), shape=(num_rows, num_rows))


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("has_labels", [False, True])
def test_candidates_that_cover_all_rows_give_the_exact_top_k(monkeypatch, convert, has_labels):
    monkeypatch.setattr(candidates, "NEAREST_PER_NEIGHBOR", 20)
    rng, k = np.random.default_rng(0), 4
    x = to_features(convert(rng.random((60, 5), dtype=np.float32)))
    similarity, hop_weights = DistanceSimilarity(x, torch.linspace(0, 1, 5), k), torch.tensor([-0.5, 2, 0.1])
    adj = build_adj(*rng.integers(60, size=(2, 130)), 60)  # with empty rows and self-loops
    labels = torch.from_numpy(rng.integers(-1, 3, size=60)) if has_labels else None
    actual = candidates.score_candidates(similarity, adj, k, seed=0).select_top_k(hop_weights, k, labels)
    expected = select_top_k(similarity, adj, hop_weights, k, labels)
    assert actual.neighbors.tolist() == expected.neighbors.tolist()
    assert actual.hops.tolist() == expected.hops.tolist()
    torch.testing.assert_close(actual.scores, expected.scores, atol=1e-3, rtol=0)


def test_hub_adds_a_bounded_number_of_candidates_with_true_hop_distances():
    num_rows, k = 500, 5
    leaves, hub = np.arange(1, num_rows), np.zeros(num_rows - 1, int)
    adj = build_adj(np.append(leaves, hub), np.append(hub, leaves), num_rows)
    x = torch.rand(num_rows, 3, generator=torch.Generator().manual_seed(0))
    rows, scores, hops = candidates.score_candidates(DistanceSimilarity(x, torch.ones(3), k), adj, k, seed=0)
    assert rows.shape[1] <= 4 * k + 1 + candidates.MAX_TWO_HOP_CANDIDATES
    is_valid = scores.isfinite()
    assert rows[1:][(is_valid & (hops == 1))[1:]].tolist() == [0] * (num_rows - 1)
    assert (is_valid & (hops == 1))[0].sum() == 2 * k
    assert not (is_valid & (hops == 2))[0].any()


@pytest.fixture
def approximate_wine(monkeypatch):
    monkeypatch.setattr(candidates, "MAX_EXACT_ROWS", 0)
    return load_with_fixed_split("wine")


def test_approximate_run_ignores_test_labels_and_chunk_boundaries(approximate_wine):
    expected = train_glgnn(approximate_wine, epochs=12, dropout=0).get_snapshot(12).outputs
    is_test = approximate_wine.split == TEST
    labels = np.where(is_test, (approximate_wine.labels + 1) % 3, approximate_wine.labels)
    relabeled, state, snapshots = replace(approximate_wine, labels=labels), None, {}
    spec = relabeled.create_spec("glgnn", epochs=12, dropout=0)
    while 12 not in snapshots:
        chunk = train_chunk(relabeled, spec, state, 0, np.inf, True)
        state = chunk.state
        snapshots |= {snapshot.epoch: snapshot for snapshot in chunk.snapshots}
    assert np.array_equal(snapshots[12].outputs, expected)


def test_equation_reports_a_neighbor_that_the_search_missed(approximate_wine, monkeypatch):
    def find_next_rows(x, count, *_):
        return (np.arange(len(x))[:, None] + np.arange(count)) % len(x)

    for search, is_reported in ((candidates.find_candidates, False), (find_next_rows, True)):
        monkeypatch.setattr(candidates, "find_candidates", search)
        run = train_glgnn(approximate_wine, epochs=1)
        assert ("approximate" in fill_top_k_equation(run, run.get_snapshot(0), 0, 100).note) == is_reported
