"""Shows a layer's formula with one node's values: as an HTML table, and as edge labels on the graph."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.formula import (
    Column,
    Formula,
    LayerFormula,
    compute_formula,
    describe_missing_formula,
    get_layer_formula,
)
from explorer.analysis.hops import compute_hop_distances
from explorer.config import RunSpec
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization import palette
from explorer.visualization.formatting import truncate_text
from explorer.visualization.layers.common import FADED_OPACITY, format_node, highlight_nodes, replace_edges
from explorer.visualization.layers.neighborhood import select_viewport
from explorer.visualization.run_scenes import build_graph_scene
from explorer.visualization.scene import CanvasFrame, LegendEntry

_NEGATIVE_COLOR, _, _POSITIVE_COLOR = palette.DIVERGING


class LayerPosition(NamedTuple):
    """Identifies one unit of one layer. All indices start at 0."""

    layer: int
    unit: int | None = None  # None selects the largest unit
    head: int = 0


def get_num_heads(spec: RunSpec, layer: int) -> int:
    layer_formula = get_layer_formula(spec)
    return layer_formula.get_num_heads(spec, layer) if layer_formula else 1


def is_output_layer(spec: RunSpec, layer: int) -> bool:
    """Return whether `layer` produces the model's outputs, which it does not if a linear head follows."""
    return layer == spec.layers - 1 and not spec.model_info.has_output_head


def format_unit_name(run: Run, layer: int, unit: int) -> str:
    if not is_output_layer(run.spec, layer):
        return f"unit {unit + 1}"
    classes = run.dataset.classes
    return f"score for {truncate_text(classes[unit], 22)}" if classes else "output"


def render_formula_html(run: Run, snapshot: Snapshot, node: int, position: LayerPosition) -> str:
    """Return the equation and a table of its terms, or a notice if the model has no formula."""
    layer_formula = get_layer_formula(run.spec)
    if layer_formula is None:
        return f'<p class="text notice">{escape(describe_missing_formula(run.spec))}</p>'
    formula = run.analyze(snapshot, compute_formula, node, *position)
    extra_values = [term.value for term in formula.extra_terms]
    values = [*formula.terms.tolist(), formula.omitted_sum, *extra_values, formula.pre_activation]
    max_magnitude = max(map(abs, values)) or 1.0
    wide_cell_tag = f'<td colspan="{len(formula.columns) + 1}">'

    def render_row(label: str, value: float, cells: Sequence[str] = (), css_class: str = "term") -> str:
        label_cell = f"{'<td>' if cells else wide_cell_tag}{label}</td>"
        value_cells = [*cells, _format_number(value), _render_bar(value / max_magnitude)]
        return (
            f'<tr class="{css_class}">{label_cell}{"".join(f"<td>{cell}</td>" for cell in value_cells)}</tr>'
        )

    rows = []
    for index, label in enumerate(_render_source_labels(run, snapshot, node, formula.sources)):
        cells = [_style_cell(column, _format_number(column.values[index])) for column in formula.columns]
        rows.append(render_row(label, formula.terms[index], cells))
    if formula.omitted_count:
        cells = [
            "" if weight is None else _style_cell(column, f"Σ {_format_number(weight)}")
            for column, weight in zip(formula.columns, formula.omitted_weights, strict=True)
        ]
        rows.append(render_row(f"and {formula.omitted_count:,} more", formula.omitted_sum, cells))
    if subtotal_label := layer_formula.get_subtotal_label(run.spec):
        subtotal = float(formula.terms.sum()) + formula.omitted_sum
        rows.append(render_row(subtotal_label, subtotal, css_class="part"))
    rows += [render_row(term.label, term.value) for term in formula.extra_terms]
    unit_name = escape(format_unit_name(run, position.layer, formula.unit))
    rows.append(render_row(f"= {unit_name}", formula.pre_activation, css_class="total"))
    description, result = _describe_result(run, snapshot, node, position.layer, layer_formula, formula)
    rows.append(f"<tr>{wide_cell_tag}{description}</td><td>{result}</td><td></td></tr>")

    column_titles = [_style_cell(column, column.title) for column in formula.columns]
    titles = [layer_formula.source_title, *column_titles, formula.term_title, ""]
    header = "".join(f"<th>{title}</th>" for title in titles)
    content = (
        f"<p>{layer_formula.format_equation(run.spec)}</p><table><tr>{header}</tr>{''.join(rows)}</table>"
    )
    return f'<div class="data-table formula" style="--weight:{palette.MODEL}">{content}</div>'


