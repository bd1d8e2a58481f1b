"""The NumPy arrays that a model reports about itself. This module imports no torch.

Generic code tests for a capability, as in `isinstance(record, LearnedGraphRecord)`.
Shapes use M sub-modules, N nodes and k neighbours per node.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelRecord:
    """Model-specific values that are stored with a snapshot."""

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))


@dataclass(frozen=True, kw_only=True, eq=False)
class ModuleRecord(ModelRecord):
    """The architecture of a PyG module, as observed in a forward pass."""

    num_hops: int  # the number of `propagate` calls, which bounds the receptive field
    attention_heads: tuple[int, ...]  # one entry per attention layer


@dataclass(frozen=True, kw_only=True, eq=False)
class PathRecord:
    """The regularisation path so far: one point for each number of kept columns, from dense to sparse."""

    num_kept: np.ndarray
    sparsity: np.ndarray  # the weight λ of the L1 penalty
    validation_scores: np.ndarray  # the run's metric, for the predictors that train the selection
    allows_redundancy: bool  # false if there are too few labels for `sparsity=auto` to drop redundant columns


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureSelectionRecord(ModelRecord):
    """The record of a model that selects features."""

    selection: np.ndarray  # [M, num_columns]; a weight of zero drops the column
    drop_reasons: (
        np.ndarray
    )  # [num_columns]: "irrelevant", "redundant", "constant", "excluded", or "" if kept
    ranks: np.ndarray  # [num_columns], from 1; kept columns come first
    path: PathRecord | None = None  # None without a sparsity penalty
    log_p_values: np.ndarray | None = None  # [num_columns], as −log₁₀ p; None without association tests
    fdr_threshold: float = 0.0  # on `log_p_values`; zero if no column is significant


@dataclass(frozen=True, kw_only=True, eq=False)
class LearnedGraphRecord(ModelRecord):
    """The record of a model that learns its graphs."""

    neighbors: np.ndarray  # [M, N, k]: the sources of each node's messages
    neighbor_weights: np.ndarray  # [M, N, k], before normalisation
    fusion_weights: np.ndarray  # [M]; they sum to 1
    directed: bool = False  # whether the input graph is directed
    input_edge_weights: np.ndarray | None = None  # [M, num_edges]; None without input edges


@dataclass(frozen=True, kw_only=True, eq=False)
class GLGNNRecord(FeatureSelectionRecord, LearnedGraphRecord):
    hop_weights: np.ndarray  # [M, 3]: V₁, V₂ and V_o
    attention: np.ndarray  # [M, M]: α between the sub-modules
    module_predictions: np.ndarray  # [M, N]: class indices, or standardised regression outputs
    iteration: int


@dataclass(frozen=True, kw_only=True, eq=False)
class ScoreTerms:
    """GL-GNN's scores between one row and its candidate neighbours. Each array has one entry per candidate.

    score = feature_term + label_term + hop_term
    """

    rows: np.ndarray  # the selected neighbours, then the highest-scoring rejected candidates
    selected_mask: np.ndarray
    feature_term: np.ndarray
    label_term: np.ndarray  # zero, because evaluation uses no labels
    training_label_term: np.ndarray  # what the labels add to the score in training
    hop_term: np.ndarray
    hops: np.ndarray  # the distance in the previous graph: 1, 2, or 3 for anything farther
    score: np.ndarray


def require_record[T: ModelRecord](record: ModelRecord | None, record_class: type[T]) -> T:
    """Return `record` as an instance of `record_class`, or raise TypeError."""
    if not isinstance(record, record_class):
        raise TypeError(f"record must be a {record_class.__name__}, not {type(record).__name__}.")
    return record
