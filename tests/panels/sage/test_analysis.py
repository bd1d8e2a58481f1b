import numpy as np
import pytest

from explorer.analysis.hops import (
    build_computation_tree,
    compute_receptive_field_sizes,
    find_example_node,
    get_degrees,
    get_neighbors,
)
from explorer.data.dataset import TRAIN
from explorer.data.datasets.registry import load_builtin
from explorer.models.sage import GraphSAGE
from explorer.panels.sage.analysis import (
    FANOUTS,
    compute_mean_sample_sizes,
    predict_from_samples,
    sample_neighborhood,
)
from explorer.training.run import train_in_process


def train_model(**settings):
    data = load_builtin("communities")
    return train_in_process(data, data.create_spec("sage", epochs=3, hidden=8, **settings))


def get_block_edges(block):
    """Return the (source, target) pairs of `block`, as node indices of the graph."""
    structure = block.adj.structure
    return set(
        zip(
            block.sources[structure.indices].tolist(),
            block.sources[structure.row_indices].tolist(),
            strict=True,
        )
    )


@pytest.mark.parametrize(
    "settings", [{"fanout": "3x2", "unseen": 0.5}, {"fanout": "2", "aggregator": "lstm"}]
)
def test_sample_replays_blocks_of_training_loop(monkeypatch, settings):
    used, sample_blocks = [], GraphSAGE.sample_blocks
    with monkeypatch.context() as patch:
        patch.setattr(GraphSAGE, "sample_blocks", lambda *args: used.append(sample_blocks(*args)) or used[-1])
        run = train_model(batch_size=16, **settings)
    assert len(used) == 3 * 3

    for epoch, node in zip([1, 2, 3] * 4, run.data.get_split_indices(TRAIN).tolist(), strict=False):
        sample = run.analyze(run.get_snapshot(epoch), sample_neighborhood, node, epoch)
        blocks, reached = used[3 * (epoch - 1) + sample.step.number - 1], {node}
        for edge_index, block in zip(sample.hop_edges, blocks, strict=True):
            expected = {pair for pair in get_block_edges(block) if pair[1] in reached}
            assert set(map(tuple, edge_index.T.tolist())) == expected
            reached |= {source for source, _ in expected}
        assert set(sample.nodes.tolist()) == reached
        assert node in blocks[0].sources[: sample.step.batch_size]


def test_sample_outside_training_has_no_step_and_is_reproducible():
    run = train_model(fanout=2)
    train_node, other_node = (find_example_node(run.data, 8, training) for training in (True, False))
    cases = [(other_node, 2, 0), (train_node, 0, 0), (train_node, 2, 1), (train_node, 2, 2)]
    samples = [run.analyze(run.get_snapshot(2), sample_neighborhood, *case) for case in cases]
    assert [sample.step for sample in samples] == [None] * 4
    assert set(samples[0].hop_edges[0][0]) < set(get_neighbors(run.data, other_node))
    assert not np.array_equal(samples[2].nodes, samples[3].nodes)
    assert np.array_equal(
        run.analyze(run.get_snapshot(3), sample_neighborhood, train_node, 2, 2).nodes, samples[3].nodes
    )


def test_computation_tree_separates_unsampled_from_truncated_neighbors():
    data = train_model().data
    hub = int(get_degrees(data).argmax())
    *_, truncated, unsampled = build_computation_tree(
        data, hub, [2], lambda node, _: get_neighbors(data, node)[:5]
    )
    assert (truncated.omitted_count, truncated.status) == (3, "aggregated")
    assert (unsampled.omitted_count, unsampled.status) == (get_degrees(data)[hub] - 5, "not sampled")


@pytest.mark.parametrize("fanout", ["1", "all"])
def test_sampled_predictions_vary_only_with_limited_fanout(fanout):
    run = train_model(fanout=fanout)
    snapshot = run.get_snapshot(3)
    distance = np.abs(run.analyze(snapshot, predict_from_samples, 7) - snapshot.outputs[7]).max()
    assert distance < 1e-5 if fanout == "all" else distance > 0.01


def test_sample_size_grows_to_receptive_field():
    run = train_model()
    sizes = run.analyze(run.get_snapshot(), compute_mean_sample_sizes, 7)
    assert get_degrees(run.data).max() < FANOUTS[-1]
    assert sizes[0] <= 4 and (np.diff(sizes) >= 0).all()
    assert sizes[-1] == compute_receptive_field_sizes(run.data, 7, 2)[-1]
