"""Loads a `Dataset` from a built-in name, a file, a DataFrame, arrays, a NetworkX graph or a PyG `Data`.

The texts of the readers' messages are hashed into `Dataset.fingerprint`, which keys stored sweep journals,
so rewording one invalidates those journals. Error messages are not hashed.
"""

import os
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from explorer.config import InputError
from explorer.config.formatting import format_list
from explorer.data.dataset import Dataset
from explorer.data.datasets.registry import BUILTIN_DATASETS, load_builtin
from explorer.data.readers import adjacency, arrays, graphs, npz, pyg
from explorer.data.readers.accounting import reconcile_table
from explorer.data.readers.assemble import build_node_dataset
from explorer.data.readers.biadjacency import read_biadjacency_table
from explorer.data.readers.collections.dispatch import apply_encoder, build_if_collection
from explorer.data.readers.collections.encoder import CollectionEncoder
from explorer.data.readers.collections.objects import is_graph, is_graph_sequence
from explorer.data.readers.collections.sources import read_collection_source
from explorer.data.readers.edge_list import is_edge_list
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.files import InputFile, read_file
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.source_tables import SourceTables
from explorer.data.readers.table import Table, convert_dataframe

OPTION_NAMES = ("edges", *(field.name for field in fields(ReaderOptions)))


def load_dataset(source: Any, *, edges: Any = None, **options: Any) -> Dataset:
    """Load `source`, with the optional edge list `edges`. `options` are the fields of `ReaderOptions`."""
    if arrays.is_array_source(source) and not isinstance(source, tuple) and np.ndim(options.get("label", "")):
        source = (source, options.pop("label"))
    reader_options = parse_options(options)
    if not is_dataset_or_builtin(source):
        return build_dataset(read_source_tables(source, edges, reader_options))
    dataset = source if isinstance(source, Dataset) else load_builtin(source)
    if edges is not None or reader_options not in (ReaderOptions(), ReaderOptions(label=dataset.label_name)):
        raise InputError(
            f"{dataset.name} is already a data set. Data options apply only to files, DataFrames and graphs."
        )
    return dataset


def build_dataset(source_tables: SourceTables) -> Dataset:
    """Return the collection of graphs, the single graph or the plain table that `source_tables` hold."""
    collection = build_if_collection(source_tables)
    return build_node_dataset(source_tables) if collection is None else collection


def encode_collection(encoder: CollectionEncoder, source: Any, edges: Any = None, **options: Any) -> Dataset:
    """Load new graphs with the unscaled features of `encoder`. `source` may also list SMILES strings."""
    if encoder.smiles_column and isinstance(source, list | tuple | pd.Series):
        if not all(isinstance(item, str) for item in pd.Series(list(source), dtype=object).dropna()):
            raise InputError("The model was trained on molecules, so a list must hold SMILES strings.")
        source = pd.DataFrame({encoder.smiles_column: list(source)})
    elif is_graph(source) and not is_graph_sequence(source):
        source = [source]
    return apply_encoder(encoder, read_source_tables(source, edges, parse_options(options)))


def require_confirmed_label(dataset: Dataset) -> None:
    """Raise InputError, listing the candidates, if the label of `dataset` is a weak guess."""
    if candidates := dataset.label_candidates:
        raise ReaderError(
            f"The label column of {dataset.name} is ambiguous. "
            f"Candidates, best first: {format_list(candidates, 8)}.",
            OptionHint("label", "select one", f"--label (in Python, label={candidates[0]!r})"),
        )


def parse_options(options: Mapping[str, Any]) -> ReaderOptions:
    """Validate keyword `options`. A value of None selects the default."""
    specified = {name: value for name, value in options.items() if value is not None}
    if unknown := set(specified) - set(OPTION_NAMES):
        raise InputError(
            f"There is no data option called {unknown.pop()!r}. Valid options: {', '.join(OPTION_NAMES)}."
        )
    return ReaderOptions(**specified)


def is_dataset_or_builtin(source: Any) -> bool:
    """Return whether `source` is a `Dataset` or the name of a built-in one, and so needs no reader."""
    return isinstance(source, Dataset) or (isinstance(source, str) and source in BUILTIN_DATASETS)


