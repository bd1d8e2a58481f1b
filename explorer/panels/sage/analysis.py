"""GraphSAGE's sampled neighbourhoods, and the variance that sampling adds to a prediction."""

from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from explorer.analysis.coefficients import to_edge_index

if TYPE_CHECKING:
    from explorer.models.sage import GraphSAGE
    from explorer.models.sampling import Block
    from explorer.training.context import ModelContext

FANOUTS = (1, 2, 3, 5, 10, 25)
_MAX_EDGES_PER_HOP = 20_000  # more than the canvas draws
_MIN_SAMPLES, _MAX_SAMPLES, _SAMPLES_PER_FANOUT = 5, 60, 10
_CANDIDATE_EDGES_PER_SAMPLE = 10_000  # the mean budget; fewer samples are drawn where they exceed it


class TrainingStep(NamedTuple):
    """The mini-batch that a sample belongs to."""

    number: int  # from 1
    num_steps: int  # in the epoch
    batch_size: int
    num_sampled_nodes: int  # for the whole batch


class NeighborhoodSample(NamedTuple):
    hop_edges: list[np.ndarray]  # for each hop from the node outward: [2, num_edges] as (source, target)
    nodes: np.ndarray  # the sampled receptive field
    output: np.ndarray  # the prediction from this sample, without dropout
    step: TrainingStep | None  # None if training did not use the sample


def sample_neighborhood(context: ModelContext, node: int, epoch: int, draw: int = 0) -> NeighborhoodSample:
    """Replay the sample that training used for `node` in `epoch`.

    If no batch of `epoch` contained `node`, or `draw` > 0, return a new sample that is seeded by `draw`.
    """
    import torch

    model = cast("GraphSAGE", context.model)
    rng = context.create_epoch_rng(epoch)
    batches = [batch.rows for batch in context.task.generate_batches(rng)] if epoch and not draw else []
    for step_index, rows in enumerate(batches):
        if node in rows.numpy():
            rng.spawn(step_index)  # Skip the child generators of the earlier steps.
            blocks = model.sample_blocks(context.training_graph, rows, rng)
            step = TrainingStep(step_index + 1, len(batches), len(rows), len(blocks[-1].sources))
            return _extract_sample(context, blocks, rows.tolist().index(node), step)
    rng = np.random.default_rng([context.spec.seed, epoch, node, draw])
    return _extract_sample(context, model.sample_blocks(context.graph, torch.tensor([node]), rng), 0, None)


def predict_from_samples(context: ModelContext, node: int) -> np.ndarray:
    """Return [num_samples, out_channels]: the prediction for `node` from each of many samples."""
    samples = _draw_samples(context, node, None, _MAX_SAMPLES)
    outputs = [_predict_targets(context, blocks)[0] for blocks in samples]
    return np.array(outputs)


def compute_mean_sample_sizes(context: ModelContext, node: int) -> np.ndarray:
    """Return the mean number of nodes in a sample around `node`, with each of FANOUTS used at every hop."""
    mean_sizes = []
    for fanout in FANOUTS:
        samples = _draw_samples(context, node, fanout, _SAMPLES_PER_FANOUT)
        mean_sizes.append(sum(len(blocks[-1].sources) for blocks in samples) / len(samples))
    return np.array(mean_sizes)


def _draw_samples(context: ModelContext, node: int, fanout: int | None, max_count: int) -> list[list[Block]]:
    """Draw from _MIN_SAMPLES to `max_count` samples. If `fanout` is None, the model's fan-outs are used."""
    import torch

    from explorer.models.sampling import sample_blocks

    fanouts = [fanout or model_fanout for model_fanout in cast("GraphSAGE", context.model).fanouts]
    adj, rng = context.graph.adj, np.random.default_rng([context.spec.seed, node])
    samples: list[list[Block]] = []
    edge_budget = _CANDIDATE_EDGES_PER_SAMPLE * max_count
    while len(samples) < max_count and (edge_budget > 0 or len(samples) < _MIN_SAMPLES):
        samples.append(sample_blocks(adj, torch.tensor([node]), fanouts, rng))
        for block in samples[-1]:
            targets = block.sources[: block.adj.shape[0]]
            edge_budget -= int(adj.structure.row_counts[targets].sum())
    return samples


def _extract_sample(
    context: ModelContext, blocks: list[Block], target_index: int, step: TrainingStep | None
) -> NeighborhoodSample:
    """Return the part of a batch's `blocks` that the target at `target_index` depends on."""
    hop_edges, reached_indices = [], np.array([target_index])
    for block in blocks:
        entries, _ = block.adj.structure.get_row_entries(reached_indices)
        local_edge_index = to_edge_index(block.adj.structure)[:, entries]
        node_ids = block.sources.numpy()
        hop_edges.append(node_ids[local_edge_index[:, :_MAX_EDGES_PER_HOP]])
        reached_indices = np.union1d(reached_indices, local_edge_index[0])
    nodes = blocks[-1].sources.numpy()[reached_indices]
    return NeighborhoodSample(hop_edges, nodes, _predict_targets(context, blocks)[target_index], step)


def _predict_targets(context: ModelContext, blocks: list[Block]) -> np.ndarray:
    import torch

    from explorer.models.sampling import get_layer_inputs

    with torch.no_grad():
        outputs = context.basic_gnn.apply_layers(*get_layer_inputs(context.graph, blocks))
        return context.task.postprocess(outputs)
