"""GCN, GAT and GraphSAGE on PyG's layers: as in its examples, and in variants tuned for speed."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout, elu, normalize
from torch_geometric.nn import GATConv, GCNConv, SAGEConv, SimpleConv
from torch_geometric.utils import add_self_loops, to_torch_csr_tensor

from explorer.config import RunSpec
from explorer.data.dataset import TEST, TRAIN, VALIDATION
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.context import build_graph

# Each is (feature layout, whether the adjacency is a CSR matrix). The fastest variant is reported.
EXAMPLE_VARIANT = (torch.strided, False)
TUNED_VARIANTS = [
    (layout, csr_adj) for layout in (torch.sparse_csr, torch.sparse_coo) for csr_adj in (True, False)
]


class ProjectedSAGEConv(nn.Module):
    """SAGEConv with the projection before the mean, which is cheaper and accepts sparse features."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lin, self.mean = nn.Linear(in_channels, 2 * out_channels), SimpleConv("mean")

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        root, messages = self.lin(x).chunk(2, dim=1)
        return root + self.mean(messages, edges)


class Network(nn.Module):
    def __init__(self, spec: RunSpec, in_channels: int, num_classes: int, tuned: bool) -> None:
        super().__init__()
        hidden, self.rate, self.head = spec.hidden, spec.dropout, None
        self.activate = elu if spec.model == "gat" else torch.relu
        if spec.model == "gcn":
            layers = [GCNConv(*size, cached=tuned) for size in pairwise([in_channels, hidden, num_classes])]
        elif spec.model == "gat":
            heads, options = spec.heads, {"dropout": self.rate, "add_self_loops": not tuned}
            layers = [
                GATConv(in_channels, hidden, heads, **options),
                GATConv(heads * hidden, num_classes, **options),
            ]
        else:
            layers = [
                (ProjectedSAGEConv if tuned else SAGEConv)(width, hidden) for width in (in_channels, hidden)
            ]
            self.head = nn.Linear(hidden, num_classes)
        self.first, self.second = layers

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        x = self.activate(self.first(self.apply_dropout(features), edges))
        if self.head is None:
            return self.second(self.apply_dropout(x), edges)
        return self.head(normalize(self.second(self.apply_dropout(normalize(x)), edges)))

    def apply_dropout(self, x: Tensor) -> Tensor:
        if x.layout == torch.strided or not self.training:
            return dropout(x, self.rate, self.training)
        result = x.clone()
        dropout(result.values(), self.rate, inplace=True)
        return result


def build_epoch_function(
    data: PreprocessedDataset, spec: RunSpec, layout: torch.layout, csr_adj: bool
) -> Callable[[], None]:
    """Return a function that runs one training step and one evaluation."""
    tuned = (layout, csr_adj) != EXAMPLE_VARIANT
    features, edges = torch.tensor(data.features.toarray()), build_graph(data).edge_index
    if tuned:
        features = features.to_sparse(layout=layout)
    if tuned and spec.model == "gat":
        edges = add_self_loops(edges, num_nodes=len(features))[0]
    if csr_adj:
        edges = to_torch_csr_tensor(edges, size=len(features))
    network = Network(spec, features.shape[1], len(data.classes), tuned)
    optimizer = torch.optim.Adam(network.parameters(), spec.lr, weight_decay=spec.weight_decay, fused=tuned)
    labels, splits = (
        torch.tensor(data.labels),
        [data.get_split_indices(split) for split in (TRAIN, VALIDATION, TEST)],
    )

    def run_epoch() -> None:
        optimizer.zero_grad()
        cross_entropy(network.train()(features, edges)[splits[TRAIN]], labels[splits[TRAIN]]).backward()
        optimizer.step()
        with torch.no_grad():
            is_correct = network.eval()(features, edges).argmax(1) == labels
        for rows in splits:
            is_correct[rows].sum().item()

    return run_epoch
