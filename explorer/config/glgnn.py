"""GL-GNN's settings, and their defaults for each preset and kind of data."""

from dataclasses import replace
from typing import Any

from explorer.config.data_settings import DataSettings, estimate_train_labels, uses_input_graph
from explorer.config.errors import InputError
from explorer.config.metadata import DatasetMetadata
from explorer.config.model_settings import ModelSettings
from explorer.config.setting import (
    Setting,
    SettingGroup,
    SettingValue,
    SettingValues,
    TextPattern,
    collect_settings,
)

MAX_PLAIN_ROWS = 4000  # backpropagation through a softmax over all pairs stores an N × N matrix
SELECTION_EPOCH_FRACTION = 0.6  # the fraction of the epochs in which the selection is trained
MIN_SPARSITY, MAX_SPARSITY = 0.1, 60.0  # the range of the L1 weight along the regularisation path
_SPARSITY_STOPS = ("0", "0.2", "0.5", "1", "2", "5", "10", "20", "60")
# For each value of `propagation`: the second layer's number of hops, and the teleport probability.
PROPAGATIONS = {"gcn": (1, 0.0), "local": (1, 0.8), "appnp": (10, 0.1)}


def _uses_sparse_selection(metadata: DatasetMetadata, values: SettingValues) -> bool:
    return GLGNNSettings.use_sparse_selection.get_value(values)


def _uses_consistency_loss(metadata: DatasetMetadata, values: SettingValues) -> bool:
    return metadata.num_classes > 0 and GLGNNSettings.consistency.get_value(values) > 0


def _keeps_input_edges(metadata: DatasetMetadata, values: SettingValues) -> bool:
    return uses_input_graph(metadata, values) and GLGNNSettings.keep_input_edges.get_value(values)


def _require_sparse_selection[T: SettingValue](setting: Setting[T]) -> Setting[T]:
    return replace(setting, is_applicable=_uses_sparse_selection, requirement="evidence=true, as in tuned")


