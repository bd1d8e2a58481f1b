"""A differentiable CSR matrix, used for sparse features, adjacency matrices and attention."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


class CacheMixin:
    """Memoises values that are derived from an immutable object, for the lifetime of that object."""

    def get_cached[T](self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """Return `compute(self, *arguments)`, evaluated at most once."""
        cache, key = vars(self).setdefault("_cache", {}), (compute, *arguments)
        if key not in cache:
            cache[key] = compute(self, *arguments)
        return cache[key]


@dataclass(frozen=True, eq=False)
class CSRStructure(CacheMixin):
    """The positions of a matrix's entries, in compressed sparse row format. Positions may repeat."""

    indptr: Tensor  # [num_rows + 1]
    indices: Tensor  # [num_entries]: the column of each entry
    num_columns: int

    @property
    def num_rows(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def row_counts(self) -> Tensor:
        """[num_rows]: the number of entries in each row."""
        return self.indptr.diff()

    @cached_property
    def row_indices(self) -> Tensor:
        """[num_entries]: the row of each entry."""
        return torch.from_numpy(np.repeat(np.arange(self.num_rows), self.row_counts.numpy()))

    @cached_property
    def transposed(self) -> tuple[CSRStructure, Tensor]:
        """The structure of the transpose, and the index in this structure of each of its entries."""
        entries = np.arange(len(self.indices))
        arrays = (entries, self.indices.numpy(), self.indptr.numpy())
        csc = sparse.csr_array(arrays, shape=(self.num_rows, self.num_columns)).tocsc()
        structure = CSRStructure(_to_index(csc.indptr), _to_index(csc.indices), self.num_rows)
        return structure, _to_index(csc.data)

    def spmm(self, values: Tensor | None, dense: Tensor, reduce: str = "sum") -> Tensor:
        """Return the sparse-dense product. `values=None` means ones; `reduce` is sum, mean or max."""
        # A weighted embedding bag is a sparse-dense product, and torch's fastest one on a CPU.
        return embedding_bag(
            self.indices, dense, self.indptr, mode=reduce, per_sample_weights=values, include_last_offset=True
        )

    def sddmm(self, left: Tensor, right: Tensor) -> Tensor:
        """Return left[i] · right[j] for each entry (i, j), without gradients."""
        if len(self.indices) > self.num_rows * self.num_columns:  # sampled_addmm rejects this many entries
            return (left @ right.T)[self.row_indices, self.indices]
        zeros, shape = left.new_zeros(len(self.indices)), (self.num_rows, self.num_columns)
        mask = torch.sparse_csr_tensor(self.indptr, self.indices, zeros, shape, check_invariants=False)
        return torch.sparse.sampled_addmm(mask, left, right.T, beta=0).values()

    def get_row_entries(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the entries in `rows`, and the `indptr` of that submatrix."""
        counts = self.row_counts.numpy()[rows]
        ends = np.cumsum(counts)
        indptr = np.append(0, ends)
        offsets = self.indptr.numpy()[rows] - indptr[:-1]
        return np.repeat(offsets, counts) + np.arange(indptr[-1]), indptr

    def interleave_copies(self, count: int) -> tuple[CSRStructure, Tensor]:
        """Return `count` disjoint copies, with row and column i of copy c at i × `count` + c.

        Also return each entry's index in a flattened [num_entries, count] array of values. One sparse product
        then serves all attention heads, or a batch of masks.
        """
        entries, indptr = self.get_row_entries(np.arange(self.num_rows).repeat(count))
        row_copies = np.arange(self.num_rows * count) % count
        entry_copies = row_copies.repeat(np.diff(indptr))
        indices = torch.from_numpy(self.indices.numpy()[entries] * count + entry_copies)
        structure = CSRStructure(torch.from_numpy(indptr), indices, self.num_columns * count)
        return structure, torch.from_numpy(entries * count + entry_copies)


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    structure: CSRStructure
    values: Tensor  # [num_entries]
    mask: Tensor | None = None  # [num_entries]: an explanation's edge mask, already multiplied into `values`

    @classmethod
    def from_scipy(cls, matrix: sparse.csr_array) -> SparseMatrix:
        structure = CSRStructure(_to_index(matrix.indptr), _to_index(matrix.indices), matrix.shape[1])
        return cls(structure, torch.tensor(matrix.data, dtype=torch.float32))

    @classmethod
    def from_edges(cls, edge_index: Tensor, values: Tensor | None, num_nodes: int) -> SparseMatrix:
        """Return the matrix whose row i holds node i's incoming edges. Parallel edges stay separate."""
        source, target = edge_index
        order = torch.argsort(target * num_nodes + source, stable=True)
        indptr = torch.searchsorted(target[order], torch.arange(num_nodes + 1))
        values = torch.ones(len(order)) if values is None else values[order]
        return cls(CSRStructure(indptr, source[order], num_nodes), values)

    @property
    def shape(self) -> tuple[int, int]:
        return self.structure.num_rows, self.structure.num_columns

    @cached_property
    def transposed(self) -> SparseMatrix:
        """The transpose, without gradients."""
        structure, entries = self.structure.transposed
        return SparseMatrix(structure, self.values.detach().index_select(0, entries))

    def with_values(self, values: Tensor) -> SparseMatrix:
        return SparseMatrix(self.structure, values)

    def with_masks(self, masks: Tensor) -> SparseMatrix:
        """Return one copy per column of `masks`, [num_entries, count], as in `interleave_copies`."""
        if (count := masks.shape[1]) == 1:
            return SparseMatrix(self.structure, self.values * masks[:, 0], masks[:, 0])
        structure, entries = self.structure.get_cached(CSRStructure.interleave_copies, count)
        mask = masks.flatten().index_select(0, entries)
        return SparseMatrix(structure, self.values.index_select(0, entries // count) * mask, mask)

    def mask_messages(self, messages: Tensor) -> tuple[CSRStructure, Tensor]:
        """Return the structure and the messages for an aggregation that ignores `values`.

        With a `mask`, each entry gets its own row of `messages`, multiplied by the entry's mask.
        """
        if self.mask is None:
            return self.structure, messages
        entry_messages = messages.index_select(0, self.structure.indices) * self.mask[:, None]
        return self.structure.get_cached(_build_entry_structure), entry_messages

    def __matmul__(self, dense: Tensor) -> Tensor:
        if torch.is_grad_enabled() and (dense.requires_grad or self.values.requires_grad):
            return _SpMM.apply(self, self.values, dense.contiguous())
        return self.structure.spmm(self.values.detach(), dense.detach().contiguous())

    def __getitem__(self, rows: Tensor) -> SparseMatrix:
        entries, indptr = map(torch.from_numpy, self.structure.get_row_entries(rows.numpy()))
        structure = CSRStructure(indptr, self.structure.indices.index_select(0, entries), self.shape[1])
        return SparseMatrix(structure, self.values.index_select(0, entries))

    def take_first_rows(self, count: int) -> SparseMatrix:
        structure = self.structure.get_cached(_build_prefix_structure, count)
        return SparseMatrix(structure, self.values[: len(structure.indices)])

    def sum_rows(self) -> Tensor:
        return (self @ self.values.new_ones(self.shape[1], 1)).squeeze(1)

    def normalize_rows(self) -> SparseMatrix:
        """Return D⁻¹ A, whose rows sum to 1."""
        return self.with_values(self.values / self.sum_rows().clamp(min=1e-30)[self.structure.row_indices])

    def to_dense(self) -> Tensor:
        positions = (self.structure.row_indices, self.structure.indices)
        return self.values.new_zeros(self.shape).index_put(positions, self.values, accumulate=True)


def compute_symmetric_scales(
    source: Tensor, target: Tensor, edge_weight: Tensor, num_nodes: int
) -> tuple[Tensor, Tensor]:
    """Return each edge's two factors in D^-½ A D^-½: d_source^-½ and d_target^-½, [num_edges] each.

    d is the weighted in-degree. It must be positive, so add self-loops first.
    """
    scale = edge_weight.new_zeros(num_nodes).index_add(0, target, edge_weight).rsqrt()
    return scale.index_select(0, source), scale.index_select(0, target)


class _SpMM(torch.autograd.Function):
    """A sparse-dense product whose backward pass reuses the cached transpose. Torch's sorts at each step."""

    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, values: Tensor, dense: Tensor) -> Tensor:
        """`values` is `matrix.values`, which gets a gradient only as an argument."""
        ctx.matrix = matrix
        if ctx.needs_input_grad[1]:
            ctx.save_for_backward(dense)
        return matrix.structure.spmm(values.detach(), dense.detach())

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        grad_output, grad_values, grad_dense = grad_output.contiguous(), None, None
        if ctx.needs_input_grad[1]:
            grad_values = ctx.matrix.structure.sddmm(grad_output, ctx.saved_tensors[0].detach())
        if ctx.needs_input_grad[2]:
            grad_dense = ctx.matrix.transposed @ grad_output
        return None, grad_values, grad_dense


def _build_entry_structure(structure: CSRStructure) -> CSRStructure:
    """Return the structure with the same rows in which entry e is in column e."""
    num_entries = len(structure.indices)
    return CSRStructure(structure.indptr, torch.arange(num_entries), num_entries)


def _build_prefix_structure(structure: CSRStructure, num_rows: int) -> CSRStructure:
    indptr = structure.indptr[: num_rows + 1]
    return CSRStructure(indptr, structure.indices[: int(indptr[-1])], structure.num_columns)


def _to_index(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array.astype(np.int64))