def read_source_tables(source: Any, edges: Any, options: ReaderOptions) -> SourceTables:
    """Read the node and edge tables, without assigning roles. A PyG `source` completes `options`."""
    if collection := read_collection_source(source, options):
        if edges is not None:
            raise InputError("A collection already contains edges, so it accepts no separate edge list.")
        return collection
    edge_feature_columns: tuple[str, ...] = ()
    if pyg.is_pyg_data(source):
        table, edge_table, options, edge_feature_columns = pyg.convert_pyg(source, options)
    elif arrays.is_array_source(source):
        table, edge_table, options = arrays.convert_arrays(source, options, has_edges=edges is not None)
    else:
        # With separate edges, kind="adjacency" describes those.
        table, edge_table = _read_source(source, options if edges is None else replace(options, kind="table"))
        if npz.is_npz(table.name):
            options = npz.complete_options(table, options)
        elif edges is None and edge_table is None:
            if (pairs := read_biadjacency_table(table, options)) is not None:
                table, options = pairs, replace(options, kind="edges")
            else:
                table, edge_table = adjacency.read_adjacency_table(table, options) or (table, None)
    node_table: Table | None = table
    if edges is not None:
        if edge_table is not None:
            raise InputError(f"{table.name} already contains edges, so it accepts no separate edge list.")
        edge_table = _read_edge_source(edges, len(table), options)
    elif edge_table is None and is_edge_list(table, options):
        node_table, edge_table = None, table
    paths = [_get_path(item) for item in (source, edges) if item is not None]
    files = tuple(path for path in paths if path is not None)
    return SourceTables(
        None if node_table is None else reconcile_table(node_table),
        None if edge_table is None else reconcile_table(edge_table),
        options,
        files=files,
        has_in_memory_input=None in paths,
        edge_feature_columns=edge_feature_columns,
    )


def _read_edge_source(source: Any, node_count: int, options: ReaderOptions) -> Table:
    """Read a separate edge list, adjacency matrix or graph.

    `options.header` describes the node table, so it applies here only if the list is unreadable without it.
    """
    if arrays.is_array_source(source) and not isinstance(source, tuple):
        return arrays.convert_edge_source(source, node_count, options)
    kind = None if options.kind == "table" else options.kind
    edge_options = ReaderOptions(kind=kind, encoding=options.encoding, decimal=options.decimal)
    try:
        return _read_edge_table(source, edge_options)
    except InputError:
        if options.header is None:
            raise
        return _read_edge_table(source, replace(edge_options, header=options.header))


def _read_edge_table(source: Any, options: ReaderOptions) -> Table:
    table, edge_table = _read_source(source, options)
    if edge_table is None:
        table, edge_table = adjacency.read_adjacency_table(table, options, is_edge_source=True) or (
            table,
            None,
        )
    return table if edge_table is None else graphs.discard_node_table(table, edge_table)


def _get_path(source: Any) -> str | None:
    """Return the absolute path or the uploaded name of `source`, or None for an in-memory object."""
    if isinstance(source, InputFile | Table):
        return source.name
    return str(Path(source).expanduser().absolute()) if isinstance(source, str | os.PathLike) else None


def _read_source(source: Any, options: ReaderOptions) -> tuple[Table, Table | None]:
    if isinstance(source, Table):  # of a stored upload
        return source, None
    if isinstance(source, str | os.PathLike):
        if not os.path.exists(Path(source).expanduser()):  # noqa: PTH110 (Path.exists raises on a long name)
            builtin_names = ", ".join(BUILTIN_DATASETS)
            raise InputError(f"There is no file {source}. The built-in data sets are {builtin_names}.")
        source = InputFile.from_path(Path(source))
    if isinstance(source, InputFile):
        return read_file(source, options)
    if isinstance(source, pd.DataFrame):
        return convert_dataframe("the DataFrame", source.T if options.transpose else source), None
    if pyg.is_pyg_data(source):
        raise InputError("A PyG Data cannot be a separate edge list. Pass it as the data.")
    if hasattr(source, "adj") and hasattr(source, "nodes"):
        return graphs.convert_networkx(str(source.name or "the graph"), source)
    raise InputError(
        f"A {type(source).__name__} cannot be loaded. Pass a built-in name, a path, a DataFrame, "
        "a NumPy array, a NetworkX graph or a PyG Data."
    )
