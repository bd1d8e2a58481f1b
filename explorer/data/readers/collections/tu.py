"""Converts the TU format (Morris et al., 2020) to a node table and an edge table."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.config import InputError
from explorer.config.limits import MAX_COUNTS, check_counts
from explorer.data.readers.files import InputFile
from explorer.data.readers.table import Table, build_table, format_cell

# The file of each part is called PREFIX_PART.txt.
REQUIRED_PARTS = ("A", "graph_indicator")
PARTS = (
    *REQUIRED_PARTS,
    *(f"{level}_{kind}" for level in ("graph", "node", "edge") for kind in ("labels", "attributes")),
)
GRAPH_COLUMN = "graph"
LABEL_COLUMN = "graph label"


def convert_tu(name: str, files: Mapping[str, InputFile]) -> tuple[Table, Table]:
    """Return the node and edge tables of `files`, whose keys are in PARTS."""
    line_counts = {part: _count_lines(file) for part, file in files.items()}
    num_nodes, num_edges = line_counts["graph_indicator"], line_counts["A"]
    for part in REQUIRED_PARTS:
        if not line_counts[part]:
            raise InputError(f"{files[part].name} is empty.")
    check_counts(name, nodes=num_nodes)
    if num_edges > 2 * MAX_COUNTS["edges"]:  # the format lists each edge in both directions
        check_counts(name, edges=num_edges / 2)
    check_counts(name, cells=sum(file.content.count(b",") + line_counts[key] for key, file in files.items()))

    graph_numbers = _read_indices(files["graph_indicator"], 1, num_nodes, "graph")[:, 0]
    num_graphs = int(graph_numbers.max())
    check_counts(name, graphs=num_graphs)
    if len(empty := np.setdiff1d(np.arange(1, num_graphs + 1), graph_numbers)):
        raise InputError(f"{files['graph_indicator'].name} assigns no node to graph {empty[0]}.")
    pairs = _read_indices(files["A"], 2, num_nodes, "node")
    node_columns = {GRAPH_COLUMN: graph_numbers, "id": np.arange(1, num_nodes + 1)}
    node_columns |= _read_level(files, "node", num_nodes)
    graph_columns = _read_level(files, "graph", num_graphs)
    check_counts(name, cells=num_nodes * len(graph_columns))
    node_columns |= {column: values[graph_numbers - 1] for column, values in graph_columns.items()}
    edge_columns = {"source": pairs[:, 0], "target": pairs[:, 1]} | _read_level(files, "edge", len(pairs))
    return build_table(name, node_columns.items(), "node"), build_table(name, edge_columns.items(), "edge")


def _count_lines(file: InputFile) -> int:
    content = file.content.strip()
    return content.count(b"\n") + 1 if content else 0


def _read_numbers(file: InputFile) -> np.ndarray:
    """Return the comma-separated numbers of `file` as [num_lines, width]."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # an empty file
            return np.loadtxt(io.BytesIO(file.content.strip()), delimiter=",", ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        cause = str(error).split(";")[0][:200].rstrip(".")
        raise InputError(f"{file.name} must hold comma-separated numbers: {cause}.") from None


def _read_indices(file: InputFile, width: int, maximum: int, noun: str) -> np.ndarray:
    values = _read_numbers(file)
    if values.shape[1] != width:
        raise InputError(f"{file.name} has {values.shape[1]} numbers per line; expected {width}.")
    is_valid = (values >= 1) & (values <= maximum) & (np.floor(values) == values)
    if len(invalid := np.argwhere(~is_valid)):
        row, column = invalid[0]
        raise InputError(
            f"{file.name}, line {row + 1}: {values[row, column]:g} is not a {noun} from 1 to {maximum}."
        )
    return values.astype(np.int64).reshape(-1, width)


def _read_level(files: Mapping[str, InputFile], level: str, row_count: int) -> dict[str, Any]:
    """Return the label and attribute columns of `level`, which is "graph", "node" or "edge"."""
    columns: dict[str, Any] = {}
    for kind in ("label", "attribute"):
        if (file := files.get(f"{level}_{kind}s")) is None:
            continue
        values = _read_numbers(file)
        if len(values) != row_count:
            raise InputError(
                f"{file.name} has {len(values):,} lines; expected {row_count:,}, one per {level}."
            )
        check_counts(file.name, features=values.shape[1])
        for index, cells in enumerate(values.T, start=1):
            column = f"{level} {kind}" if values.shape[1] == 1 else f"{level} {kind} {index}"
            columns[column] = _format_types(cells) if kind == "label" and level != "graph" else cells
    return columns


def _format_types(values: np.ndarray) -> np.ndarray:
    """Return discrete labels as text, such as "type 3", so that they are one-hot encoded."""
    levels, indices = np.unique(values, return_inverse=True)
    return np.array([f"type {format_cell(level)}" for level in levels], dtype=object)[indices]
