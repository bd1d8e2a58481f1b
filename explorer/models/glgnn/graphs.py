"""The sub-modules' learned graphs: their state between iterations, their reselection and their matrices."""

from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from explorer.config import RunSpec
from explorer.models.glgnn.extensions import graph_reweighting
from explorer.models.glgnn.extensions.candidates import is_too_large_for_all_pairs, score_candidates
from explorer.models.glgnn.extensions.distance import DistanceSimilarity
from explorer.models.glgnn.scoring import Similarity, TopK, compute_hop_distances, select_top_k
from explorer.models.glgnn.steps import FAR_HOPS, append_labels, build_normalized_adj, score_pairs
from explorer.models.graph import Features, Graph
from explorer.models.masking import EdgeFilter
from explorer.models.records import ScoreTerms
from explorer.models.sparse import SparseMatrix


class TopKNeighbors(nn.Module):
    """The `TopK` of every row in every sub-module, as buffers of shape [M, N, k]."""

    neighbors: Tensor
    scores: Tensor  # without the hop term
    hops: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("neighbors", torch.zeros(shape, dtype=torch.int32))
        self.register_buffer("scores", torch.zeros(shape))
        self.register_buffer("hops", torch.full(shape, FAR_HOPS, dtype=torch.uint8))

    def get_module(self, module: int) -> TopK:
        return TopK(self.neighbors[module], self.scores[module], self.hops[module])

    def set_rows(self, module: int, rows: Tensor, top_k: TopK) -> None:
        for buffer, values in zip(self.get_module(module), top_k, strict=True):
            buffer[rows] = values.to(buffer.dtype)


