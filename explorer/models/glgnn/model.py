"""The GL-GNN model: the schedule on which its parts are trained.

The GCN weights are updated at every epoch. The selection in use and the hop weights change only in the last
epoch of an iteration, and the top k is then reselected, so a stored graph always matches the stored weights.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from explorer.config import RunSpec
from explorer.models.activations import Trace, filter_activations
from explorer.models.base import Batch, ValidationSet
from explorer.models.glgnn.extensions.consistency import compute_consistency_loss
from explorer.models.glgnn.extensions.distance import DistanceSimilarity
from explorer.models.glgnn.extensions.edge_confidence import compute_edge_confidence
from explorer.models.glgnn.extensions.selector import FeatureSelector
from explorer.models.glgnn.features import encode_labels, to_matrix
from explorer.models.glgnn.fusion import fuse_outputs
from explorer.models.glgnn.predictor import FusionActivations, GLGNNPredictor
from explorer.models.glgnn.record import build_record
from explorer.models.graph import Graph
from explorer.models.records import GLGNNRecord


@dataclass(frozen=True)
class _EpochState:
    """What `begin_epoch` passes on to `compute_loss` and `after_step`."""

    epoch: int
    batch: Batch
    generator: np.random.Generator
    ends_iteration: bool


class GLGNN(GLGNNPredictor):
    def __init__(self, graph: Graph, out_channels: int, spec: RunSpec) -> None:
        super().__init__(graph, out_channels, spec)
        self.selector = (
            FeatureSelector(
                graph, out_channels, spec, self.initial_selection, self.force_in_mask, self.force_out_mask
            )
            if spec.use_sparse_selection
            else None
        )
        selection_epochs = self.selector.num_epochs if self.selector else spec.epochs
        self.interval = min(spec.interval, selection_epochs)
        # The last iteration ends at or after the end of the path, so that it uses the final selection.
        self.num_iterations = math.ceil(selection_epochs / self.interval)
        self.last_iteration_epoch = min(self.num_iterations * self.interval, spec.epochs)
        self.min_best_epoch = self.last_iteration_epoch if self.selector else 1
        self._epoch_state: _EpochState | None = None

    def begin_epoch(self, graph: Graph, epoch: int, batch: Batch, generator: np.random.Generator) -> None:
        last_epoch = self.last_iteration_epoch
        ends_iteration = epoch == last_epoch or (epoch < last_epoch and epoch % self.interval == 0)
        self._epoch_state = _EpochState(epoch, batch, generator, ends_iteration)
        if epoch == 0:
            if self.spec.append_labels:
                self.graphs.train_labels[batch.rows] = _discretize_labels(batch)
            if self.selector:
                self.selector.initialize_tests(batch, self._get_validation_set())
            if self.label_vote is not None and batch.labels is not None:
                self.label_vote.labels[batch.rows] = batch.labels.float()
            self._reselect_neighbors(batch)

    def compute_loss(self, graph: Graph, batch: Batch, generator: np.random.Generator) -> Tensor:
        state = self._get_epoch_state()
        top_k, selections = self.graphs.training_top_k, self._get_feature_weights()
        if state.ends_iteration:
            scores = None
            if not self.selector:  # the selection is learned by gradient descent, through the scores
                scores = self.graphs.compute_training_scores(self._build_similarities(graph))
            adj = self.graphs.build_adj(graph, top_k, scores)
        else:
            adj, selections = self._get_cached_adj(top_k), selections.detach()
        module_outputs, _ = self._apply_modules(self._get_inputs(graph), selections, adj, generator)
        module_outputs = self._add_votes(module_outputs, self.graphs.evaluation_top_k)
        fused = fuse_outputs(module_outputs, self.attention(module_outputs))
        loss = batch.compute_loss(fused.index_select(0, batch.rows))
        if consistency_weight := self.spec.get(RunSpec.consistency, 0.0):
            # Class weights move the predicted distribution away from the labels', which alignment would undo.
            is_aligned = self.spec.align_distribution and batch.weights is None
            labels = encode_labels(batch.labels, self.out_channels) if is_aligned else None
            ramp_up = min(1, state.epoch / self.min_best_epoch)  # early predictions are unreliable targets
            loss = loss + consistency_weight * ramp_up * compute_consistency_loss(fused, labels)
        return loss

    def after_step(self) -> None:
        state, graphs = self._get_epoch_state(), self.graphs
        selector, batch = self.selector, state.batch
        if selector:
            x = self._get_inputs(self.training_graph)
            selector.train_epoch(state.epoch, x, batch, self._get_validation_set(), state.generator)
        if not state.ends_iteration:
            return
        self._clear_caches()  # the hop weights have changed
        use_edge_confidence = self.spec.get(RunSpec.use_edge_confidence, False) and graphs.num_input_edges
        repeats_tests = selector is not None and selector.needs_pseudo_labels(state.epoch, len(batch.rows))
        pseudo_labels = self._compute_pseudo_labels(batch) if repeats_tests or use_edge_confidence else None
        if selector:
            self.selection.copy_(selector.chosen_selection)
            if repeats_tests:
                selector.update_tests(pseudo_labels, len(batch.rows))
        if use_edge_confidence and pseudo_labels is not None:
            self._update_edge_confidence(pseudo_labels, state.generator)
        graphs.previous_neighbors.copy_(graphs.evaluation_top_k.neighbors)
        graphs.iteration += 1
        self._reselect_neighbors(state.batch)

    def get_parameter_groups(self) -> list[dict[str, Any]]:
        without_decay = [self.selection, self.graphs.hop_weights, *self.attention.parameters()]
        if self.label_vote is not None:
            without_decay.append(self.label_vote.scale)
        return [{"params": list(self.layers.parameters())}, {"params": without_decay, "weight_decay": 0}]

    @torch.no_grad()
    def get_record(self, graph: Graph, trace: Trace) -> GLGNNRecord:
        return build_record(self, self.selector, filter_activations(trace, FusionActivations)[-1])

    def _get_epoch_state(self) -> _EpochState:
        if self._epoch_state is None:
            raise RuntimeError("begin_epoch must be called before compute_loss or after_step.")
        return self._epoch_state

    def _get_validation_set(self) -> ValidationSet:
        assert self.validation_set is not None
        return self.validation_set

    def _reselect_neighbors(self, batch: Batch) -> None:
        graphs, similarities = self.graphs, self._build_similarities(self.training_graph)
        graphs.select_neighbors(similarities, graphs.evaluation_top_k, graphs.training_top_k)
        if self.spec.get(RunSpec.reweight_graphs, False) and graphs.keep_input_edges:
            graphs.update_graph_weight_ratio(batch.rows, encode_labels(batch.labels, self.out_channels))
        self._clear_caches()

    def _compute_pseudo_labels(self, batch: Batch) -> np.ndarray:
        """Return [N, out_channels]: the labels in the training rows, and soft predictions elsewhere."""
        outputs = self(self.training_graph)
        pseudo_labels = outputs.softmax(1) if self.out_channels > 1 else outputs
        pseudo_labels[batch.rows] = encode_labels(batch.labels, self.out_channels)
        return pseudo_labels.numpy()

    def _update_edge_confidence(self, pseudo_labels: np.ndarray, generator: np.random.Generator) -> None:
        x, selection = self._get_inputs(self.training_graph), self._get_feature_weights().amax(0)
        embeddings = [to_matrix(DistanceSimilarity.embed_rows(x, selection)), pseudo_labels]
        edge_index = self.graphs.input_edge_index[:, : self.graphs.num_input_edges].numpy()
        confidence = compute_edge_confidence(edge_index, embeddings, generator)
        self.graphs.edge_confidence[:] = torch.from_numpy(confidence)


def _discretize_labels(batch: Batch) -> Tensor:
    """Return class indices. Regression targets are binned into quintiles."""
    labels = batch.labels
    assert labels is not None
    if labels.is_floating_point():
        return torch.bucketize(labels, labels.quantile(torch.tensor([0.2, 0.4, 0.6, 0.8])))
    return labels
