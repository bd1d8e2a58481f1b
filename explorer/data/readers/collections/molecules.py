"""Builds a collection of molecules from a table with a SMILES column."""

from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list, quote_text
from explorer.config.limits import MAX_COUNTS, MAX_SMILES_LENGTH, check_counts
from explorer.data.dataset import Dataset
from explorer.data.messages import Message
from explorer.data.readers.collections import chemistry
from explorer.data.readers.collections.encoder import (
    CollectionEncoder,
    describe_features,
    parse_encoded_columns,
)
from explorer.data.readers.collections.graph_table import read_graph_table, restrict_options, select_cells
from explorer.data.readers.encoding import (
    ColumnEncoding,
    describe_cell_repairs,
    describe_encodings,
    encode_columns,
)
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.source_tables import SourceTables
from explorer.data.readers.table import Table, normalize_name
from explorer.data.readers.values import is_number

_GENERIC_COLUMN_NAMES = ("mol", "molecule", "structure", "smi")
_SAMPLE_SIZE = 50
_MAX_LISTED_ROWS = 100
_PLAIN_TABLE_HINT = OptionHint("smiles", "read a plain table", "--smiles ''")


def find_smiles_column(source: SourceTables) -> str | None:
    """Return the requested SMILES column, or else the only one whose name and cells indicate SMILES."""
    table, options = source.nodes, source.options
    if options.smiles:
        if table is None or source.edges is not None:
            raise InputError(f"smiles={options.smiles!r} applies only to a table without an edge list.")
        return table.require_column(options.smiles)
    if options.smiles == "" or options.kind or table is None or source.edges is not None:
        return None
    assigned = {table.match_column(name) for name in (options.label, *options.ignore) if name}
    columns = [name for name in table.columns if name not in assigned and _holds_smiles(table, name)]
    if len(columns) > 1:
        raise ReaderError(
            f"{table.name} has several SMILES columns: {format_list(columns)}.",
            OptionHint("smiles", "select one"),
        )
    return next(iter(columns), None)


def build_molecules(source: SourceTables, column: str, encoder: CollectionEncoder | None = None) -> Dataset:
    """Return one graph per valid SMILES string in `column`. If `encoder` is None, one is fitted."""
    table, options = source.nodes, source.options
    assert table is not None
    if options.directed:
        raise InputError(f"{table.name} holds molecules, whose bonds have no direction to keep.")
    molecules, rows, messages = _parse_molecules(table, column)
    other_columns = [name for name in table.columns if name != column]
    graph_table = select_cells(table, other_columns, rows)
    graphs = read_graph_table(graph_table, restrict_options(options, table, other_columns), [*map(str, rows)])
    if graphs.names is None and graphs.roles.get_column("id") is None:
        graphs = replace(graphs, names=table.get_text(column).take(rows).to_pylist())

    is_inference = encoder is not None
    if encoder is None:
        columns = {name: graphs.columns[name] for name in graphs.roles.get_columns("feature")}
        encodings = tuple(ColumnEncoding.fit(name, parsed) for name, parsed in columns.items())
        encoder = CollectionEncoder(
            smiles_column=column,
            label_column=graphs.roles.get_column("label"),
            id_column=graphs.roles.get_column("id"),
            name_column=graphs.roles.get_column("name"),
            encodings=encodings,
        )
        messages += describe_encodings(encodings, columns)
    else:
        columns = dict(parse_encoded_columns(graph_table, encoder.encodings, options.decimal))
    messages += describe_cell_repairs(graph_table, columns)
    arrays = chemistry.encode_molecules(molecules)
    graph_index = arrays.node_graph_index
    extra_names, extra_index = describe_features(encoder.encodings)
    check_counts(f"{table.name}, once encoded,", cells=len(extra_names) * len(graph_index))
    extra_features = encode_columns(encoder.encodings, columns, len(rows), False)[graph_index]

    properties = chemistry.ATOM_PROPERTIES
    property_index = np.repeat(np.arange(len(properties)), [len(item.feature_names) for item in properties])
    atom_indices = np.arange(len(graph_index)) - np.searchsorted(graph_index, graph_index)
    atom_keys = list(zip(graph_index.tolist(), atom_indices.tolist(), arrays.symbols, strict=True))
    titles = graphs.names or graphs.ids
    roles = replace(graphs.roles, by_column={column: "SMILES", **graphs.roles.by_column})
    dataset = Dataset(
        name=table.name,
        ids=[f"{graphs.ids[graph]}:{atom}" for graph, atom, _ in atom_keys],
        node_names=[f"{titles[graph]}, {symbol}{atom}" for graph, atom, symbol in atom_keys],
        node_noun="atom",
        node_symbols=arrays.symbols,
        node_positions=np.vstack([chemistry.compute_coordinates(molecule) for molecule in molecules]),
        node_graph_index=graph_index,
        features=np.hstack([arrays.features, extra_features]),
        columns=[*(item.name for item in properties), *columns],
        feature_names=[*(name for item in properties for name in item.feature_names), *extra_names],
        feature_column_index=np.append(property_index, len(properties) + extra_index),
        has_graph=True,
        edge_index=arrays.edge_index,
        edge_features=arrays.edge_features,
        edge_feature_names=chemistry.BOND_FEATURE_NAMES,
        messages=[*table.messages, *messages, *graphs.messages],
        source_tables=replace(source, roles=roles, collection_encoder=encoder),
        **graphs.get_dataset_fields(),
    )
    if is_inference:
        return graphs.remove_label_messages(dataset)
    keys = [chemistry.get_structure_key(molecule) for molecule in molecules]
    if not (repeat_count := len(keys) - len(set(keys))):
        return graphs.attach_groups(dataset)
    text = f"Kept {format_count(repeat_count, 'repeated molecule')}, counting stereoisomers as repeats."
    dataset = replace(dataset, messages=[*dataset.messages, Message(text)])
    return graphs.attach_groups(dataset, replace(graph_table, columns={"molecule": pa.array(keys)}))