def draw_formula_terms(
    run: Run, snapshot: Snapshot, node: int, zoomed: bool, position: LayerPosition
) -> CanvasFrame:
    """Draw each term of the formula table on the edge from its source to `node`."""
    data, graph = run.data, build_graph_scene(run, snapshot)
    if get_layer_formula(run.spec) is None:
        scene = select_viewport(data, node, zoomed, 1).crop_scene(graph)
        return CanvasFrame([scene], describe_missing_formula(run.spec))
    formula = run.analyze(snapshot, compute_formula, node, *position)
    targets = np.full(len(formula.sources), node)
    term_edges = np.stack([formula.sources, targets])
    is_source = np.isin(data.edge_index, formula.sources)
    has_term = ((data.edge_index == node) & is_source[::-1]).any(axis=0)
    other_edges = data.edge_index[:, ~has_term]

    def build_edge_values(other_value: float, term_values: np.ndarray | float) -> np.ndarray:
        other_values = np.full(other_edges.shape[1], other_value)
        return np.append(other_values, np.broadcast_to(term_values, len(formula.terms)))

    magnitudes = np.abs(formula.terms)
    term_widths = 0.5 + 6 * magnitudes / (magnitudes.max(initial=0) or 1)
    scene = replace_edges(
        highlight_nodes(graph, compute_hop_distances(data, node) <= 1),
        np.hstack([other_edges, term_edges]),
        [
            LegendEntry("positive term", _POSITIVE_COLOR, "line"),
            LegendEntry("negative term", _NEGATIVE_COLOR, "line"),
        ],
        edge_palette=[_NEGATIVE_COLOR, _POSITIVE_COLOR],
        edge_color=build_edge_values(-1, formula.terms >= 0),
        edge_width=build_edge_values(1, term_widths),
        edge_opacity=build_edge_values(FADED_OPACITY, 0.9),
        edge_value=build_edge_values(np.nan, formula.terms),
        edge_wave=build_edge_values(-1, 0),
    )
    caption = (
        f"What each neighbour adds to {format_node(data, node)}: layer {position.layer + 1}, "
        f"{format_unit_name(run, position.layer, formula.unit)}, "
        f"which comes to {_format_number(formula.pre_activation)}."
    )
    viewport = select_viewport(data, node, zoomed, 1, hub_neighbors=formula.sources)
    if formula.omitted_count:
        caption += (
            f" The {formula.omitted_count:,} smaller terms sum to {_format_number(formula.omitted_sum)}."
        )
        viewport = viewport._replace(remainder_value=formula.omitted_sum)
    return CanvasFrame([viewport.crop_scene(scene)], caption)


def _render_source_labels(run: Run, snapshot: Snapshot, node: int, sources: np.ndarray) -> list[str]:
    """Return each source's name, after a marker in the colours that it has on the canvas."""
    scene = build_graph_scene(run, snapshot)
    assert scene.fill is not None and scene.ring is not None
    colors = [*scene.palette, palette.NEUTRAL]  # The colour index −1 selects NEUTRAL.
    labels = []
    for source in sources:
        style = f"background:{colors[scene.fill[source]]};border-color:{colors[scene.ring[source]]}"
        name = "itself" if source == node else escape(truncate_text(run.data.display_names[source], 14))
        labels.append(f'<span class="node" style="{style}"></span>{name}')
    return labels


def _describe_result(
    run: Run, snapshot: Snapshot, node: int, layer: int, layer_formula: LayerFormula[Any], formula: Formula
) -> tuple[str, str]:
    """Return a description of what is applied to the pre-activation, and the formatted result."""
    if not is_output_layer(run.spec, layer):
        activation = layer_formula.describe_activation(run.spec, layer)
        return f"→ the new state, after {activation}", _format_number(formula.output)
    output = snapshot.outputs[node, formula.unit]
    if run.data.classes:
        return "→ its probability, by softmax over the classes", f"{output:.1%}"
    return "→ the prediction, in the label's units", _format_number(output)


def _style_cell(column: Column, content: str) -> str:
    return f"<i>{content}</i>" if column.is_edge_weight else content


def _format_number(value: float) -> str:
    # Adding 0.0 turns a negative zero into zero.
    text = str(value) if isinstance(value, np.integer) else f"{value + 0.0:.3g}"
    return text.replace("-", "−")


def _render_bar(fraction: float) -> str:
    """Return a bar that extends from the centre of its cell, for `fraction` in [−1, 1]."""
    geometry = f"margin-left:{50 + 50 * min(fraction, 0):.0f}%;width:{50 * min(abs(fraction), 1):.0f}%"
    return f'<div style="{geometry};background:{_NEGATIVE_COLOR if fraction < 0 else _POSITIVE_COLOR}"></div>'