# fmt: off
class GLGNNSettings(SettingGroup):
    preset = Setting(
        "preset", "Preset", "tuned",
        "Plain is the method's five steps alone. Tuned adds a sparsity penalty, which drops features.",
        choices={"tuned": "Tuned", "plain": "Plain"})
    num_modules = Setting("modules", "Sub-modules", 3, "How many graphs are learned in parallel.", 1, 8)
    k = Setting("k", "Neighbours (k)", 8, "How many neighbours each row has in a learned graph.", 1, 50)
    sparsity = _require_sparse_selection(Setting(
        "sparsity", "Sparsity", "auto",
        "The weight of the L1 penalty on the selection vector. 0 drops only irrelevant columns. Auto takes "
        "the sparsest selection that the validation rows cannot tell from the best one.",
        choices={"auto": "Auto"} | {stop: stop for stop in _SPARSITY_STOPS},
        pattern=TextPattern(r"(\d{1,9}(\.\d*)?|\.\d+)(e[-+]?\d{1,2})?", "auto, or a number from 0 up")))
    selection_lr = _require_sparse_selection(Setting(
        "selection_lr", "Selection learning rate", 0.07,
        "The step size for the selection vector. At 0 it keeps its random initial value.",
        stops=(0.0, 0.001, 0.003, 0.01, 0.03, 0.07, 0.15, 0.3)))
    max_features = _require_sparse_selection(Setting(
        "max_features", "Maximum kept columns", 0,
        "Take the point of the regularisation path that keeps this many columns.", 0, 20_000,
        stops=(0, 1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100, 200, 500), zero_label="no limit"))
    fdr = _require_sparse_selection(Setting(
        "false_keeps", "False discovery rate", 0.05,
        "About this fraction of the columns that test as associated may be noise (Benjamini–Hochberg).",
        0.0001, 0.9, stops=(0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 0.9)))
    force_in = Setting[tuple[str, ...]]("force_in", "Always keep", (), "Columns that may not be dropped.")
    force_out = Setting[tuple[str, ...]](
        "force_out", "Always drop", (), "Columns whose weight is zero from the start.")

    # Components of the original method, which both presets use.
    append_labels = Setting(
        "append_labels", "Append labels", True,
        "In training, rows with the same training label score higher as neighbours.")
    hop_prior = Setting(
        "hop_prior", "Hop prior", True,
        "Learn a score bonus for pairs that were close in the previous graph.")
    attention = Setting(
        "attention", "Learn the fusion", True,
        "Learn an attention weight for each sub-module. Switch off to average them.")

    # Additions of the tuned preset.
    use_sparse_selection = Setting(
        "evidence", "Sparse selection", True,
        "Train the selection vector with an L1 penalty, so that weights reach exactly zero.")
    use_pseudo_labels = _require_sparse_selection(Setting(
        "borrow", "Pseudo-labels", True,
        "With few labels, also test each column against the model's predictions for all rows."))
    interactions = _require_sparse_selection(Setting(
        "interactions", "Interaction tests", True,
        "Also test for non-linear effects, and for columns that matter only together with others."))
    use_distance = Setting(
        "distance", "Score by distance", True,
        "Score pairs by their distance (cosine for word counts), not by a softmax of dot products.")
    robust_scaling = Setting(
        "rescale", "Robust scaling", True, "Shrink outliers, and weight word counts by TF-IDF.")
    interval = Setting(
        "interval", "Epochs per iteration", 5, "How many epochs pass between two top-k neighbour selections.",
        1, 5000, stops=(1, 2, 3, 5, 8, 12, 20, 50))
    propagation = Setting(
        "propagation", "Propagation", "appnp",
        "GCN: one hop per layer. Local: a row keeps 80 % of its own state. APPNP: ten hops in the second "
        "layer with teleport probability 0.1, which spreads few labels far.",
        choices={"gcn": "GCN", "local": "Local", "appnp": "APPNP"})
    use_label_vote = Setting(
        "label_vote", "Label vote", False,
        "Add a weighted vote of the training labels among a row's learned neighbours to its output.")
    consistency = Setting(
        "consistency", "Consistency", 1.0,
        "The weight of a loss that pulls each row's prediction toward a sharpened copy of itself.",
        0, 4, 0.25,
        is_applicable=lambda metadata, _: metadata.num_classes > 0, requirement="data with classes")
    align_distribution = Setting(
        "label_shares", "Distribution alignment", True,
        "Assume that the class frequencies of all rows equal those of the training labels.",
        is_applicable=_uses_consistency_loss, requirement="data with classes, and consistency above zero")
    keep_input_edges = Setting(
        "keep_given", "Keep the input edges", True,
        "Input edges carry messages in addition to the k learned ones, instead of competing with them.",
        is_applicable=uses_input_graph, requirement="data with a graph, and use_graph=true")
    reweight_graphs = Setting(
        "weigh_graphs", "Graph reweighting", True,
        "Weight the input graph against the learned graph by how well each propagates the training labels.",
        is_applicable=_keeps_input_edges, requirement="data with a graph, and keep_given=true")
    use_edge_confidence = Setting(
        "doubt_edges", "Edge confidence", True,
        "Down-weight an input edge whose endpoints are no more similar than two random nodes.",
        is_applicable=_keeps_input_edges, requirement="data with a graph, and keep_given=true")
# fmt: on


GLGNN_SETTINGS = collect_settings(GLGNNSettings)

