"""`Explanation`, the library's view of one prediction's attributions, and the parsing of its arguments."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from explorer.analysis.explanations.records import METHOD_LABELS, Attributions, ExplanationRequest, Fidelity
from explorer.config import InputError
from explorer.config.formatting import format_list, quote_text
from explorer.config.run_spec import get_entry
from explorer.data.graph_types import get_graph_nodes
from explorer.data.preprocessed import PreprocessedDataset
from explorer.exports.figure import Figure, render_figure
from explorer.training.run import Run
from explorer.visualization import explanation_plots as plots
from explorer.visualization.run_scenes import build_graph_scene

_HTML_ROW_COUNT = 5


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The attributions of one prediction. A positive value is evidence for the class or link."""

    run: Run
    attributions: Attributions

    @cached_property
    def edges(self) -> pd.DataFrame:
        """`source`, `target` and `attribution`, by descending magnitude. Omitted edges have attribution 0."""
        values, ids = self.attributions.edge_values, np.array(self.run.data.ids, dtype=object)
        sources, targets = ids[self.attributions.edge_index[:, values != 0]]
        return pd.DataFrame({"source": sources, "target": targets, "attribution": values[values != 0]})

    @cached_property
    def features(self) -> pd.DataFrame:
        """`feature` and `attribution` for every feature, by descending magnitude."""
        table = pd.DataFrame(
            {"feature": self.run.data.feature_names, "attribution": self.attributions.feature_values}
        )
        return table.sort_values("attribution", key=np.abs, ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def nodes(self) -> pd.DataFrame | None:
        """`node`, `name` and `attribution` for a whole graph's integrated gradients, or else None."""
        data, values = self.run.data, self.attributions.node_values
        if values is None:
            return None
        indices = get_graph_nodes(data, self.attributions.request.rows[0])
        rows = [(data.ids[index], data.display_names[index]) for index in indices]
        table = pd.DataFrame(rows, columns=["node", "name"]).assign(attribution=values)
        return table.sort_values("attribution", key=np.abs, ascending=False, kind="stable", ignore_index=True)

    @property
    def top_edges(self) -> pd.DataFrame:
        """The rows of `edges` that `fidelity` removes or keeps."""
        return self.edges.iloc[self.attributions.top_edges]

    @property
    def fidelity(self) -> Fidelity:
        return self.attributions.fidelity

    @property
    def label(self) -> str | None:
        """The explained class, or None for a number or a link."""
        index = self.attributions.class_index
        return None if index is None else self.run.data.classes[index]

    def plot(self, max_edges: int | None = None) -> Figure:
        """Return the explanatory subgraph: the `max_edges` edges of largest |attribution|."""
        if max_edges is not None:
            check_count("max_edges", max_edges)
        scene = build_graph_scene(self.run, self.run.get_snapshot())
        return render_figure(plots.build_explanation_scene(scene, self.run, self.attributions, max_edges))

    def __repr__(self) -> str:
        return (
            f"<Explanation of {plots.describe_target(self.run, self.attributions)}: {len(self.edges)} edges>"
        )

    def _repr_html_(self) -> str:
        run, attributions = self.run, self.attributions
        columns = ["fidelity", plots.get_prediction_label(run)]
        fidelity = pd.DataFrame(plots.list_fidelity_rows(run, attributions), columns=columns)
        tables = "".join(
            table.head(_HTML_ROW_COUNT).to_html(index=False, border=0, float_format="{:+.3g}".format)
            for table in (fidelity, self.edges, self.nodes, self.features)
            if table is not None
        )
        method = (
            f"{METHOD_LABELS[attributions.request.method]} ({plots.get_attribution_unit(run, attributions)})"
        )
        return (
            f"<p><b>Why {escape(plots.describe_target(run, attributions))}.</b> {escape(method)}</p>"
            f'<div style="display:flex;flex-wrap:wrap;gap:2em;align-items:start">{tables}</div>'
        )


def parse_request(
    run: Run, targets: dict[str, Any], label: Any, method: str, top_k: int
) -> ExplanationRequest:
    """Validate the arguments of `explain_prediction`. `targets` holds its `node`, `link` and `graph`."""
    data, task = run.data, run.spec.task_info
    if not (task.predicts_labels or task.predicts_links):
        raise InputError(f"The task {run.spec.task!r} makes no prediction to explain.")
    name = "link" if task.predicts_links else "graph" if task.is_graph_level else "node"
    if [key for key, value in targets.items() if value is not None] != [name]:
        raise InputError(f"For the task {run.spec.task!r}, pass {name}= and none of the other targets.")
    target = targets[name]
    if task.predicts_links:
        is_pair = isinstance(target, tuple | list | np.ndarray) and len(target) == 2
        rows = tuple(find_node(data, node) for node in target) if is_pair else ()
        if len(set(rows)) != 2:
            raise InputError(f"link must be a pair of two different nodes, not {target!r}.")
    elif task.is_graph_level:
        rows = (_find_graph(data, target),)
    else:
        rows = (find_node(data, target),)
    get_entry(method, METHOD_LABELS, "method")
    check_count("top_k", top_k)
    return ExplanationRequest(rows, None if label is None else _find_class(run, label), method, int(top_k))


def find_node(data: PreprocessedDataset, node: Any) -> int:
    """Return the index of the node whose id or unique name is `node`.

    An integer is a row index only if no id is an integer, so that a mistyped id never selects another node.
    """
    node = node.item() if getattr(node, "ndim", None) == 0 else node  # a NumPy or torch scalar
    if (index := data.index_by_id.get(str(node))) is not None:
        return index
    matches = [index for index, name in enumerate(data.display_names) if name == str(node)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        ids = format_list([data.ids[index] for index in matches], 5)
        raise InputError(f"Several nodes are called {quote_text(str(node))}. Pass one of their ids: {ids}.")
    if isinstance(node, int) and 0 <= node < data.num_nodes and not any(map(str.isdecimal, data.ids)):
        return node
    examples = format_list(data.ids, 3)
    raise InputError(f"There is no {data.node_noun} called {quote_text(str(node))}. The ids are {examples}.")


def check_count(name: str, value: Any) -> None:
    """Raise InputError unless the argument `name` is a positive integer."""
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a positive integer, not {value!r}.")


def _find_graph(data: PreprocessedDataset, graph: Any) -> int:
    """An integer is an index. A string is an id, or else a unique name."""
    if isinstance(graph, Integral) and 0 <= int(graph) < len(data.labels):
        return int(graph)
    for texts in (data.graph_ids, data.graph_names):
        if isinstance(graph, str) and texts and texts.count(graph) == 1:
            return texts.index(graph)
    raise InputError(
        f"graph must be an index from 0 to {len(data.labels) - 1}, or an id or unique name, not {graph!r}."
    )


def _find_class(run: Run, label: Any) -> int:
    classes = list(run.data.classes) if run.spec.task_info.predicts_labels else []
    if not classes:
        raise InputError(f"label={label!r} does not apply: the task {run.spec.task!r} predicts no class.")
    label = label.item() if getattr(label, "ndim", None) == 0 else label
    if str(label) not in classes:
        raise InputError(f"label={label!r} is not a class. The classes are {format_list(classes, 12)}.")
    return classes.index(str(label))
