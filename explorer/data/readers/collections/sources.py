"""Reads the sources that are always a collection: directories, zips, graph sequences and dictionaries."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list, quote_text
from explorer.config.limits import check_counts
from explorer.data.messages import Message
from explorer.data.readers.accounting import reconcile_table
from explorer.data.readers.collections import bundles, objects, tu
from explorer.data.readers.collections.node_tables import GRAPH_ID_NAMES, normalize_ids, read_graph_ids
from explorer.data.readers.columns import read_ids
from explorer.data.readers.files import InputFile, read_file
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.source_tables import SourceTables
from explorer.data.readers.table import Table, convert_dataframe

_TABLE_NAMES = ("nodes", "edges", "graphs")


def read_collection_source(source: Any, options: ReaderOptions) -> SourceTables | None:
    """Return the tables of `source`, or None if it is not one of this module's sources."""
    if objects.is_graph_sequence(source):
        return objects.convert_graphs(source, options)
    if isinstance(source, Mapping):
        if not {"nodes", "edges"} <= source.keys() <= set(_TABLE_NAMES):
            raise InputError(
                f"A dict must have the keys nodes, edges and optionally graphs, not {format_list(source)}."
            )
        tables = {name: _read_named_table(item, options) for name, item in source.items()}
        paths = [item for item in source.values() if isinstance(item, str | os.PathLike)]
        files = tuple(str(Path(path).expanduser().absolute()) for path in paths)
        return replace(_combine_tables(tables, options), files=files, has_in_memory_input=True)
    if isinstance(source, InputFile) and source.name.lower().endswith(".zip"):
        name, location, members = source.name, source.name, bundles.list_zip_members(source)
    elif isinstance(source, str | os.PathLike) and str(source):
        path = Path(source).expanduser().absolute()
        name, location = os.path.basename(os.path.normpath(path)), str(path)  # noqa: PTH119 (collapses "..")
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a long name)
            members = bundles.list_directory_members(path)
        elif path.suffix.lower() == ".zip":
            members = bundles.list_zip_members(InputFile.from_path(path))
        else:
            return None
    else:
        return None
    return replace(_read_bundle(name, members, options), files=(location,))


def _read_bundle(name: str, members: list[bundles.Member], options: ReaderOptions) -> SourceTables:
    tu_members = _find_tu_members(name, members)
    selected = tu_members or _find_table_members(name, members)
    bundles.check_unpacked_size(name, selected.values())
    files = {key: member.read_file() for key, member in selected.items()}
    if tu_members:
        nodes, edges = tu.convert_tu(name, files)
        options = replace(options, graph_id=tu.GRAPH_COLUMN)
        if options.label is None and tu.LABEL_COLUMN in nodes.columns:
            options = replace(options, label=tu.LABEL_COLUMN)
        elif "graph attribute" in nodes.columns and options.label in (None, "graph attribute"):
            options = replace(options, label_type=options.label_type or "number")
        source = SourceTables(nodes, edges, options)
    else:
        source = _combine_tables(
            {key: _read_named_table(file, options) for key, file in files.items()}, options
        )
    assert source.nodes is not None
    messages = list(source.nodes.messages)
    if unused := [member.path.name for member in members if member not in selected.values()]:
        messages.append(Message(f"Did not read {format_count(len(unused), 'file')}: {format_list(unused)}."))
    return replace(source, nodes=replace(source.nodes, messages=messages))


def _read_named_table(source: Any, options: ReaderOptions) -> Table:
    """A collection's tables are joined by column name, so each has a header."""
    if isinstance(source, pd.DataFrame):
        return convert_dataframe("the DataFrame", source)
    if not isinstance(source, InputFile | str | os.PathLike):
        raise InputError(f"A table must be a DataFrame or a path, not a {type(source).__name__}.")
    file = source if isinstance(source, InputFile) else InputFile.from_path(Path(source))
    return reconcile_table(read_file(file, ReaderOptions(encoding=options.encoding, header=True))[0])


def _find_tu_members(name: str, members: list[bundles.Member]) -> dict[str, bundles.Member]:
    """Return the members of the only TU data set by part, or an empty dictionary if there is none."""
    by_path = {str(member.path): member for member in members}
    suffixes = [f"_{part}.txt" for part in tu.REQUIRED_PARTS]
    prefixes = {path.removesuffix(suffix) for path in by_path for suffix in suffixes if path.endswith(suffix)}
    if len(prefixes) > 1:
        raise InputError(f"{name} holds several TU data sets: {format_list(sorted(prefixes))}. Select one.")
    if not prefixes:
        return {}
    prefix = prefixes.pop()
    for suffix in suffixes:
        if prefix + suffix not in by_path:
            raise InputError(f"{name} lacks {prefix}{suffix}, which the TU format requires.")
    return {part: by_path[path] for part in tu.PARTS if (path := f"{prefix}_{part}.txt") in by_path}


def _find_table_members(name: str, members: list[bundles.Member]) -> dict[str, bundles.Member]:
    selected = {}
    for table_name in _TABLE_NAMES:
        matches = [member for member in members if member.path.name.lower().split(".")[0] == table_name]
        if len(matches) > 1:
            paths = [str(member.path) for member in matches]
            raise InputError(f"{name} has several tables of {table_name}: {format_list(paths)}.")
        if matches:
            selected[table_name] = matches[0]
    if not selected.keys() >= {"nodes", "edges"}:
        raise InputError(
            f"{name} holds neither a TU data set (NAME_A.txt and NAME_graph_indicator.txt) "
            "nor tables called nodes and edges, such as nodes.csv and edges.csv."
        )
    return selected


def _combine_tables(tables: Mapping[str, Table], options: ReaderOptions) -> SourceTables:
    """Repeat the columns of the optional table "graphs" on the nodes of each graph."""
    nodes, edges = tables["nodes"], tables["edges"]
    if (graphs := tables.get("graphs")) is None:
        return SourceTables(nodes, edges, options)
    column = nodes.require_column(options.graph_id or [*nodes.find_columns(GRAPH_ID_NAMES), "graph_id"][0])
    id_column = graphs.match_column(column) or graphs.match_column("id") or graphs.require_column(column)
    check_counts(graphs.name, graphs=len(graphs), cells=len(nodes) * len(graphs.columns))
    node_graph_ids = read_graph_ids(nodes, column)
    rows = pc.index_in(node_graph_ids, normalize_ids(read_ids(graphs, id_column)))
    if rows.null_count:
        row = pc.index(rows.is_null(), True).as_py()
        graph_id = quote_text(node_graph_ids[row].as_py())
        raise InputError(f"{nodes.format_location(row)}: the graph {graph_id} is not in {graphs.name}.")
    messages = [*nodes.messages, *graphs.messages]
    if len(empty_rows := np.setdiff1d(np.arange(len(graphs)), rows.to_numpy())):
        example = graphs.format_cell_example(graphs.columns[id_column][empty_rows[0]].as_py(), empty_rows[0])
        text = f"left out {format_count(len(empty_rows), 'graph')} without nodes, such as {example}."
        messages.append(Message(text, "warning", omitted_counts={"graph": len(empty_rows)}))
    columns = dict(nodes.columns)
    for name, cells in graphs.columns.items():
        if name != id_column:
            while name in columns:
                name = f"graph {name}"
            columns[name] = cells.take(rows)
    nodes = Table(nodes.name, columns, nodes.row_numbers, nodes.row_unit, messages)
    return SourceTables(nodes, edges, replace(options, graph_id=column))
