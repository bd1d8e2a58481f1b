"""A model's input: features and edges. It never contains labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from explorer.models.sparse import CacheMixin, SparseMatrix

type Features = Tensor | SparseMatrix


@dataclass(frozen=True, eq=False)
class Graph(CacheMixin):
    features: Features  # [num_nodes, num_features]
    edge_index: Tensor  # (source, target) columns: every edge, then, unless `directed`, every edge reversed
    edge_weight: Tensor | None = None
    edge_features: Tensor | None = None
    node_graph_index: Tensor | None = None  # [num_nodes] in a collection of graphs; PyG's `batch`
    columns: Sequence[str] = ()
    # [num_features]: an index into `columns`. The one-hot features of a categorical column have the same one.
    feature_column_index: Tensor = field(default_factory=lambda: torch.zeros(0, dtype=torch.long))
    directed: bool = False

    @property
    def num_nodes(self) -> int:
        return self.features.shape[0]

    @property
    def num_edges(self) -> int:
        """The edge count, in which both directions of an undirected edge are one edge."""
        return self.edge_index.shape[1] // (1 if self.directed else 2)

    @cached_property
    def num_graphs(self) -> int:
        return 1 if self.node_graph_index is None else int(self.node_graph_index.max()) + 1

    def repeat_edge_values(self, values: Tensor) -> Tensor:
        """Expand `values` [num_edges, ...] to one row per column of `edge_index`."""
        return values if self.directed else torch.cat([values, values])

    @cached_property
    def adj(self) -> SparseMatrix:
        """The unweighted adjacency matrix: row i lists the neighbours of node i."""
        return SparseMatrix.from_edges(self.edge_index, None, self.num_nodes)

    @cached_property
    def adj_with_self_loops(self) -> SparseMatrix:
        """The weighted A + I. An existing self-loop keeps its weight and is not duplicated."""
        weights = torch.ones(self.edge_index.shape[1]) if self.edge_weight is None else self.edge_weight
        is_loop = self.edge_index[0] == self.edge_index[1]
        loop_weights = torch.ones(self.num_nodes).index_put((self.edge_index[0, is_loop],), weights[is_loop])
        loops = torch.arange(self.num_nodes).expand(2, -1)
        edge_index = torch.cat([self.edge_index[:, ~is_loop], loops], dim=1)
        edge_weight = torch.cat([weights[~is_loop], loop_weights])
        return SparseMatrix.from_edges(edge_index, edge_weight, self.num_nodes)

    def with_features(self, features: Features) -> Graph:
        return replace(self, features=features)

    def select_edges(self, is_kept: Tensor) -> Graph:
        """Return a copy with only the columns of `edge_index` where `is_kept` is true."""
        return replace(
            self,
            edge_index=self.edge_index[:, is_kept],
            edge_weight=None if self.edge_weight is None else self.edge_weight[is_kept],
            edge_features=None if self.edge_features is None else self.edge_features[is_kept],
        )


def scale_columns(x: Features, factors: Tensor) -> Features:
    """Multiply each column of `x` by its entry in `factors`, which is [num_features]."""
    if isinstance(x, SparseMatrix):
        return x.with_values(x.values * factors.index_select(0, x.structure.indices))
    return x * factors


def take_target_rows(x: Features, adj: SparseMatrix) -> Features:
    """Return the rows of `x` that belong to the targets of `adj`, which are a prefix of its sources."""
    if (num_targets := adj.shape[0]) == x.shape[0]:
        return x
    return x.take_first_rows(num_targets) if isinstance(x, SparseMatrix) else x[:num_targets]


def to_features(matrix: np.ndarray | sparse.csr_array) -> Features:
    """Convert a NumPy or SciPy feature matrix to its torch counterpart."""
    return SparseMatrix.from_scipy(matrix) if sparse.issparse(matrix) else torch.tensor(matrix)