PLAIN_PRESET: SettingValues = {
    **dict.fromkeys(("evidence", "distance", "rescale", "keep_given"), False),
    **{"interval": 1, "propagation": "gcn", "consistency": 0.0},
}
_BASE_DEFAULTS = {"hidden": 32, "epochs": 125, "lr": 0.02, "dropout": 0.4, "weight_decay": 0.002}
# A rare word is seldom significant alone, but rare words together carry much of the signal: use a high FDR.
_SPARSE_DEFAULTS = {"false_keeps": 0.9, "k": 20, "dropout": 0.6, "weight_decay": 0.0005, "consistency": 2.0}
# With many labels, long-range propagation adds no information and over-smooths.
_MANY_LABELS_DEFAULTS = {
    "propagation": "local",
    "label_vote": True,
    "hidden": 64,
    "consistency": 0.0,
    "epochs": 200,
    "weight_decay": 0.0005,
}
# With thousands of labels the GCN does not overfit, and without dropout it converges in half the epochs.
_LARGE_TABLE_LABELS, _LARGE_TABLE_DEFAULTS = 5000, {"dropout": 0.0, "epochs": 100, "lr": 0.03}
# Consistency and edge confidence both assume homophily. With many labels, the GCN needs neither.
_MANY_LABELS_GRAPH_DEFAULTS = {"consistency": 0.0, "doubt_edges": False, "dropout": 0.3, "hidden": 64}


def get_glgnn_defaults(metadata: DatasetMetadata, overrides: SettingValues) -> SettingValues:
    """Return the defaults that differ from the declared ones. Raises `InputError` past `MAX_PLAIN_ROWS`."""
    num_rows = metadata.num_nodes
    if DataSettings.size.is_applicable(metadata, overrides):
        num_rows = DataSettings.size.get_value(overrides, num_rows)
    is_plain = GLGNNSettings.preset.get_value(overrides) == "plain"
    if num_rows > MAX_PLAIN_ROWS and not GLGNNSettings.use_sparse_selection.get_value(
        overrides, not is_plain
    ):
        raise InputError(
            f"Plain (or evidence=false) takes at most {MAX_PLAIN_ROWS:,} rows, not {num_rows:,}. Use tuned."
        )
    defaults: dict[str, Any] = _BASE_DEFAULTS | (_SPARSE_DEFAULTS if metadata.is_sparse else {})
    if is_plain:
        return {**defaults, **PLAIN_PRESET}

    num_labels = estimate_train_labels(metadata, overrides, num_rows)
    is_label_rich = has_many_labels(num_labels, num_rows, metadata.num_classes)
    if not uses_input_graph(metadata, overrides) and (is_label_rich or not metadata.num_classes):
        defaults |= _MANY_LABELS_DEFAULTS | ({} if metadata.is_sparse else {"dropout": 0.2})
    if uses_input_graph(metadata, overrides):
        edge_factor = 1 + DataSettings.noise_edges.get_value(overrides)
        mean_degree = 2 * metadata.num_edges * edge_factor / metadata.num_nodes
        # If the labels reach the whole graph in one hop, ten hops only over-smooth.
        if is_label_rich or num_labels * (1 + mean_degree) >= num_rows:
            defaults["propagation"] = "gcn"
        if is_label_rich:
            defaults |= _MANY_LABELS_GRAPH_DEFAULTS
    if not metadata.num_classes:
        defaults["dropout"] = 0.05  # dropout biases regression outputs toward the mean
    if (
        not (metadata.is_sparse or uses_input_graph(metadata, overrides))
        and num_labels >= _LARGE_TABLE_LABELS
    ):
        defaults |= _LARGE_TABLE_DEFAULTS
    # The training labels have the true class frequencies only if they are a stratified sample of all rows.
    is_stratified = not (metadata.has_fixed_split or DataSettings.labels_per_class.get_value(overrides))
    defaults["label_shares"] = metadata.num_labeled == metadata.num_nodes and is_stratified

    # Each iteration searches for every row's neighbours, so larger data gets fewer iterations.
    num_iterations = 15 if num_rows <= 2000 else 9 if num_rows <= 8000 else 6
    epochs = ModelSettings.epochs.get_value(overrides, int(defaults["epochs"]))
    defaults["interval"] = max(1, int(SELECTION_EPOCH_FRACTION * epochs) // num_iterations)
    return defaults


def has_many_labels(num_train_labels: float, num_rows: int, num_classes: int) -> bool:
    """Return whether the labels suffice without pseudo-labels. `num_classes` is 0 for regression."""
    return num_train_labels >= max(100, min(0.3 * num_rows, 100 * num_classes))
