"""Approximate nearest-neighbour search, for every kNN graph that is too large for scoring all pairs.

The search only proposes candidates. Callers score them exactly, with `compute_candidate_products`.
"""

from functools import cache

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

type Matrix = np.ndarray | sparse.csr_array

MAX_EXACT_ROWS = 4000  # up to here, scoring all pairs is about as fast
_ROWS_PER_LIST = 64  # constant, so that the cost of a query does not grow with the number of rows
_MAX_DIMENSIONS = 64
_MAX_PROJECTION_ROWS = 3000
_CHUNK_SIZE = 500_000  # in matrix entries


def find_candidates(x: Matrix, count: int, num_probes: int, seed: int = 0) -> np.ndarray:
    """Return [num_rows, count]: for each row, distinct rows that are probably nearest in Euclidean distance.

    A row is usually among its own candidates. The index is an inverted file (IVF), of which a query scans at
    least `num_probes` lists. The result depends on nothing but the arguments.
    """
    import faiss

    rng, num_rows = np.random.default_rng(seed), x.shape[0]
    # Ties go to the row that was added first, which must not depend on how a file is sorted.
    order = rng.permutation(num_rows)
    with _get_thread_pools().limit(limits=1):
        points = _reduce_dimensions(x, order[:_MAX_PROJECTION_ROWS], seed)
        num_dimensions, num_lists = points.shape[1], max(1, num_rows // _ROWS_PER_LIST)
        index = faiss.IndexIVFFlat(faiss.IndexFlatL2(num_dimensions), num_dimensions, num_lists)
        index.cp.niter, index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 3, 24, 1
        index.train(points[order])
        index.add_with_ids(points[order], order)
        index.nprobe = max(num_probes, 4 * count // _ROWS_PER_LIST)
        index.max_codes = 3 * index.nprobe * _ROWS_PER_LIST  # many equal rows form one long list
        candidates = index.search(points, count)[1]
        if len(incomplete_rows := np.flatnonzero(candidates[:, -1] < 0)):  # their nearest lists are short
            index.nprobe = index.nlist
            candidates[incomplete_rows] = index.search(points[incomplete_rows], count)[1]
    return candidates


def compute_candidate_products(queries: Matrix, reference: Matrix, candidates: np.ndarray) -> np.ndarray:
    """Return queries[i] · reference[candidates[i, j]], shaped like `candidates`."""
    (num_queries, count), (num_rows, num_features) = candidates.shape, reference.shape
    is_sparse = sparse.issparse(reference)
    row_size = max(num_features, count * reference.size // num_rows, 1)
    products, chunk_rows = np.empty(candidates.shape, np.float32), max(1, _CHUNK_SIZE // row_size)
    for start in range(0, num_queries, chunk_rows):
        chunk = slice(start, start + chunk_rows)
        multiply = _multiply_sparse if is_sparse else _multiply_dense
        products[chunk] = multiply(queries[chunk], reference, candidates[chunk])
    return products


def _multiply_dense(queries: np.ndarray, reference: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    return np.matvec(reference.take(candidates, axis=0), queries)


def _multiply_sparse(
    queries: sparse.csr_array, reference: sparse.csr_array, candidates: np.ndarray
) -> np.ndarray:
    """Shift each query's candidates into a block of columns of its own, so that one product serves all."""
    gathered, dense_queries = reference[candidates.ravel()], queries.toarray()
    entry_counts = np.diff(gathered.indptr[:: candidates.shape[1]])
    offsets = np.arange(len(candidates)) * reference.shape[1]
    arrays = gathered.data, gathered.indices + offsets.repeat(entry_counts), gathered.indptr
    blocks = sparse.csr_array(arrays, shape=(candidates.size, dense_queries.size))
    return (blocks @ dense_queries.ravel()).reshape(candidates.shape)


def _reduce_dimensions(x: Matrix, sample_rows: np.ndarray, seed: int) -> np.ndarray:
    """Return dense float32 points. A wide `x` is projected on the top singular vectors of `sample_rows`."""
    from sklearn.utils.extmath import randomized_svd

    if not x.shape[1]:
        return np.zeros((x.shape[0], 1), np.float32)
    if x.shape[1] <= _MAX_DIMENSIONS:
        return (x.toarray() if isinstance(x, sparse.csr_array) else x).astype(np.float32)
    components = randomized_svd(x[sample_rows], _MAX_DIMENSIONS, n_iter=2, random_state=seed)[2]
    points = x @ components.T
    if sparse.issparse(x):  # its rows have unit length, which the projection shrinks unevenly
        points /= np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)
    return points.astype(np.float32)


@cache
def _get_thread_pools() -> ThreadpoolController:
    """Call this after importing faiss, which loads thread pools of its own."""
    return ThreadpoolController()
