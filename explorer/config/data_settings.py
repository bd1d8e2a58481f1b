"""Settings that transform the data before it reaches the model."""

from dataclasses import replace

from explorer.config.metadata import DatasetMetadata
from explorer.config.setting import Setting, SettingGroup, SettingValue, SettingValues, collect_settings


def uses_input_graph(metadata: DatasetMetadata, values: SettingValues) -> bool:
    return metadata.has_graph and DataSettings.use_graph.get_value(values)


def _require_single_graph[T: SettingValue](setting: Setting[T]) -> Setting[T]:
    return replace(
        setting,
        is_applicable=lambda metadata, values: uses_input_graph(metadata, values) and not metadata.num_graphs,
        requirement="data with one graph, and use_graph=true",
    )


def _require_generator[T: SettingValue](setting: Setting[T]) -> Setting[T]:
    return replace(
        setting,
        is_applicable=lambda metadata, _: setting.key in metadata.generator_parameters,
        requirement="generated data with that parameter",
    )


# fmt: off
class DataSettings(SettingGroup):
    size = _require_generator(Setting(
        "size", "Size", 240, "How many nodes, rows or graphs to generate.", 30, 50_000,
        stops=(30, 60, 120, 240, 500, 1000, 2000, 5000)))
    homophily = _require_generator(Setting(
        "homophily", "Homophily", 0.8, "The fraction of edges that join two nodes of the same class.",
        step=0.05))
    signal = _require_generator(Setting(
        "signal", "Feature signal", 1.0,
        "The distance between the classes' feature means, in standard deviations.", 0, 6, 0.25))
    noise_features = Setting(
        "noise_features", "Noise columns", 0,
        "Add permuted copies of the real columns: the same distribution, but independent of the label.",
        0, 20_000, stops=(0, 2, 4, 8, 13, 20, 26, 39, 60, 90, 130, 192, 300, 500, 1000),
        is_applicable=lambda metadata, _: metadata.num_features > 0,
        requirement="data with feature columns")
    use_graph = Setting(
        "use_graph", "Use the input graph", True,
        "Switch off to withhold the edges, so that the model sees only a table.",
        is_applicable=lambda metadata, _: (
            metadata.has_graph and metadata.num_features > 0 and not metadata.num_graphs),
        requirement="data with both one graph and feature columns")
    noise_edges = _require_single_graph(Setting(
        "noise_edges", "Noise edges", 0.0, "Add random edges, as a multiple of the real edge count.",
        0, 5, 0.25))
    missing_edges = _require_single_graph(Setting(
        "missing_edges", "Missing edges", 0.0, "Remove this fraction of the real edges.", step=0.05))
    rewire = _require_single_graph(Setting(
        "rewire", "Rewire the edges", False,
        "Swap edge endpoints at random. Each node keeps its degree but gets other neighbours."))
    use_weights = Setting(
        "use_weights", "Use edge weights", True, "Scale each message by the weight of its edge.",
        is_applicable=lambda metadata, values: metadata.is_weighted and uses_input_graph(metadata, values),
        requirement="a graph with edge weights")
    knn = Setting(
        "knn", "Nearest neighbours", 10,
        "A table has no edges, so a kNN graph joins each row to this many of the most similar rows.", 1, 50,
        is_applicable=lambda metadata, values: not uses_input_graph(metadata, values),
        requirement="a table, or use_graph=false")
    train_fraction = Setting(
        "label_share", "Training fraction", 0.6,
        "The fraction of labelled rows to train on. Validation and test rows stay the same.", 0.01, 0.6, 0.01,
        is_applicable=lambda metadata, _: metadata.has_fractional_split and metadata.num_labeled > 0,
        requirement="labelled data that is split 60/20/20")
    labels_per_class = Setting(
        "labels_per_class", "Labels per class", 0,
        "Train on this many labels of each class. Zero (“default”) keeps the data set's split.", 0, 10_000,
        stops=(0, 1, 2, 3, 5, 10, 20, 40, 80), zero_label="default",
        is_applicable=lambda metadata, _: metadata.num_classes > 0, requirement="data with classes")
    shuffle_labels = Setting(
        "shuffle_labels", "Shuffle the labels", False,
        "Permute the labels at random, to see the result when there is nothing to learn.",
        is_applicable=lambda metadata, _: metadata.num_labeled > 0, requirement="data with labels")
    inductive_fraction = Setting(
        "unseen", "Inductive split", 0.0,
        "Hide this fraction of the test nodes, with all their edges, during training.", step=0.05,
        is_applicable=lambda metadata, _: not metadata.num_graphs, requirement="a single graph or table")
# fmt: on


DATA_SETTINGS = collect_settings(DataSettings)


def estimate_train_labels(metadata: DatasetMetadata, overrides: SettingValues, num_rows: int) -> float:
    """Return the number of training labels after the data settings in `overrides` are applied."""
    if labels_per_class := DataSettings.labels_per_class.get_value(overrides):
        return labels_per_class * metadata.num_classes
    num_labels = metadata.num_train_labels * num_rows / metadata.num_nodes
    if metadata.has_fractional_split:
        num_labels *= DataSettings.train_fraction.get_value(overrides) / DataSettings.train_fraction.default
    return num_labels
