"""Settings of the training loop and of the fixed-graph models, and their data-dependent defaults."""

from collections.abc import Collection

from explorer.config.data_settings import DataSettings, estimate_train_labels, uses_input_graph
from explorer.config.metadata import DatasetMetadata
from explorer.config.setting import Setting, SettingGroup, SettingValues, TextPattern, collect_settings


# fmt: off
class ModelSettings(SettingGroup):
    epochs = Setting(
        "epochs", "Epochs", 200, "How many passes over the training labels.", 1, 5000,
        stops=(10, 25, 50, 100, 150, 200, 300, 500, 1000))
    lr = Setting(
        "lr", "Learning rate", 0.01, "The step size of the Adam optimiser.", 0.00001, 1000,
        stops=(0.0001, 0.0003, 0.001, 0.003, 0.005, 0.01, 0.02, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0))
    hidden = Setting(
        "hidden", "Hidden units", 16, "The length of a node's vector between layers (per head, for GAT).",
        1, 512, stops=(1, 2, 4, 8, 16, 32, 64, 128, 256))
    layers = Setting("layers", "Layers", 2, "Each layer extends a node's receptive field by one hop.", 1, 16)
    dropout = Setting(
        "dropout", "Dropout", 0.5,
        "The fraction of activations set to zero at each training step, against overfitting.", 0, 0.95, 0.05)
    weight_decay = Setting(
        "weight_decay", "Weight decay", 0.0005, "The L2 penalty, which pulls the weights toward zero.",
        stops=(0.0, 0.00001, 0.0001, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.1))
    aggregate = Setting(
        "aggregate", "Aggregate by", "mean", "How a node combines its neighbours' messages into one.",
        choices={"sum": "Sum", "mean": "Mean", "max": "Max"})
    normalization = Setting(
        "normalisation", "Normalisation", "symmetric",
        "The propagation matrix: the adjacency matrix, with self-loops, or also normalised by degree.",
        choices={"adjacency": "A", "self_loops": "A + I", "row": "D⁻¹Ã", "symmetric": "Symmetric"})
    residual = Setting(
        "residual", "Residual connections", False,
        "Add the first layer's output after each later hidden layer, against over-smoothing.")
    root_weight = Setting(
        "root_weight", "Root weights", False,
        "Give a node's own state a separate weight matrix, so that unlike neighbours do not dilute it.")
    layer_norm = Setting(
        "layer_norm", "Layer normalisation", False,
        "Standardise each node's hidden units before the activation (LayerNorm), which helps deep models.")
    heads = Setting("heads", "Heads", 8, "How many independent attention heads a hidden layer has.", 1, 16)
    concat = Setting(
        "concat", "Concatenate heads", True,
        "Concatenate the heads' outputs in hidden layers. Switch off to average them.")
    aggregator = Setting(
        "aggregator", "Aggregator", "mean", "How the sampled neighbours are combined.",
        choices={"mean": "Mean", "gcn": "GCN", "pool": "Pool", "lstm": "LSTM"})
    fanout = Setting(
        "fanout", "Fan-out", "10",
        "How many neighbours a node samples. 10x5 means ten at the first hop and five at each later one.",
        choices={count: count for count in ("1", "2", "3", "5", "10", "25", "all")},
        pattern=TextPattern(r"(all|[1-9]\d{0,3})([x,](all|[1-9]\d{0,3})){0,15}",
                            "all, a count such as 10, or one for each hop such as 10x5"))
    batch_size = Setting(
        "batch_size", "Batch size", 256, "How many training examples each step uses.", 1, 1_000_000,
        stops=(4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096))
# fmt: on


MODEL_SETTINGS = collect_settings(ModelSettings)

# The training labels that root weights need, as a count and as a fraction of the nodes, and that depth needs.
_MIN_ROOT_LABELS, _MIN_ROOT_LABEL_FRACTION, _MIN_DEEP_LABELS = 100, 0.3, 1000
_MAX_SPARSE_ROOT_DEGREE = 10  # the mean degree from which word counts get no root weights


def parse_fanouts(text: str, num_layers: int) -> list[int | None]:
    """Return the fan-out at each hop from the target node. None means all neighbours; the last repeats."""
    fanouts = [None if count == "all" else int(count) for count in text.replace(",", "x").split("x")]
    return (fanouts + fanouts[-1:] * num_layers)[:num_layers]


