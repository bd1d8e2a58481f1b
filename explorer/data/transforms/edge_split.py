"""The training, validation and test split of the edges, for link scoring."""

from dataclasses import replace

import numpy as np

from explorer.config import InputError
from explorer.config.tasks import MIN_EDGES
from explorer.data.edges import sample_non_edges
from explorer.data.messages import Message
from explorer.data.preprocessed import LabeledPairs, PreprocessedDataset

VALIDATION_FRACTION, TEST_FRACTION = 0.05, 0.10
_MAX_TRAINING_PAIRS = 2000  # used only for the training curve, not for the loss


def hold_out_edges(data: PreprocessedDataset, rng: np.random.Generator) -> PreprocessedDataset:
    """Remove the validation and test edges from the graph, and sample one negative pair per positive."""
    real_edges = rng.permutation(np.flatnonzero(~data.noise_edge_mask))
    if len(real_edges) < MIN_EDGES:
        raise InputError(
            f"The edge split needs {MIN_EDGES} edges that are not noise; "
            f"these settings leave {len(real_edges)}."
        )
    validation_count = max(1, round(VALIDATION_FRACTION * len(real_edges)))
    held_out_count = validation_count + max(1, round(TEST_FRACTION * len(real_edges)))
    validation, test, train = np.split(real_edges, [validation_count, held_out_count])
    positives = train[:_MAX_TRAINING_PAIRS], validation, test
    positive_count = sum(map(len, positives))

    excluded_edges = np.hstack([data.edge_index, data.removed_edge_index])
    non_edges = sample_non_edges(
        excluded_edges, data.num_nodes, positive_count, rng, node_sides=data.node_sides
    )
    if non_edges.shape[1] < len(positives):
        raise InputError(
            f"Nearly every pair of nodes is connected: the edge split needs {len(positives)} non-edges, "
            f"and the graph has {non_edges.shape[1]}."
        )
    # A dense graph may have fewer non-edges than positives. Each split gets its proportion, and at least one.
    counts = [max(1, len(split) * non_edges.shape[1] // positive_count) for split in (test, validation)]
    negatives = np.split(non_edges, [counts[0], sum(counts)], axis=1)[::-1]
    pairs = []
    for positive_indices, negative_pairs in zip(positives, negatives, strict=True):
        edge_index = np.hstack([data.edge_index[:, positive_indices], negative_pairs])
        pairs.append(LabeledPairs(edge_index, np.arange(edge_index.shape[1]) < len(positive_indices)))

    training_mask = np.ones(data.num_edges, dtype=bool)
    training_mask[real_edges[:held_out_count]] = False
    message = Message(
        f"{len(validation):,} edges were held out to choose the epoch and {len(test):,} to test; "
        "they carry no messages."
    )
    return replace(
        data.select_edges(training_mask), held_out_pairs=tuple(pairs), messages=[*data.messages, message]
    )
