"""The labelled rows on which the selection vector is trained and validated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from explorer.models.glgnn.extensions.selection_loss import compute_squared_errors
from explorer.models.glgnn.features import FeatureMatrix, normalize_l2, to_matrix
from explorer.models.graph import Features, Graph
from explorer.models.sparse import SparseMatrix

SPARSE_ROW_NORM = 4.0  # gives word counts distances like those between rows of 16 standardised columns


@dataclass(frozen=True)
class LabeledRows:
    x: FeatureMatrix
    targets: Tensor  # [num_rows, out_channels]: one-hot classes, or a column of standardised numbers
    weights: Tensor  # [num_rows]: each row's weight in a loss, with mean 1

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def mean_target(self) -> Tensor:
        """The best constant prediction."""
        return self.weights @ self.targets / self.weights.sum()

    @cached_property
    def target_variance(self) -> float:
        return float(self.compute_row_losses(self.mean_target).mean())

    def compute_row_losses(self, predictions: Tensor) -> Tensor:
        return compute_squared_errors(predictions, self.targets) * self.weights

    def take_rows(self, indices: np.ndarray) -> LabeledRows:
        """Return the rows at `indices`, with dense features."""
        x = self.x[indices]
        return LabeledRows(
            x.toarray() if sparse.issparse(x) else x, self.targets[indices], self.weights[indices]
        )

    def take_evenly(self, max_rows: int) -> LabeledRows:
        return self.take_rows(get_even_indices(len(self), max_rows))


def get_even_indices(count: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced indices, which also represent a table sorted by class."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(np.int64)


def gather_rows(
    graph: Graph, x: Features, rows: Tensor, targets: Tensor, weights: Tensor | None
) -> LabeledRows:
    """Return `rows` of `x`. On a graph, each row's neighbour mean is appended to its features.

    A column that matters only through a node's neighbours would otherwise look irrelevant.
    """
    matrix = (
        to_matrix(normalize_l2(x)) * np.float32(SPARSE_ROW_NORM) if isinstance(x, SparseMatrix) else x.numpy()
    )
    features = matrix[rows.numpy()]
    if graph.edge_index.numel():
        neighbor_means = to_matrix(graph.adj.normalize_rows()[rows]) @ matrix
        blocks = [features, neighbor_means]
        features = sparse.hstack(blocks, format="csr") if sparse.issparse(matrix) else np.hstack(blocks)
    return LabeledRows(features, targets, torch.ones(len(rows)) if weights is None else weights)


def get_gathered_column_index(graph: Graph) -> Tensor:
    """Return the column of each feature that `gather_rows` produces."""
    return graph.feature_column_index.repeat(2 if graph.edge_index.numel() else 1)
