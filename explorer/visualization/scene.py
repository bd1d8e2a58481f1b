"""What the canvas can draw: positions, colours, widths and labels, independent of any model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from explorer.data.dataset import create_empty_edge_index
from explorer.visualization.palette import NEUTRAL

type Marker = Literal["dot", "ring", "square", "cross", "line", "dashed", "ramp", "bar", "hatched", "tick"]


class LegendEntry(NamedTuple):
    label: str
    color: str = NEUTRAL  # for the "ramp" marker, several colours joined by commas
    marker: Marker = "dot"


class TooltipField(NamedTuple):
    """One line of the node tooltips. It is omitted for a node whose value is NaN, or whose category is −1."""

    label: str
    values: np.ndarray  # [num_nodes]: numbers, or indices into `categories`
    categories: Sequence[str] | None = None


@dataclass(frozen=True, kw_only=True)
class Scene:
    """A graph to draw. A colour is an index into its palette, or −1 for NEUTRAL. None selects the default.

    A new array field also needs an entry in `extract_subgraph` and in `serialization.py`.
    """

    title: str = ""
    ids: Sequence[str]  # a click selects the id; of nodes that share one, the first shows the selection
    names: Sequence[str] | None = None
    positions: np.ndarray | None = None  # [num_nodes, 2] on any scale; by default a force-directed layout
    layout_edge_index: np.ndarray | None = None  # the edges of that layout; by default `edge_index`
    bounds: tuple[float, float, float, float] | None = None  # left, top, right, bottom; by default all nodes
    max_stretch: float = 1.4  # the largest ratio between the scales of the two axes; 1 preserves distances

    # Arrays of shape [num_nodes].
    palette: Sequence[str] = ()
    fill: np.ndarray | None = None
    ring: np.ndarray | None = None
    size: np.ndarray | None = None  # relative to the default radius
    opacity: np.ndarray | None = None
    square_mask: np.ndarray | None = None  # training nodes
    cross_mask: np.ndarray | None = None  # wrong predictions
    label_mask: np.ndarray | None = None  # nodes whose names are drawn; by default all, if they fit
    symbols: Sequence[str] | None = None  # short texts that are drawn on the nodes, such as elements
    tooltip_fields: Sequence[TooltipField] = ()

    # [2, num_edges] as (source, target), self-loops allowed; then arrays of shape [num_edges].
    edge_index: np.ndarray = field(default_factory=create_empty_edge_index)
    directed: bool = False
    edge_palette: Sequence[str] = ()
    edge_color: np.ndarray | None = None
    edge_width: np.ndarray | None = None  # in pixels
    edge_opacity: np.ndarray | None = None
    edge_dashed: np.ndarray | None = None  # boolean
    edge_order: np.ndarray | None = None  # 2 and 3 add parallel lines, and 1.5 adds a dashed one
    edge_wave: np.ndarray | None = None  # the animation step in which a message crosses the edge; −1 for none
    edge_value: np.ndarray | None = None  # drawn on the edge if it fits; NaN for none

    legend: Sequence[LegendEntry] = ()
    relative_width: float = 1  # compared with the other panes of the frame
    sets_pick: bool = False  # a click sets the URL parameter `pick` instead of `node`

    @property
    def num_nodes(self) -> int:
        return len(self.ids)

    @property
    def num_edges(self) -> int:
        return self.edge_index.shape[1]

    @property
    def display_names(self) -> Sequence[str]:
        return self.names or self.ids

    def extract_subgraph(self, node_indices: np.ndarray, edge_mask: np.ndarray | None = None) -> Scene:
        """Return the subgraph induced by `node_indices`, restricted to the edges in `edge_mask` if given."""
        new_index = np.full(self.num_nodes, -1)
        new_index[node_indices] = np.arange(len(node_indices))
        is_kept = (new_index[self.edge_index] >= 0).all(axis=0)
        if edge_mask is not None:
            is_kept &= edge_mask
        layout_edge_index = self.layout_edge_index
        if layout_edge_index is not None:
            relabeled = new_index[layout_edge_index]
            layout_edge_index = relabeled[:, (relabeled >= 0).all(axis=0)]
        return replace(
            self,
            ids=[self.ids[node] for node in node_indices],
            names=None if self.names is None else [self.names[node] for node in node_indices],
            symbols=None if self.symbols is None else [self.symbols[node] for node in node_indices],
            positions=_index_optional(self.positions, node_indices),
            layout_edge_index=layout_edge_index,
            fill=_index_optional(self.fill, node_indices),
            ring=_index_optional(self.ring, node_indices),
            size=_index_optional(self.size, node_indices),
            opacity=_index_optional(self.opacity, node_indices),
            square_mask=_index_optional(self.square_mask, node_indices),
            cross_mask=_index_optional(self.cross_mask, node_indices),
            label_mask=_index_optional(self.label_mask, node_indices),
            tooltip_fields=[item._replace(values=item.values[node_indices]) for item in self.tooltip_fields],
            edge_index=new_index[self.edge_index[:, is_kept]],
            edge_color=_index_optional(self.edge_color, is_kept),
            edge_width=_index_optional(self.edge_width, is_kept),
            edge_opacity=_index_optional(self.edge_opacity, is_kept),
            edge_dashed=_index_optional(self.edge_dashed, is_kept),
            edge_order=_index_optional(self.edge_order, is_kept),
            edge_wave=_index_optional(self.edge_wave, is_kept),
            edge_value=_index_optional(self.edge_value, is_kept),
        )


@dataclass(frozen=True, kw_only=True)
class BarChart:
    """Horizontal bars with values from 0 to 1. A click sets the URL parameter `pick` to the bar's id."""

    title: str = ""
    ids: Sequence[str]
    values: np.ndarray
    ticks: np.ndarray | None = None  # [num_bars, num_ticks]: further values, marked along each bar
    reference_values: np.ndarray | None = None  # [num_bars]: drawn as a thin neutral bar under each bar
    palette: Sequence[str] = ()
    fill: np.ndarray | None = None
    hatch_mask: np.ndarray | None = None
    zero_label: str = ""  # drawn instead of a bar of length zero
    legend: Sequence[LegendEntry] = ()
    relative_width: float = 1


type Pane = Scene | BarChart


class CanvasFrame(NamedTuple):
    """What the canvas shows for one snapshot: panes side by side, under a caption."""

    panes: Sequence[Pane]
    caption: str = ""


def fill_default(values: np.ndarray | None, default: float, count: int) -> np.ndarray:
    """Return an optional array of a pane, or `count` copies of `default` if it is None."""
    return np.full(count, default) if values is None else values


def _index_optional(values: np.ndarray | None, selector: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[selector]
