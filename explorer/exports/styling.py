"""Styles a scene for publication: which nodes and names appear, and what colour and size encode."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from explorer.analysis.communities import detect_communities
from explorer.config import InputError
from explorer.config.formatting import format_list, quote_text
from explorer.data.edges import build_adjacency
from explorer.data.preprocessed import PreprocessedDataset
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import palette
from explorer.visualization.run_scenes import build_class_legend, build_ramp_legend_entry
from explorer.visualization.scene import LegendEntry, Scene, TooltipField

COMMUNITY = "community"
_MAX_FEATURE_ATTRIBUTES = 200


@dataclass(frozen=True)
class ImageStyle:
    largest_component: bool = False
    label_count: int = 10  # how many of the largest nodes are labelled with their names
    color_by: str | None = None  # COMMUNITY or a key of `get_node_attributes`; None keeps the scene's colours
    size_by: str | None = None
    show_legend: bool = True


def get_node_attributes(scene: Scene, data: PreprocessedDataset) -> dict[str, TooltipField]:
    """Return the attributes that can set node colour, besides COMMUNITY. Numeric ones can also set size."""
    attributes = list(scene.tooltip_fields)
    if scene.num_edges:
        attributes.append(TooltipField("degree", _compute_degree(scene)))
    if data.scaler is not None and not data.is_sparse and (rows := _get_data_rows(scene, data)):
        columns = data.unscaled_features[rows, :_MAX_FEATURE_ATTRIBUTES].T
        attributes += map(TooltipField, data.feature_names, columns, strict=False)
    return {attribute.label: attribute for attribute in attributes if not np.isnan(attribute.values).all()}


def has_communities(scene: Scene, data: PreprocessedDataset) -> bool:
    return bool(data.num_edges and _get_data_rows(scene, data))


def apply_style(scene: Scene, run: Run, snapshot: Snapshot, style: ImageStyle) -> Scene:
    """Return `scene`, which must have positions, in `style`. Raises InputError for an unknown attribute."""
    attributes = get_node_attributes(scene, run.data)
    if style.color_by == COMMUNITY and COMMUNITY not in attributes and has_communities(scene, run.data):
        communities = run.analyze(snapshot, detect_communities)
        names = [f"community {index + 1}" for index in range(communities.max() + 1)]
        attributes[COMMUNITY] = TooltipField(COMMUNITY, communities[_get_data_rows(scene, run.data)], names)
    for name in (style.color_by, style.size_by):
        if name is not None and name not in attributes:
            available = format_list([COMMUNITY, *attributes], 12)
            raise InputError(f"The picture has no attribute {quote_text(name)}. It has {available}.")

    if style.color_by is not None:
        scene = _color_by_attribute(scene, attributes[style.color_by])
    priority = _compute_degree(scene)  # decides which nodes are labelled
    if style.size_by is not None:
        label, values, _ = attributes[style.size_by]
        low, high = np.nanmin(values), np.nanmax(values)
        priority = np.nan_to_num((values - low) / ((high - low) or 1))
        entry = LegendEntry(f"size: {label}, {low:.3g} to {high:.3g}")
        scene = replace(scene, size=0.6 + 1.6 * np.sqrt(priority), legend=[*scene.legend, entry])
    if style.largest_component and scene.num_edges:
        _, components = connected_components(build_adjacency(scene.edge_index, scene.num_nodes))
        node_indices = np.flatnonzero(components == np.bincount(components).argmax())
        scene, priority = scene.extract_subgraph(node_indices), priority[node_indices]
    if run.data.node_graph_index is None:  # in a graph collection, the existing labels are captions
        if scene.label_mask is not None:
            priority = priority + (priority.max() + 1) * scene.label_mask
        order = np.argsort(-priority, kind="stable")
        scene = replace(scene, label_mask=np.argsort(order) < style.label_count)
    return replace(scene, legend=scene.legend if style.show_legend else ())


def _get_data_rows(scene: Scene, data: PreprocessedDataset) -> list[int]:
    """Return the row in `data` of each node of `scene`, or [] if any node is not in `data`."""
    index_by_id = data.index_by_id
    return [index_by_id[node_id] for node_id in scene.ids] if index_by_id.keys() >= set(scene.ids) else []


def _compute_degree(scene: Scene) -> np.ndarray:
    return np.bincount(scene.edge_index.ravel(), minlength=scene.num_nodes)


def _color_by_attribute(scene: Scene, attribute: TooltipField) -> Scene:
    label, values, categories = attribute
    if categories is not None:
        colors, legend = palette.get_class_colors(len(categories)), build_class_legend(categories)
        fill = np.nan_to_num(values, nan=-1).astype(int)
    else:
        low, high = np.nanmin(values), np.nanmax(values)
        colors, legend = palette.build_color_ramp(), [build_ramp_legend_entry(label, low, high)]
        fill = palette.quantize_values(values, low, high)
    legend += [entry for entry in scene.legend if entry.marker in ("line", "dashed")]
    return replace(
        scene, palette=colors, fill=fill, ring=None, cross_mask=None, square_mask=None, legend=legend
    )
