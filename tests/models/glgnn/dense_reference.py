"""GL-GNN's equations written literally, with N × N matrices. The speed benchmark uses this too."""

import torch

from explorer.config.glgnn import PROPAGATIONS


def compute_scores(selected, labels, previous, hop_weights, k, use_distance):
    """R for one sub-module. Row i of `previous` marks the sources of row i's messages."""
    is_self = torch.eye(len(selected), dtype=torch.bool)
    if use_distance:
        distances = torch.cdist(selected, selected) ** 2 / 2
        sample = distances.detach()[:: len(selected) // 64 + 1]
        kth_distance = sample.kthvalue(k + 1).values.mean()
        temperature = min(kth_distance, 3 * (sample.mean() - kth_distance)) / 2
        features = (labels @ labels.T / 4 - distances / temperature).masked_fill(is_self, -torch.inf)
    else:
        appended = torch.cat([selected, labels], dim=1)
        features = (appended @ appended.T).softmax(1)
    one_hop = (previous > 0) & ~is_self
    two_hops = (previous @ previous > 0) & ~one_hop & ~is_self
    return (
        features
        + hop_weights[0] * one_hop
        + hop_weights[1] * two_hops
        + hop_weights[2] * ~(one_hop | two_hops)
    )


def mask_top_k(scores, k):
    return torch.zeros_like(scores).scatter(1, scores.topk(k).indices, 1)


def normalize_adjacency(scores, mask, use_distance):
    weights = 5 * scores.masked_fill(mask == 0, -torch.inf).softmax(1) if use_distance else scores * mask
    with_loops = weights.clamp(min=0) + torch.eye(len(scores))
    scale = with_loops.sum(1).rsqrt()
    return scale[:, None] * with_loops * scale


def apply_gcn(selected, matrix, w0, b0, w1, b1, depth=1, alpha=0):
    def propagate_features(initial, hops):
        state = initial
        for _ in range(hops):
            state = (1 - alpha) * (matrix @ state) + alpha * initial
        return state

    return propagate_features((propagate_features(selected @ w0, 1) + b0).relu() @ w1, depth) + b1


def fuse_outputs(outputs, a, b):
    centered = [(output - output.mean(0)).detach().flatten() for output in outputs]
    cosines = torch.tensor([[torch.cosine_similarity(m, n, dim=0) for n in centered] for m in centered])
    stds = torch.stack([output.square().mean().sqrt() for output in centered])
    attention = (a[0] * cosines + a[1] * stds.log() + b).softmax(1)
    return sum(weight * output for weight, output in zip(attention.mean(0), outputs, strict=True))


def compute_selection_loss(s, x, y, log_temperature, w0, b0, w1, b1, w_skip):
    """One sub-module's leave-one-out vote loss and MLP loss, for one-hot `y`."""
    selected = x * s
    distances = (selected[:, None] - selected[None]).square().sum(2)
    logits = -distances / 2 * log_temperature.exp() / s.detach().norm()
    vote = logits.masked_fill(torch.eye(len(x), dtype=torch.bool), -torch.inf).softmax(1) @ y
    mlp = ((selected @ w0 + b0).relu() @ w1 + selected @ w_skip + b1).softmax(1)
    vote_loss = ((vote - y).square().sum(1) + 1 - (vote * y).sum(1)) / 2
    return (vote_loss + (mlp - y).square().sum(1)).mean() / 2


class DenseGLGNN:
    """Takes its parameters from a `state_dict` of the real model."""

    def __init__(self, features, edges, weights, spec):
        self.features, self.spec = features, spec
        layers = [f"layers.{name}" for name in ("w0", "b0", "w1", "b1")]
        names = [*layers, "selection", "graphs.hop_weights", "attention.a", "attention.b"]
        parameters = [torch.tensor(weights[name], requires_grad=True) for name in names]
        *self.layers, self.selection, self.hop_weights, self.a, self.b = parameters
        groups = [{"params": self.layers, "weight_decay": spec.weight_decay}, {"params": parameters[4:]}]
        self.optimizer = torch.optim.Adam(groups, spec.lr)
        input_adj = torch.zeros(len(features), len(features)).index_put(
            (edges[1], edges[0]), torch.tensor(1.0)
        )
        self.previous = [input_adj] * spec.num_modules

    def build_graphs(self, labels=None):
        """Each sub-module's top k, and its Â."""
        k, use_distance = self.spec.k, self.spec.use_distance
        labels = torch.zeros(len(self.features), 1) if labels is None else labels
        masks, matrices = [], []
        for selection, previous, hops in zip(self.selection, self.previous, self.hop_weights, strict=True):
            pairs = compute_scores(self.features * selection, labels, previous, hops, k, use_distance)
            masks.append(mask_top_k(pairs.detach(), k))
            matrices.append(normalize_adjacency(pairs, masks[-1], use_distance))
        return masks, matrices

    def compute_outputs(self, matrices):
        propagation = PROPAGATIONS[self.spec.propagation]
        parts = zip(self.selection, matrices, *self.layers, strict=True)
        return fuse_outputs(
            [apply_gcn(self.features * s, *rest, *propagation) for s, *rest in parts], self.a, self.b
        )

    def train_step(self, matrices, rows, classes):
        self.optimizer.zero_grad()
        torch.nn.functional.cross_entropy(self.compute_outputs(matrices)[rows], classes).backward()
        self.optimizer.step()
