"""The estimate of a run's peak memory: array sizes from the data and settings, times factors per model."""

from typing import TYPE_CHECKING, NamedTuple

from explorer.config.data_settings import DataSettings, uses_input_graph
from explorer.config.glgnn import GLGNNSettings
from explorer.config.graphnet import GraphNetSettings
from explorer.config.metadata import DatasetMetadata
from explorer.config.model_settings import ModelSettings
from explorer.config.tasks import TaskSettings

if TYPE_CHECKING:
    from explorer.config.run_spec import RunSpec

BYTES_PER_FLOAT = 4
BASE_BYTES = 250_000_000  # the snapshots, and buffers of a fixed size


class MemoryTerms(NamedTuple):
    """The sizes of a run's arrays in floats or, as factors, how many arrays of each size a model holds."""

    inputs: float = 0  # nodes × dense features
    dense_inputs: float = 0  # nodes × features, even if they are sparse
    input_messages: float = 0  # messages × features
    outputs: float = 0  # nodes × classes, per sub-module
    parameters: float = 0
    nodes: float = 0  # nodes × width
    node_layers: float = 0  # the same for every layer
    edges: float = 0  # messages, per sub-module
    edge_layers: float = 0  # messages × heads, for every layer
    messages: float = 0  # messages × width
    message_layers: float = 0  # the same for every layer
    output_messages: float = 0  # messages × the last layer's channels beyond that width
    sequences: float = 0  # `message_layers`, if an LSTM aggregates them
    pairs: float = 0  # nodes², per sub-module, if the gradient passes through all pair scores
    samples: float = 0  # sampled pairs of nodes × embedding dimensions


# Upper bounds on the peaks that benchmarks/memory.py measures.
DEFAULT_FACTORS = MemoryTerms(
    inputs=5, outputs=10, parameters=21, nodes=2, node_layers=8, edges=30, edge_layers=2, samples=1.5
)
GAT_FACTORS = DEFAULT_FACTORS._replace(parameters=14, node_layers=11, edge_layers=12)
SAGE_FACTORS = DEFAULT_FACTORS._replace(outputs=22, node_layers=13, edge_layers=14, sequences=10)
GLGNN_FACTORS = DEFAULT_FACTORS._replace(outputs=36, edges=50, pairs=3)
GRAPHNET_FACTORS = DEFAULT_FACTORS._replace(parameters=24, edge_layers=24, messages=2, message_layers=6.5)
MPNN_FACTORS = DEFAULT_FACTORS._replace(node_layers=11)
GATV2_FACTORS = GAT_FACTORS._replace(
    dense_inputs=3, outputs=15, messages=2, message_layers=3.5, output_messages=5.5
)
GIN_FACTORS = DEFAULT_FACTORS._replace(dense_inputs=3, input_messages=1.2, node_layers=13, messages=3)
INFERENCE_FACTORS = MemoryTerms(parameters=2, node_layers=2)


class DataSize(NamedTuple):
    """The counts after a run's data settings are applied."""

    nodes: float
    edges: float
    features: float


def compute_data_size(metadata: DatasetMetadata, spec: RunSpec) -> DataSize:
    scale = 1.0
    if spec.has(DataSettings.size):
        scale = spec.size / metadata.generator_parameters[DataSettings.size.key]
    return DataSize(
        nodes=round(metadata.num_nodes * scale),
        edges=metadata.num_edges * scale * (1 + spec.get(DataSettings.noise_edges, 0)),
        features=metadata.num_features + spec.get(DataSettings.noise_features, 0),
    )


def compute_memory_terms(metadata: DatasetMetadata, spec: RunSpec) -> MemoryTerms:
    size = compute_data_size(metadata, spec)
    num_messages = 2 * size.edges * uses_input_graph(metadata, spec.values) + size.nodes * (
        1 + 2 * spec.get(DataSettings.knn, 0) + spec.get(GLGNNSettings.k, 0)
    )
    num_heads, num_modules = spec.get(ModelSettings.heads, 1), spec.get(GLGNNSettings.num_modules, 1)
    num_layers, dimensions = spec.get(ModelSettings.layers, 2), spec.get(TaskSettings.dimensions, 0)
    hidden, edge_hidden = spec.get(ModelSettings.hidden, 1), spec.get(GraphNetSettings.edge_hidden, 0)
    # Before a readout, the last layer has the width of all the heads together.
    out_channels = max(metadata.num_classes, hidden * num_heads * spec.has(TaskSettings.readout))
    # The only layer has every head map straight to the outputs, but some models add a linear head to it.
    width = max(hidden, dimensions, out_channels * (num_layers == 1)) * num_heads
    node_floats = size.nodes * width * num_modules
    message_floats = num_messages * max(width, edge_hidden)
    has_pair_gradients = not spec.get(GLGNNSettings.use_sparse_selection, True)
    num_samples = size.nodes * spec.get(TaskSettings.walk_length, 1) + num_messages
    return MemoryTerms(
        inputs=0 if metadata.is_sparse else size.nodes * size.features,
        dense_inputs=size.nodes * size.features,
        input_messages=num_messages * size.features,
        outputs=size.nodes * max(1, metadata.num_classes) * num_modules,
        parameters=(size.features + num_layers * max(width, edge_hidden)) * width * num_modules,
        nodes=node_floats,
        node_layers=num_layers * node_floats,
        edges=num_messages * num_modules,
        edge_layers=num_layers * num_messages * num_heads,
        messages=message_floats,
        message_layers=num_layers * message_floats,
        output_messages=num_messages * max(0, out_channels - width),
        sequences=num_layers * message_floats * (spec.get(ModelSettings.aggregator, None) == "lstm"),
        pairs=size.nodes**2 * num_modules * has_pair_gradients,
        samples=num_samples * dimensions * (1 + spec.get(TaskSettings.negatives, 1)),
    )


def estimate_peak_bytes(metadata: DatasetMetadata, spec: RunSpec, factors: MemoryTerms) -> float:
    """Return an upper estimate of the memory that the run adds to its process."""
    terms = compute_memory_terms(metadata, spec)
    return BASE_BYTES + BYTES_PER_FLOAT * sum(
        term * factor for term, factor in zip(terms, factors, strict=True)
    )