def get_basic_defaults(metadata: DatasetMetadata, overrides: SettingValues) -> SettingValues:
    # Normalised word counts are small, and a higher learning rate compensates for that.
    defaults = {"hidden": 64, "lr": 0.02} if metadata.is_sparse else {"hidden": 32}
    return {**defaults, "dropout": _get_default_dropout(metadata)}


def get_gat_defaults(metadata: DatasetMetadata, overrides: SettingValues) -> SettingValues:
    # GAT applies dropout to inputs, messages and attention coefficients, so its rate is lower.
    dropout = round(0.75 * _get_default_dropout(metadata), 1)
    return {"hidden": 8, "dropout": dropout, **({} if metadata.is_sparse else {"heads": 4, "lr": 0.02})}


def get_gcn_defaults(metadata: DatasetMetadata, overrides: SettingValues) -> SettingValues:
    return {**get_basic_defaults(metadata, overrides), **_get_label_rich_defaults(metadata, overrides)}


def get_gat_defaults_with_layer_options(metadata: DatasetMetadata, overrides: SettingValues) -> SettingValues:
    return {**get_gat_defaults(metadata, overrides), **_get_label_rich_defaults(metadata, overrides)}


def get_gat_encoder_defaults(task_defaults: SettingValues) -> SettingValues:
    """Divide an encoder's width among four heads, and halve the dropout that GAT applies three times."""
    hidden = ModelSettings.hidden.get_value(task_defaults)
    return {"hidden": hidden // 4, "heads": 4, "dropout": ModelSettings.dropout.get_value(task_defaults) / 2}


def get_sage_defaults(metadata: DatasetMetadata, overrides: SettingValues) -> SettingValues:
    return {
        **({"lr": 0.005, "weight_decay": 0.002} if metadata.is_sparse else {}),
        "hidden": 64,
        "dropout": _get_default_dropout(metadata),
        "epochs": 100,
        "batch_size": get_default_batch_size(metadata, minimum=256),
    }


def get_pooled_defaults(metadata: DatasetMetadata, setting_keys: Collection[str]) -> SettingValues:
    """Return the defaults of a node-level model with `setting_keys` that is pooled over whole graphs."""
    return {
        "hidden": 16 if ModelSettings.heads.key in setting_keys else 64,
        "heads": 4,
        "layers": 3,
        **dict.fromkeys(("root_weight", "layer_norm", "residual"), True),
        "dropout": 0.0,
        "epochs": 60,
        "lr": 0.003,
        "batch_size": get_default_batch_size(metadata, minimum=32),
    }


def get_default_batch_size(metadata: DatasetMetadata, minimum: int) -> int:
    """Return the smallest power of two above an eighth of the training labels, and at least `minimum`."""
    return max(minimum, 2 ** (metadata.num_train_labels // 8).bit_length())


def _get_label_rich_defaults(metadata: DatasetMetadata, overrides: SettingValues) -> SettingValues:
    """Return the layer options for classification on an input graph with many training labels.

    With few labels, averaging a node with its neighbours is the prior that spreads them. With many, a model
    can learn how the two differ. Only counts decide this, so no label's value can affect a default.
    """
    if not (metadata.num_classes and uses_input_graph(metadata, overrides)):
        return {}
    num_nodes = metadata.num_nodes
    if DataSettings.size.is_applicable(metadata, overrides):
        num_nodes = DataSettings.size.get_value(overrides, num_nodes)
    num_labels = estimate_train_labels(metadata, overrides, num_nodes)
    if num_labels < max(_MIN_ROOT_LABELS, _MIN_ROOT_LABEL_FRACTION * num_nodes):
        return {}
    if metadata.is_sparse:
        # A node's own words are far noisier than the mean of many neighbours', so a root weight overfits.
        return {"root_weight": 2 * metadata.num_edges < _MAX_SPARSE_ROOT_DEGREE * metadata.num_nodes}
    if num_labels < _MIN_DEEP_LABELS or not metadata.num_features:
        return {"root_weight": True}
    return {"root_weight": True, "layers": 4, "layer_norm": True, "residual": True}


def _get_default_dropout(metadata: DatasetMetadata) -> float:
    """Dropout helps most if labels are scarce and features are redundant, as word counts are."""
    if metadata.num_features < 8 and not metadata.has_graph:
        return 0.0
    has_few_labels = metadata.num_classes > 0 and metadata.num_train_labels < 0.2 * metadata.num_nodes
    if metadata.is_sparse:
        return 0.8 if has_few_labels and metadata.num_features >= 100 else 0.3
    return 0.3 if has_few_labels and not 0 < metadata.num_features < 8 else 0.1
