"""The model registry. A built-in model is a file in `explorer.models` and an entry in `MODELS`."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from explorer.config import memory
from explorer.config.data_settings import DATA_SETTINGS
from explorer.config.glgnn import GLGNN_SETTINGS, get_glgnn_defaults
from explorer.config.graphnet import GRAPHNET_SETTINGS, get_graphnet_defaults, get_graphnet_encoder_defaults
from explorer.config.metadata import DatasetMetadata
from explorer.config.model_settings import (
    MODEL_SETTINGS,
    get_basic_defaults,
    get_gat_defaults,
    get_gat_defaults_with_layer_options,
    get_gat_encoder_defaults,
    get_gcn_defaults,
    get_sage_defaults,
)
from explorer.config.setting import Setting, SettingValues
from explorer.config.tasks import TASK_SETTINGS, TASKS

SETTINGS = DATA_SETTINGS | MODEL_SETTINGS | GLGNN_SETTINGS | GRAPHNET_SETTINGS | TASK_SETTINGS
BUILTIN_SETTING_KEYS = frozenset(SETTINGS)

_COMMON_SETTINGS = (
    *("size", "homophily", "signal", "noise_features", "noise_edges", "missing_edges", "rewire"),
    *("epochs", "lr", "hidden", "dropout", "weight_decay"),
)
FIXED_GRAPH_SETTINGS = ("layers", "knn", "unseen")
NODE_TASKS = ("node", "regression")
GRAPH_TASKS = ("graph", "graph_regression")  # `PooledModel` adds these to a node-level model
_ENCODER_TASKS = (*NODE_TASKS, "link", "embedding")

# The models that the graph ablation compares a run with.
NO_GRAPH_BASELINE, FIXED_GRAPH_BASELINE, LEARNED_GRAPH_BASELINE = "mlp", "gcn", "glgnn"


@dataclass(frozen=True)
class ModelInfo:
    """A model's registry entry. Generic code reads these fields and never branches on the model's key.

    A hook is a "module:attribute" string for `pkgutil.resolve_name`, so that the registry imports no panel.
    """

    label: str
    # (graph, out_channels, spec) → Model. A "module:Class" string keeps torch out of the server process.
    factory: str | Callable[..., Any]
    setting_keys: tuple[str, ...]  # in addition to the settings of every run
    tasks: tuple[str, ...]
    # (metadata, the user's settings) → the defaults that differ from the declared ones
    get_defaults: Callable[[DatasetMetadata, SettingValues], SettingValues] = get_basic_defaults
    _: KW_ONLY
    # The defaults of a task that learns embeddings → this model's changes to them
    get_encoder_defaults: Callable[[SettingValues], SettingValues] = lambda task_defaults: {}
    page: str | None = None  # URL path of the model's page
    page_order: int = 100  # position among the model pages in the navigation bar

    declared_settings: tuple[Setting[Any], ...] = ()  # added to `SETTINGS` when the model is registered
    excluded_setting_keys: tuple[str, ...] = ()  # settings of every run, or of a task, that this model lacks
    memory_factors: memory.MemoryTerms = memory.DEFAULT_FACTORS
    requires_pyg: bool = False
    is_user_code: bool = False  # a saved model or a script cannot recreate it
    # The data fingerprint of a trained model. Its settings are exactly `get_defaults`, and cannot be changed.
    pretrained_on: str | None = None

    uses_graph: bool = True
    learns_graph: bool = False
    selects_features: bool = False
    has_attention: bool = False  # attention coefficients on edges
    samples_neighbors: bool = False
    has_output_head: bool = False  # a linear layer follows the last message-passing layer
    has_link_head: bool = False  # on the link task, it normalises its outputs itself
    has_global_state: bool = False  # every node's output can depend on every other node
    has_fixed_graph_layers: bool = False  # a `BasicGNN` that the per-layer analyses support

    formula_hook: str | None = None  # the layer equation of the formula panel
    export_scene_hook: str | None = None  # (run, snapshot) → the Scene to export, or None for the default
    selection_summary_hook: str | None = None  # (run, snapshot, max_names) → text

    @property
    def short_label(self) -> str:
        """`label` without its parenthesised remark."""
        return self.label.partition(" (")[0]


# A task without a `default_model` defaults to the first model that supports it.
MODELS = {
    "gcn": ModelInfo(
        "GCN",
        "explorer.models.gcn:GCN",
        (*FIXED_GRAPH_SETTINGS, "normalisation", "residual", "root_weight", "layer_norm", "use_weights"),
        (*_ENCODER_TASKS, *GRAPH_TASKS),
        get_gcn_defaults,
        page="gcn",
        page_order=2,
        has_fixed_graph_layers=True,
        formula_hook="explorer.panels.gcn.formula:FORMULA",
    ),
    "gat": ModelInfo(
        "GAT",
        "explorer.models.gat:GAT",
        (*FIXED_GRAPH_SETTINGS, "residual", "root_weight", "layer_norm", "heads", "concat"),
        (*_ENCODER_TASKS, *GRAPH_TASKS),
        get_gat_defaults_with_layer_options,
        get_encoder_defaults=get_gat_encoder_defaults,
        page="gat",
        page_order=3,
        has_attention=True,
        has_fixed_graph_layers=True,
        formula_hook="explorer.panels.gat.formula:FORMULA",
        memory_factors=memory.GAT_FACTORS,
    ),
    "sage": ModelInfo(
        "GraphSAGE",
        "explorer.models.sage:GraphSAGE",
        (*FIXED_GRAPH_SETTINGS, "residual", "layer_norm", "aggregator", "fanout", "batch_size"),
        _ENCODER_TASKS,
        get_sage_defaults,
        page="graphsage",
        page_order=4,
        samples_neighbors=True,
        has_output_head=True,
        has_fixed_graph_layers=True,
        formula_hook="explorer.panels.sage.formula:FORMULA",
        memory_factors=memory.SAGE_FACTORS,
    ),
    "glgnn": ModelInfo(
        "GL-GNN",
        "explorer.models.glgnn:GLGNN",
        (*GLGNN_SETTINGS, "use_weights"),
        NODE_TASKS,
        get_glgnn_defaults,
        page="gl-gnn",
        page_order=5,
        learns_graph=True,
        selects_features=True,
        export_scene_hook="explorer.panels.glgnn.plots.scenes:build_export_scene",
        selection_summary_hook="explorer.panels.glgnn.plots.summaries:describe_selection",
        memory_factors=memory.GLGNN_FACTORS,
    ),
    "graphnet": ModelInfo(
        "Graph network",
        "explorer.models.graphnet:GraphNetwork",
        (*FIXED_GRAPH_SETTINGS, *GRAPHNET_SETTINGS, "use_weights"),
        (*NODE_TASKS, "link", *GRAPH_TASKS),
        get_graphnet_defaults,
        get_encoder_defaults=get_graphnet_encoder_defaults,
        excluded_setting_keys=("readout",),  # It has its own: `pool_nodes` and `pool_edges`.
        page="graph-network",
        page_order=6,
        has_link_head=True,
        has_global_state=True,
        memory_factors=memory.GRAPHNET_FACTORS,
    ),
    "mpnn": ModelInfo(
        "Message passing",
        "explorer.models.mpnn:MPNN",
        (*FIXED_GRAPH_SETTINGS, "aggregate"),
        (*NODE_TASKS, *GRAPH_TASKS),
        page="message-passing",
        page_order=1,
        has_fixed_graph_layers=True,
        formula_hook="explorer.panels.message_passing.formula:FORMULA",
        memory_factors=memory.MPNN_FACTORS,
    ),
    "gatv2": ModelInfo(
        "GATv2",
        "explorer.models.pyg.gatv2:GATv2",
        (*FIXED_GRAPH_SETTINGS, "heads", "concat"),
        (*NODE_TASKS, *GRAPH_TASKS),
        get_gat_defaults,
        requires_pyg=True,
        has_attention=True,
        memory_factors=memory.GATV2_FACTORS,
    ),
    "gin": ModelInfo(
        "GIN",
        "explorer.models.pyg.gin:GIN",
        FIXED_GRAPH_SETTINGS,
        (*NODE_TASKS, *GRAPH_TASKS),
        requires_pyg=True,
        memory_factors=memory.GIN_FACTORS,
    ),
    "mlp": ModelInfo(
        "MLP (no graph)",
        "explorer.models.mlp:MLP",
        ("layers",),
        (*NODE_TASKS, *GRAPH_TASKS),
        uses_graph=False,
    ),
}
BUILTIN_MODELS = frozenset(MODELS)


def register_model(key: str, info: ModelInfo) -> None:
    """Add a model at run time. A pickled `RunSpec` carries the entry, so workers can train the model too.

    Raises ValueError if `key` is taken or is unsafe in a URL or a comma-separated list, or if `info` names
    an unknown setting or task.
    """
    if not re.fullmatch(r"[\w.-]+", key):
        raise ValueError(f"The model key {key!r} may contain only letters, digits, '_', '.' and '-'.")
    if key in MODELS:
        raise ValueError(f"The model key {key!r} is already registered.")
    declared_keys = {setting.key for setting in info.declared_settings}
    if builtin_keys := sorted(declared_keys & BUILTIN_SETTING_KEYS):
        raise ValueError(f"declared_settings of the model {key!r} has built-in keys: {builtin_keys}.")
    if unknown_keys := sorted(set(info.setting_keys) - SETTINGS.keys() - declared_keys):
        raise ValueError(f"setting_keys of the model {key!r} has unknown keys: {unknown_keys}.")
    if unknown_tasks := sorted(set(info.tasks) - TASKS.keys()):
        raise ValueError(f"tasks of the model {key!r} has unknown tasks: {unknown_tasks}.")
    store_model(key, info)


def store_model(key: str, info: ModelInfo) -> None:
    """Add or replace an entry and its settings, without validation."""
    SETTINGS.update({setting.key: setting for setting in info.declared_settings})
    MODELS[key] = info


def unregister_model(key: str) -> None:
    """Remove a model that `register_model` added."""
    if key in BUILTIN_MODELS:
        raise ValueError(f"The built-in model {key!r} cannot be unregistered.")
    removed_settings = MODELS.pop(key).declared_settings
    for setting in removed_settings:
        del SETTINGS[setting.key]
    SETTINGS.update({setting.key: setting for info in MODELS.values() for setting in info.declared_settings})


def get_setting_keys(model: str, task: str) -> list[str]:
    """Return the setting keys of `model` on `task` in declaration order, regardless of the data set."""
    keys = {*_COMMON_SETTINGS, *MODELS[model].setting_keys, *TASKS[task].setting_keys}
    keys -= keys if MODELS[model].pretrained_on else set(MODELS[model].excluded_setting_keys)
    return [key for key in SETTINGS if key in keys and key not in TASKS[task].excluded_setting_keys]


def get_supported_tasks(metadata: DatasetMetadata, model: str | None = None) -> list[str]:
    """Return the tasks that apply to the data set and, if `model` is given, that it supports."""
    return [
        key
        for key, task in TASKS.items()
        if task.is_applicable(metadata) and (model is None or key in MODELS[model].tasks)
    ]


def get_supported_models(task: str, data_fingerprint: str | None = None) -> list[str]:
    """Return the models for `task`. A trained model is included only for its own `data_fingerprint`."""
    return [
        key
        for key, model in MODELS.items()
        if task in model.tasks and model.pretrained_on in (None, data_fingerprint)
    ]
