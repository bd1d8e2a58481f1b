"""Edge AUROC and CPU time of the default explanation, beside PyG's GNNExplainer on the same weights."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import GCNConv

import explorer
from benchmarks.measurement import SEEDS, Measurement
from explorer.analysis.explanations.ground_truth import (
    compute_motif_auroc,
    find_motif_nodes,
    get_motif_edge_mask,
)
from explorer.analysis.explanations.records import encode_pairs, merge_messages
from explorer.analysis.hops import compute_hop_distances
from explorer.data.datasets.houses import generate_houses
from explorer.training.context import ModelContext, seed_torch, use_single_thread
from explorer.training.metrics import compute_auroc
from explorer.training.run import Run

NUM_LAYERS, NODES_PER_SEED = 3, 5
DEFAULT, REFERENCE = "integrated gradients", "PyG's GNNExplainer"

type EdgeScores = tuple[np.ndarray, np.ndarray]  # undirected edges [2, num_edges], and their values


class PyGCopy(nn.Module):
    """A trained built-in GCN, on PyG's layers with cached normalisation."""

    def __init__(self, context: ModelContext) -> None:
        super().__init__()
        self.convs = nn.ModuleList()
        for layer in context.basic_gnn.layers:
            self.convs.append(GCNConv(*layer.lin.weight.shape, cached=True))
            self.convs[-1].load_state_dict({"lin.weight": layer.lin.weight.T, "bias": layer.bias})
        self.roots = [layer.lin_root for layer in context.basic_gnn.layers]
        context.model.requires_grad_(False)
        self.requires_grad_(False)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for conv, root in zip(self.convs, self.roots, strict=True):
            x = conv(x, edge_index) if root is None else conv(x, edge_index) + root(x)
            x = x if conv is self.convs[-1] else x.relu()
        return x


def explain_with_library(run: Run, node: int) -> EdgeScores:
    attributions = explorer.explain_prediction(run, node).attributions
    return attributions.edge_index, attributions.edge_values


def build_pyg_explainer(run: Run) -> Callable[[int], EdgeScores]:
    context = ModelContext(run.dataset, run.spec, run.get_snapshot().weights)
    model, x, edge_index = PyGCopy(context), context.graph.features, context.graph.edge_index
    torch.testing.assert_close(model(x, edge_index), context.evaluate()[0], atol=1e-4, rtol=1e-4)
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(model, GNNExplainer(), "model", config, "attributes", "object")

    def explain_node(node: int) -> EdgeScores:
        with use_single_thread(), seed_torch(run.spec.seed):
            mask = explainer(x, edge_index, index=node).edge_mask
        return merge_messages(edge_index.numpy(), mask.numpy(), is_directed=False, reduce=np.maximum)

    return explain_node


def rank_by_distance(run: Run, node: int) -> EdgeScores:
    """A control that never looks at the model."""
    return run.data.edge_index, 1 / compute_hop_distances(run.data, node)[run.data.edge_index].sum(axis=0)


def run_benchmark() -> Iterator[Measurement]:
    for case, settings in {"default GCN": {}, "GCN without root weights": {"root_weight": False}}.items():
        for measurement in measure_explainers(settings):
            yield replace(measurement, name=f"{case}: {measurement.name}")


def measure_explainers(settings: dict[str, bool]) -> Iterator[Measurement]:
    aurocs, signed_aurocs, seconds = defaultdict(list), [], defaultdict(list)
    for seed in SEEDS:
        run = explorer.train(generate_houses(seed), "gcn", seed=seed, layers=NUM_LAYERS, **settings)
        data, nodes = run.data, find_motif_nodes(run.data).tolist()
        methods = {
            DEFAULT: partial(explain_with_library, run),
            REFERENCE: build_pyg_explainer(run),
            "hop distance, without the model": partial(rank_by_distance, run),
        }
        for node in nodes[:NODES_PER_SEED]:
            is_candidate = compute_hop_distances(data, node)[data.edge_index].min(axis=0) < NUM_LAYERS
            candidate_codes = encode_pairs(data.edge_index[:, is_candidate], is_directed=False)
            for name, explain_node in methods.items():
                start_time = time.process_time()
                edge_index, values = explain_node(node)
                seconds[name].append(time.process_time() - start_time)
                is_scored = np.isin(encode_pairs(edge_index, is_directed=False), candidate_codes)
                edge_index, values = edge_index[:, is_scored], values[is_scored]
                aurocs[name].append(compute_motif_auroc(data, node, edge_index, values))
                if name == DEFAULT:
                    signed_aurocs.append(compute_auroc(values, get_motif_edge_mask(data, node, edge_index)))
    for name, scores in aurocs.items():
        note = f"{1000 * np.mean(seconds[name]):.1f} ms of CPU time per node"
        yield Measurement(f"Edge AUROC, {name}", float(np.nanmean(scores)), note=note)
    yield Measurement(f"Edge AUROC, {DEFAULT} ranked with their signs", float(np.nanmean(signed_aurocs)))
    yield Measurement(
        f"CPU time, {REFERENCE} / {DEFAULT}", sum(seconds[REFERENCE]) / sum(seconds[DEFAULT]), "×"
    )
