"""Assembles a run's data, task and model, for training or for the analysis of a snapshot."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from explorer.config import RunSpec
from explorer.data.dataset import Dataset
from explorer.data.edges import repeat_edge_values
from explorer.data.preprocessed import PreprocessedDataset
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.models.activations import Trace
from explorer.models.base import BasicGNN, Model
from explorer.models.graph import Graph, to_features
from explorer.models.pooling import PooledModel
from explorer.models.seeding import seed_torch
from explorer.training.records import Weights
from explorer.training.tasks.base import Task

_THREAD_POOLS = ThreadpoolController()


class ModelContext:
    """`training_graph` is `graph` without the nodes that an inductive split hides, or else `graph` itself."""

    def __init__(self, dataset: Dataset, spec: RunSpec, weights: Weights | None = None) -> None:
        self.spec = spec
        self.data, self.graph, self.training_graph = get_preprocessed(dataset, spec.to_data_spec())
        self.task: Task = pkgutil.resolve_name(spec.task_info.factory)(self.data, spec)
        self.model = build_model(self.training_graph, self.task.out_channels, spec)
        self.model.validation_set = self.task.get_validation_set()
        if weights is not None:
            self.load_weights(weights)

    @property
    def basic_gnn(self) -> BasicGNN:
        """The model, for analyses that require message-passing layers on a fixed graph."""
        assert isinstance(self.model, BasicGNN)
        return self.model

    def get_weights(self) -> Weights:
        """Return a copy of the model's state dict as NumPy arrays."""
        return {name: tensor.numpy().copy() for name, tensor in self.model.state_dict().items()}

    def load_weights(self, weights: Weights) -> None:
        self.model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def evaluate(self, graph: Graph | None = None) -> tuple[Tensor, Trace]:
        """Return the raw outputs and each layer's activations on `graph`, by default the run's graph."""
        trace: Trace = []
        with torch.no_grad():
            return self.model(graph or self.graph, None, trace), trace

    def create_epoch_rng(self, epoch: int) -> np.random.Generator:
        """Return the only source of randomness in `epoch`.

        It depends on nothing but the seed and `epoch`, so any epoch's samples can be replayed.
        """
        return np.random.default_rng([self.spec.seed, epoch, 1])


def build_model(graph: Graph, out_channels: int, spec: RunSpec) -> Model:
    factory = spec.model_info.factory
    create_model = pkgutil.resolve_name(factory) if isinstance(factory, str) else factory
    with seed_torch(spec.seed):
        if spec.has(RunSpec.readout):
            return PooledModel(graph, out_channels, spec, create_model)
        return create_model(graph, out_channels, spec)


def build_graph(data: Dataset) -> Graph:
    """Convert `data` to tensors, with each undirected edge in both directions."""

    def convert_edge_values(values: np.ndarray | None) -> Tensor | None:
        return None if values is None else torch.tensor(repeat_edge_values(data, values), dtype=torch.float32)

    return Graph(
        features=to_features(data.features),
        edge_index=torch.tensor(data.message_edge_index),
        directed=data.directed,
        edge_weight=convert_edge_values(data.edge_weights),
        edge_features=convert_edge_values(data.edge_features),
        node_graph_index=None if data.node_graph_index is None else torch.tensor(data.node_graph_index),
        columns=data.columns,
        feature_column_index=torch.tensor(data.feature_column_index),
    )


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Limit torch and BLAS to one thread: the summation order, and so the result, depends on the count."""
    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(previous_thread_count)


@lru_cache(maxsize=4)
def get_preprocessed(dataset: Dataset, data_spec: RunSpec) -> tuple[PreprocessedDataset, Graph, Graph]:
    """Return the preprocessed data, its full graph and its training graph."""
    data = preprocess_dataset(dataset, data_spec)
    graph = build_graph(data)
    return data, graph, build_graph(data.mask_inductive_nodes()) if data.inductive_mask.any() else graph
