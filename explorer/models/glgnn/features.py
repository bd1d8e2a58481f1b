"""Operations on feature matrices that may be dense or sparse, and on labels."""

from typing import Any

import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import one_hot

from explorer.models.graph import Features
from explorer.models.sparse import SparseMatrix

type FeatureMatrix = Any  # [num_rows, num_features]: a NumPy array, or a SciPy sparse array of word counts


def to_matrix(x: Features) -> FeatureMatrix:
    """Return `x` as a NumPy or SciPy array."""
    if isinstance(x, SparseMatrix):
        arrays = (x.values.numpy(), x.structure.indices.numpy(), x.structure.indptr.numpy())
        return sparse.csr_array(arrays, shape=x.shape)
    return x.numpy()


def concatenate_rows(upper: Features, lower: Features) -> Features:
    if isinstance(upper, Tensor) and isinstance(lower, Tensor):
        return torch.cat([upper, lower])
    return SparseMatrix.from_scipy(sparse.vstack([to_matrix(upper), to_matrix(lower)], format="csr"))


def compute_inverse_norms(x: SparseMatrix, selections: Tensor) -> Tensor:
    """Return 1 / ‖x ⊙ s‖ for each row and each s in `selections`: [num_rows, num_selections].

    The norm is taken after the selection, so that a dropped feature has no effect.
    """
    return (x.with_values(x.values**2) @ selections.T**2 + 1e-20).rsqrt()


def normalize_l2(x: SparseMatrix) -> SparseMatrix:
    """Scale each row to unit length."""
    scale = compute_inverse_norms(x, torch.ones(1, x.shape[1]))[:, 0]
    return x.with_values(x.values * scale.index_select(0, x.structure.row_indices))


def encode_labels(labels: Tensor | None, out_channels: int) -> Tensor:
    """Return [len(labels), out_channels]: one-hot classes, or a column of regression targets."""
    assert labels is not None
    return one_hot(labels.long(), out_channels).float() if out_channels > 1 else labels[:, None]
