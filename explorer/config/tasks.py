"""The task registry: each task's data requirements, settings and capabilities."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from explorer.config.imbalance import is_imbalanced
from explorer.config.metadata import DatasetMetadata
from explorer.config.setting import Setting, SettingGroup, SettingValues, collect_settings

MIN_EDGES = 10  # with fewer, an edge split leaves nothing to train on or to score


@dataclass(frozen=True, kw_only=True)
class TaskInfo:
    """A task's registry entry. Generic code reads these fields and never branches on the task's key."""

    label: str
    factory: str  # "module:Class" of a `Task`, imported only in the process that trains
    metric: str | None  # None if it depends on the data: see `get_metric_name`
    is_applicable: Callable[[DatasetMetadata], bool]
    requirement: str  # describes `is_applicable`; completes "needs data with …"
    setting_keys: tuple[str, ...]
    excluded_setting_keys: tuple[str, ...] = ()  # model settings that do not apply to this task
    get_defaults: Callable[[DatasetMetadata], SettingValues] = lambda metadata: {}  # override the model's
    page: str = "playground"  # URL path of the page that shows any run of this task
    label_type: Literal["classes", "number"] | None = None  # how to read a file's label column
    is_graph_level: bool = False  # one output row per graph instead of per node
    learns_embeddings: bool = False  # the outputs are node embeddings instead of predicted labels
    predicts_links: bool = False
    export_scene_hook: str | None = None  # as in `ModelInfo`, for every model on this task
    # For a task whose rows are not nodes: the frame of the generic pages, as a `DrawFunction`, and the
    # (run, snapshot) → Scene that styles the nodes of an explanation.
    canvas_hook: str | None = None
    node_scene_hook: str | None = None
    default_model: str | None = None  # None for the first model that supports the task

    @property
    def predicts_labels(self) -> bool:
        return not self.learns_embeddings

    @property
    def predicts_node_labels(self) -> bool:
        return self.predicts_labels and not self.is_graph_level

    @property
    def is_regression(self) -> bool:
        return self.label_type == "number"


# fmt: off
class TaskSettings(SettingGroup):
    metric = Setting(
        "metric", "Metric", "accuracy",
        "The score that chooses the best epoch, and by which baselines and sweeps are compared. "
        "The default is balanced accuracy, the mean recall of the classes, if they are clearly imbalanced.",
        choices={
            "accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "macro_f1": "Macro F1",
            "roc_auc": "ROC AUC", "average_precision": "Average precision"})
    class_weight = Setting(
        "class_weight", "Class weights", "auto",
        "Balanced weights give each class the same total weight in the loss. Automatic uses them if the "
        "classes are clearly imbalanced and the metric is not accuracy.",
        choices={"auto": "Automatic", "balanced": "Balanced", "none": "None"})
    readout = Setting(
        "readout", "Readout", "sum",
        "How a graph's node states are pooled into one vector. Only the sum preserves the graph's size.",
        choices={"sum": "Sum", "mean": "Mean", "max": "Max"})
    dimensions = Setting(
        "dimensions", "Embedding dimensions", 32, "The length of each node's final vector.", 2, 512,
        stops=(2, 3, 4, 8, 16, 32, 64, 128, 256))
    walk_length = Setting(
        "walk_length", "Walk length", 3,
        "A node's embedding is pulled toward those of the nodes on a random walk of this length.", 1, 20)
    negatives = Setting(
        "negatives", "Negatives (Q)", 2,
        "The weight of the negative samples: random nodes whose embeddings are pushed away.", 1, 50)
# fmt: on


TASK_SETTINGS = collect_settings(TaskSettings)
EVALUATION_SETTINGS = ("metric", "class_weight")
_LABEL_SETTINGS = ("label_share", "labels_per_class", "shuffle_labels")


def supports_linear_probe(metadata: DatasetMetadata) -> bool:
    """Return whether the labels can score an embedding. Otherwise held-out edges score it."""
    return metadata.num_labeled > 0 and metadata.num_classes != 1


def get_evaluation_defaults(metadata: DatasetMetadata, overrides: SettingValues) -> SettingValues:
    """Return the default `metric`, and the value that class_weight=auto stands for."""
    if not is_imbalanced(metadata.class_counts):
        return {"metric": "accuracy", "class_weight": "none"}
    class_weight = "none" if overrides.get("metric") == "accuracy" else "balanced"
    return {"metric": "balanced_accuracy", "class_weight": class_weight}


def get_metric_name(task: str, metadata: DatasetMetadata, settings: SettingValues | None = None) -> str:
    """Return the `metric` in a run's `settings`, or else the task's own."""
    if metric := (settings or {}).get("metric", TASKS[task].metric):
        return metric
    if not supports_linear_probe(metadata):
        return "auc"
    return "accuracy" if metadata.num_classes else "r2"


def _get_encoder_defaults(metadata: DatasetMetadata, width: int) -> SettingValues:
    """Node embeddings need wider layers than class logits do. Word counts tolerate more dropout."""
    return {
        "hidden": width,
        "dimensions": width // 2,
        "layers": 2,
        **dict.fromkeys(("root_weight", "layer_norm", "residual"), False),
        "dropout": 0.6 if metadata.is_sparse or not metadata.num_features else 0.3,
        "epochs": 100,
        "lr": 0.01,
        "batch_size": 65_536,
    }


def _get_link_defaults(metadata: DatasetMetadata) -> SettingValues:
    return {**_get_encoder_defaults(metadata, 64), "weight_decay": 0.0}


def _get_embedding_defaults(metadata: DatasetMetadata) -> SettingValues:
    defaults = {**_get_encoder_defaults(metadata, 128), "weight_decay": 0.001, "aggregator": "gcn"}
    if metadata.num_nodes < 1000:
        # With excess capacity, a small graph's embeddings separate single nodes and lose its communities.
        defaults |= {"dimensions": 16, "weight_decay": 0.01, "negatives": 1}
    return defaults


# The model pools each graph into one output row, so the loop treats a graph like a labelled node.
_GRAPH_CLASSIFICATION = TaskInfo(
    label="Graph classification",
    factory="explorer.training.tasks.nodes:Classification",
    metric="accuracy",
    is_applicable=lambda metadata: metadata.num_graphs > 0 and metadata.num_classes > 1,
    requirement="many small graphs that each have a class, such as motifs or mutag",
    setting_keys=(*_LABEL_SETTINGS, *EVALUATION_SETTINGS, "readout", "batch_size"),
    label_type="classes",
    is_graph_level=True,
    export_scene_hook="explorer.panels.graphnet.plots.gallery:build_export_scene",
    canvas_hook="explorer.panels.graphnet.plots.gallery:draw_gallery",
    node_scene_hook="explorer.panels.graphnet.plots.gallery:build_collection_scene",
    default_model="graphnet",
)

# A data set's default task is the first applicable one.
TASKS = {
    "node": TaskInfo(
        label="Node classification",
        factory="explorer.training.tasks.nodes:Classification",
        metric="accuracy",
        is_applicable=lambda metadata: metadata.num_classes > 1 and not metadata.num_graphs,
        requirement="a label with two or more classes on its rows or nodes",
        setting_keys=(*_LABEL_SETTINGS, *EVALUATION_SETTINGS, "use_graph"),
        label_type="classes",
    ),
    "regression": TaskInfo(
        label="Regression",
        factory="explorer.training.tasks.nodes:Regression",
        metric="r2",
        is_applicable=lambda metadata: (
            metadata.num_labeled > 0 and not metadata.num_classes and not metadata.num_graphs
        ),
        requirement="a numeric label on its rows or nodes",
        setting_keys=(*_LABEL_SETTINGS, "use_graph"),
        label_type="number",
    ),
    "link": TaskInfo(
        label="Link prediction",
        factory="explorer.training.tasks.links:LinkPrediction",
        metric="auc",
        is_applicable=lambda metadata: metadata.num_edges >= MIN_EDGES and not metadata.num_graphs,
        requirement=f"one graph of at least {MIN_EDGES} edges",
        setting_keys=("dimensions",),
        excluded_setting_keys=("unseen",),
        get_defaults=_get_link_defaults,
        page="links",
        learns_embeddings=True,
        predicts_links=True,
    ),
    "embedding": TaskInfo(
        label="Unsupervised embedding",
        factory="explorer.training.tasks.embedding:Embedding",
        metric=None,
        is_applicable=lambda metadata: (
            (metadata.num_edges if metadata.has_graph else metadata.num_nodes) >= MIN_EDGES
            and not metadata.num_graphs
        ),
        requirement=f"one graph of at least {MIN_EDGES} edges, or a table of as many rows",
        setting_keys=(*_LABEL_SETTINGS, "dimensions", "walk_length", "negatives"),
        get_defaults=_get_embedding_defaults,
        page="links",
        learns_embeddings=True,
    ),
    "graph": _GRAPH_CLASSIFICATION,
    "graph_regression": replace(
        _GRAPH_CLASSIFICATION,
        label="Graph regression",
        factory="explorer.training.tasks.nodes:Regression",
        metric="r2",
        is_applicable=lambda metadata: (
            metadata.num_graphs > 0 and metadata.num_labeled > 0 and not metadata.num_classes
        ),
        requirement="many small graphs that each have a numeric label",
        setting_keys=(*_LABEL_SETTINGS, "readout", "batch_size"),
        label_type="number",
    ),
}
