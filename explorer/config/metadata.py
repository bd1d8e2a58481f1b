"""The properties of a data set that determine its applicable tasks, settings and defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class DatasetMetadata:
    num_nodes: int
    num_edges: int
    columns: tuple[str, ...]
    num_features: int  # after encoding; 0 for a graph without node features
    num_classes: int  # 0 for a numeric label or no label
    num_labeled: int
    num_train_labels: int
    has_graph: bool
    class_counts: tuple[int, ...] = ()  # rows per class; of a fixed split, only the training rows
    is_sparse: bool = False  # sparse features, such as word counts
    is_weighted: bool = False
    num_graphs: int = 0  # positive only if the labels belong to whole graphs
    has_fractional_split: bool = False  # neither a fixed split nor fixed split sizes
    has_fixed_split: bool = False
    generator_parameters: Mapping[str, float] = field(default_factory=dict)  # setting key → default