class LearnedGraphs(nn.Module):
    """Two graphs per sub-module: `training_top_k` is selected with labels, `evaluation_top_k` without."""

    previous_neighbors: Tensor  # [M, N, k]: the label-free neighbours of the previous iteration
    train_labels: Tensor  # [N]: the class of each training row, and −1 for every other row
    edge_confidence: Tensor  # [num_edges]: a weight for each input edge; see `extensions.edge_confidence`
    graph_weight_ratio: Tensor  # learned graph to input graph; see `extensions.graph_reweighting`
    iteration: Tensor

    def __init__(self, graph: Graph, spec: RunSpec) -> None:
        super().__init__()
        self.num_modules, self.num_nodes = spec.num_modules, graph.num_nodes
        self.input_edge_index, self.use_distance = graph.edge_index, spec.use_distance
        self.num_input_edges, self.directed = graph.num_edges, graph.directed
        self.keep_input_edges = spec.get(RunSpec.keep_input_edges, False) and self.num_input_edges > 0
        self.k = min(spec.k, self.num_nodes - 1 if self.use_distance else self.num_nodes)
        self.shape = self.num_modules, self.num_nodes, self.k
        self.hop_weights = nn.Parameter(torch.zeros(self.num_modules, FAR_HOPS), requires_grad=spec.hop_prior)
        self.evaluation_top_k = TopKNeighbors(*self.shape)
        self.training_top_k = TopKNeighbors(*self.shape)
        self.register_buffer("previous_neighbors", torch.zeros(self.shape, dtype=torch.int32))
        self.register_buffer("train_labels", torch.full((self.num_nodes,), -1))
        self.register_buffer("edge_confidence", torch.ones(self.num_input_edges))
        self.register_buffer("graph_weight_ratio", torch.tensor(1.0))
        self.register_buffer("iteration", torch.tensor(0))

    def build_similarities(self, x: Features, selections: Tensor) -> list[Similarity]:
        """Return one similarity per row of `selections`, which is [M, num_features]."""
        if self.use_distance:
            return [DistanceSimilarity(x, selection, self.k) for selection in selections]
        return [Similarity(x, selection) for selection in selections]

    def select_neighbors(
        self, similarities: list[Similarity], unlabeled: TopKNeighbors, labeled: TopKNeighbors | None = None
    ) -> None:
        """Fill `unlabeled` with the top k without the label term, and `labeled` with the top k with it."""
        all_rows, train_rows = torch.arange(self.num_nodes), (self.train_labels >= 0).nonzero()[:, 0]
        for module, similarity in enumerate(similarities):
            previous_adj = self._build_previous_adj(module)
            if isinstance(similarity, DistanceSimilarity) and is_too_large_for_all_pairs(previous_adj):
                seed = int(self.iteration) * self.num_modules + module
                select = score_candidates(similarity, previous_adj, self.k, seed).select_top_k
            else:
                select = partial(select_top_k, similarity, previous_adj)
            top_k = select(self.hop_weights[module], self.k)
            unlabeled.set_rows(module, all_rows, top_k)
            if labeled is not None:
                labeled.set_rows(module, all_rows, top_k)
                if len(train_rows):  # Y Yᵀ is zero in every other row
                    labeled_top_k = select(self.hop_weights[module], self.k, self.train_labels)
                    labeled.set_rows(module, train_rows, labeled_top_k)

    def append_new_rows(self, similarities: list[Similarity], new_x: Features) -> TopKNeighbors:
        """Return the evaluation graphs followed by new rows, which receive messages but send none."""
        num_new_rows = new_x.shape[0]
        extended = TopKNeighbors(self.num_modules, self.num_nodes + num_new_rows, self.k)
        old_rows, new_rows = torch.arange(self.num_nodes), self.num_nodes + torch.arange(num_new_rows)
        for module, similarity in enumerate(similarities):
            extended.set_rows(module, old_rows, self.evaluation_top_k.get_module(module))
            extended.set_rows(module, new_rows, similarity.select_for_new_rows(new_x, self.k))
        return extended

    def compute_training_scores(self, similarities: list[Similarity]) -> Tensor:
        """Recompute `training_top_k.scores` with gradients. This is the only step with O(N²) memory."""
        all_rows, labels = torch.arange(self.num_nodes), append_labels(self.train_labels)
        scores = [
            similarity.score_rows(all_rows, labels).gather(1, neighbors)
            for similarity, neighbors in zip(similarities, self.training_top_k.neighbors.long(), strict=True)
        ]
        return torch.stack(scores)

    def compute_neighbor_weights(self, top_k: TopKNeighbors, scores: Tensor | None = None) -> Tensor:
        """Return the non-negative entries of each A_m, [M, N, k]. `scores` overrides `top_k.scores`."""
        scores = top_k.scores if scores is None else scores
        scores = torch.stack(list(map(score_pairs, scores, top_k.hops, self.hop_weights, strict=True)))
        if not self.use_distance:
            return scores.clamp(min=0)
        ratio = float(self.graph_weight_ratio) if self.keep_input_edges else None
        total_weight = graph_reweighting.get_learned_weight(ratio)
        return total_weight * scores.mT.softmax(1).mT  # torch's softmax is slow along a short last axis

    def compute_input_edge_weights(self, top_k: TopKNeighbors) -> Tensor:
        """Return the weight of each input edge in each sub-module, [M, num_edges].

        Without `keep_input_edges` it is 1 if the target selected the source, and 0 otherwise. Either
        endpoint of an undirected edge is a target.
        """
        if self.keep_input_edges:
            ratio = float(self.graph_weight_ratio)
            weights = graph_reweighting.reweight_input_edges(self.edge_confidence, ratio)
            return weights.expand(self.num_modules, -1)
        source, target = self.input_edge_index
        is_selected = (top_k.neighbors[:, target] == source[:, None]).any(2)
        return (is_selected if self.directed else is_selected.unflatten(1, (2, -1)).any(1)).float()

    def build_adj(
        self,
        graph: Graph,
        top_k: TopKNeighbors,
        scores: Tensor | None = None,
        edge_filter: EdgeFilter | None = None,
    ) -> SparseMatrix:
        """Return the block-diagonal matrix of the M matrices Â, so that one product serves all of them.

        The edges that `edge_filter` rejects are deleted from every sub-module before the normalisation.
        """
        num_modules, num_nodes, _ = top_k.neighbors.shape
        edge_index = _to_edge_index(top_k.neighbors)
        edge_weight = self.compute_neighbor_weights(top_k, scores).flatten()
        if self.keep_input_edges:
            input_edges = self.input_edge_index[:, None] + num_nodes * torch.arange(num_modules)[:, None]
            input_weights = graph.repeat_edge_values(self.compute_input_edge_weights(top_k)[0])
            if graph.edge_weight is not None:
                input_weights = input_weights * graph.edge_weight / graph.edge_weight.mean().clamp(min=1e-30)
            edge_index = torch.cat([edge_index, input_edges.flatten(1)], dim=1)
            edge_weight = torch.cat([edge_weight, input_weights.repeat(num_modules)])
        if edge_filter is not None:
            edge_weight = edge_weight * edge_filter(edge_index % num_nodes)
        return build_normalized_adj(edge_index, edge_weight, num_modules * num_nodes)

    def update_graph_weight_ratio(self, train_rows: Tensor, labels: Tensor) -> None:
        """Compare the input graph with the last sub-module's label-free graph, on the training labels."""
        learned_edge_index = _to_edge_index(self.evaluation_top_k.neighbors[-1:])
        ratio = graph_reweighting.compute_graph_weight_ratio(
            learned_edge_index, self.input_edge_index, self.num_nodes, train_rows, labels
        )
        self.graph_weight_ratio.fill_(ratio)

    def compute_score_terms(
        self, similarity: Similarity, module: int, row: int, num_rejected: int
    ) -> ScoreTerms:
        query, hop_weights = torch.tensor([row]), self.hop_weights[module]
        feature_term = similarity.score_rows(query)[0]
        with_labels = similarity.score_rows(query, append_labels(self.train_labels))[0]
        hops = compute_hop_distances(self._build_previous_adj(module), query)[0][0]
        selected = self.evaluation_top_k.neighbors[module, row].long()
        hops[selected] = self.evaluation_top_k.hops[module, row]  # on large data they come from a sample
        score = score_pairs(feature_term, hops, hop_weights)

        ranking = score.argsort(descending=True, stable=True)
        rejected = ranking[~torch.isin(ranking, selected) & (ranking != row)][:num_rejected]
        rows = torch.cat([selected, rejected])
        zeros = score.new_zeros(len(rows))
        return ScoreTerms(
            rows=rows.numpy(),
            selected_mask=np.arange(len(rows)) < len(selected),
            feature_term=feature_term[rows].numpy(),
            label_term=zeros.numpy(),
            training_label_term=(with_labels - feature_term)[rows].numpy(),
            hop_term=score_pairs(zeros, hops[rows], hop_weights).numpy(),
            hops=hops[rows].long().numpy(),
            score=score[rows].numpy(),
        )

    def _build_previous_adj(self, module: int) -> sparse.csr_array:
        """Return the input graph at iteration 0; later the previous top k, plus any input edges kept."""
        edge_index = self.input_edge_index
        if self.iteration:
            learned = _to_edge_index(self.previous_neighbors[module, None])
            edge_index = torch.cat([edge_index, learned], dim=1) if self.keep_input_edges else learned
        source, target = edge_index.numpy().astype(np.int32)
        values = np.ones(len(source), bool)
        return sparse.csr_array((values, (target, source)), shape=(self.num_nodes, self.num_nodes))


def _to_edge_index(neighbors: Tensor) -> Tensor:
    """Return [2, M × N × k] as (source, target), for the disjoint union of the M graphs."""
    num_modules, num_nodes, k = neighbors.shape
    sources = neighbors + num_nodes * torch.arange(num_modules)[:, None, None]
    return torch.stack([sources.flatten(), torch.arange(num_modules * num_nodes).repeat_interleave(k)])