def _holds_smiles(table: Table, column: str) -> bool:
    """Return whether `column` has a name for SMILES, and text of which most parses, if RDKit is installed."""
    is_named = "smiles" in normalize_name(column)
    if not is_named and normalize_name(column) not in _GENERIC_COLUMN_NAMES:
        return False
    sample = table.get_text(column).drop_null()[:_SAMPLE_SIZE]
    if not len(sample) or is_number(sample).all():
        return False
    if not find_spec("rdkit"):
        return is_named
    texts = [text for text in sample.to_pylist() if len(text) <= MAX_SMILES_LENGTH]
    return 2 * sum(chemistry.parse_smiles(text) is not None for text in texts) >= len(texts)


def _parse_molecules(table: Table, column: str) -> tuple[list[Any], np.ndarray, list[Message]]:
    """Return the valid molecules, their row indices, and messages. Limits are checked while parsing."""
    if not find_spec("rdkit"):
        raise ReaderError(
            f"{table.name}: reading the SMILES strings in {quote_text(column)} needs RDKit. "
            "Install the extra “chem”, or run: pip install rdkit.",
            _PLAIN_TABLE_HINT,
        )
    check_counts(table.name, graphs=len(table))
    texts = table.get_text(column).fill_null("").to_pylist()
    molecules, rows, invalid_rows, atom_count = [], [], [], 0
    for row, text in enumerate(texts):
        if len(text) > MAX_SMILES_LENGTH:
            raise InputError(
                f"{table.format_location(row)}: the SMILES string has {len(text):,} characters; "
                f"the limit is {MAX_SMILES_LENGTH:,}."
            )
        if (molecule := chemistry.parse_smiles(text)) is None:
            invalid_rows.append(row)
            continue
        molecules.append(molecule)
        rows.append(row)
        if (atom_count := atom_count + molecule.GetNumAtoms()) > MAX_COUNTS["nodes"]:
            check_counts(f"{table.name}, up to {table.row_unit} {table.row_numbers[row]},", nodes=atom_count)
    if not molecules:
        raise ReaderError(
            f"{table.name}: {quote_text(column)} has no valid SMILES string.", _PLAIN_TABLE_HINT
        )
    text = f"Read {format_count(len(rows), 'molecule')} from {quote_text(column)}."
    messages = [Message(text, option="smiles", hint="'' reads a plain table", mentioned_columns=(column,))]
    if invalid_rows:
        row_numbers = ", ".join(map(str, table.row_numbers[invalid_rows[:_MAX_LISTED_ROWS]]))
        suffix = ", …" if len(invalid_rows) > _MAX_LISTED_ROWS else ""
        text = (
            f"left out {format_count(len(invalid_rows), table.row_unit)} whose SMILES string is empty or "
            f"invalid: {row_numbers}{suffix}."
        )
        messages.append(Message(text, "warning", omitted_counts={table.row_unit: len(invalid_rows)}))
    return molecules, np.array(rows), messages
