"""The graph network's settings: the message paths between its node, edge and global states."""

from explorer.config.metadata import DatasetMetadata
from explorer.config.model_settings import get_default_batch_size
from explorer.config.setting import Setting, SettingGroup, SettingValues, collect_settings


# fmt: off
class GraphNetSettings(SettingGroup):
    node_to_node = Setting(
        "node_to_node", "Node → node", True, "Each node receives the sum of its neighbours' states.")
    node_to_edge = Setting(
        "node_to_edge", "Node → edge", True, "Each edge receives the sum of its two endpoints' states.")
    edge_to_node = Setting(
        "edge_to_node", "Edge → node", True, "Each node receives the sum of its incident edges' states.")
    node_to_global = Setting(
        "node_to_global", "Node → global", True, "The global state receives the sum of its graph's nodes.")
    edge_to_global = Setting(
        "edge_to_global", "Edge → global", True, "The global state receives the sum of its graph's edges.")
    global_to_node = Setting(
        "global_to_node", "Global → node", True, "Each node receives its graph's global state.")
    global_to_edge = Setting(
        "global_to_edge", "Global → edge", True, "Each edge receives its graph's global state.")
    pool_nodes = Setting(
        "pool_nodes", "Pool the nodes", True, "After the last layer, sum the node states into the readout.",
        is_applicable=lambda metadata, _: metadata.num_graphs > 0,
        requirement="data with a label for each graph")
    pool_edges = Setting(
        "pool_edges", "Pool the edges", True,
        "After the last layer, sum the edge states into the readout of their graph or of their endpoints.")
    edge_hidden = Setting(
        "edge_hidden", "Edge hidden units", 16, "The length of an edge's vector between layers.",
        1, 512, stops=(1, 2, 4, 8, 16, 32, 64, 128))
# fmt: on


GRAPHNET_SETTINGS = collect_settings(GraphNetSettings)

# Setting key → (source state, target state).
MESSAGE_PATHS = {
    GraphNetSettings.node_to_node.key: ("node", "node"),
    GraphNetSettings.node_to_edge.key: ("node", "edge"),
    GraphNetSettings.edge_to_node.key: ("edge", "node"),
    GraphNetSettings.node_to_global.key: ("node", "global"),
    GraphNetSettings.edge_to_global.key: ("edge", "global"),
    GraphNetSettings.global_to_node.key: ("global", "node"),
    GraphNetSettings.global_to_edge.key: ("global", "edge"),
}
# Setting key → the state that is pooled into the readout.
POOLING_PATHS = {GraphNetSettings.pool_nodes.key: "node", GraphNetSettings.pool_edges.key: "edge"}


def get_graphnet_defaults(metadata: DatasetMetadata, overrides: SettingValues) -> SettingValues:
    if metadata.num_graphs:
        return {
            "hidden": 32,
            "layers": 3,
            "dropout": 0.0,
            "epochs": 60,
            "lr": 0.003,
            "batch_size": get_default_batch_size(metadata, minimum=32),
        }
    return {"hidden": 32, "dropout": 0.7 if metadata.is_sparse else 0.1, "epochs": 100, "lr": 0.005}


def get_graphnet_encoder_defaults(task_defaults: SettingValues) -> SettingValues:
    """The MLPs need a lower learning rate than a linear layer."""
    return {"lr": 0.003}
