"""The `PreprocessedDataset` record: the input of one run."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from explorer.data.dataset import Dataset, Features, create_empty_edge_index
from explorer.data.transforms.scaling import FeatureScaler


class LabeledPairs(NamedTuple):
    """The positive and negative node pairs of one link-prediction split."""

    edge_index: np.ndarray  # [2, num_pairs]
    is_edge: np.ndarray  # bool [num_pairs]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PreprocessedDataset(Dataset):
    """A data set after splitting, noise injection and scaling. `edge_index` is the message-passing graph."""

    split: np.ndarray
    inductive_mask: np.ndarray  # bool [num_nodes]: test nodes that are hidden during training
    noise_column_mask: np.ndarray  # bool [len(columns)]
    noise_edge_mask: np.ndarray  # bool [num_edges]
    # The input edges that the `missing_edges` setting removed.
    removed_edge_index: np.ndarray = field(default_factory=create_empty_edge_index)
    held_out_pairs: tuple[LabeledPairs, ...] = ()  # indexed by TRAIN, VALIDATION and TEST; for link scoring
    unscaled_features: Features = None
    scaler: FeatureScaler | None = None  # None if the features were computed from the graph

    def get_split_indices(self, split: int) -> np.ndarray:
        return np.flatnonzero(self.split == split)

    @cached_property
    def index_by_id(self) -> dict[str, int]:
        return {node_id: index for index, node_id in enumerate(self.ids)}

    def select_edges(self, selection: np.ndarray) -> PreprocessedDataset:
        """Return a copy with only the edges in `selection`, a boolean mask or an array of indices."""
        return replace(
            self,
            edge_index=self.edge_index[:, selection],
            noise_edge_mask=self.noise_edge_mask[selection],
            edge_weights=None if self.edge_weights is None else self.edge_weights[selection],
            edge_features=None if self.edge_features is None else self.edge_features[selection],
        )

    def mask_inductive_nodes(self) -> PreprocessedDataset:
        """Return the training view: inductive nodes keep their indices, with zero features and no edges."""
        features = sparse.diags_array(~self.inductive_mask, dtype=np.float32) @ self.features
        if self.is_sparse:
            features = features.tocsr().sorted_indices()
        is_inductive_edge = self.inductive_mask[self.edge_index].any(axis=0)
        return replace(self.select_edges(~is_inductive_edge), features=features)
