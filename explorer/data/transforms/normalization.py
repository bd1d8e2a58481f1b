"""Symmetric normalisation of a SciPy adjacency matrix. `models.sparse` has the differentiable counterpart."""

import numpy as np
from scipy import sparse


def normalize_symmetric(matrix: sparse.csr_array, factor: float = 1.0) -> sparse.csr_array:
    """Return `factor` × D^-½ A D^-½, where A is `matrix` and D its row sums. Zero rows stay zero."""
    sqrt_degree = np.sqrt(matrix.sum(axis=1))
    sqrt_degree[sqrt_degree == 0] = 1
    scale = sparse.diags_array(1 / sqrt_degree)
    return factor * scale @ matrix @ scale
