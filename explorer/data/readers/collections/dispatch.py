"""Selects the builder of a collection, to fit an encoder or to apply a stored one."""

from dataclasses import replace

from explorer.config import InputError
from explorer.data.dataset import Dataset
from explorer.data.readers.collections.encoder import CollectionEncoder
from explorer.data.readers.collections.molecules import build_molecules, find_smiles_column
from explorer.data.readers.collections.node_tables import build_collection, find_graph_id_column
from explorer.data.readers.source_tables import SourceTables
from explorer.data.readers.table import Table


def build_if_collection(source: SourceTables) -> Dataset | None:
    """Return the collection in `source`, or None if it holds a plain table or a single graph."""
    if column := find_graph_id_column(source):
        return build_collection(source, column)
    if column := find_smiles_column(source):
        return build_molecules(source, column)
    return None


def apply_encoder(encoder: CollectionEncoder, source: SourceTables) -> Dataset:
    """Return the graphs in `source` with the features that `encoder` was fitted to."""
    table, options = source.nodes, source.options
    if table is not None and options.label is None:
        label = table.match_column(encoder.label_column or "")
        has_labels = label is not None and table.columns[label].null_count < len(table)
        options = replace(options, label=label if has_labels else "")
    if table is not None:
        options = replace(
            options,
            id=_match_training_column(table, options.id, encoder.id_column),
            names=_match_training_column(table, options.names, encoder.name_column),
        )
    source = replace(source, options=replace(options, directed=encoder.directed))
    if encoder.smiles_column is not None:
        if table is None or source.edges is not None:
            raise InputError("The model was trained on molecules, so it needs a table with a SMILES column.")
        column = None if options.smiles else table.match_column(encoder.smiles_column)
        column = column or find_smiles_column(source) or table.require_column(encoder.smiles_column)
        return build_molecules(source, column, encoder)
    if table is None or source.edges is None:
        raise InputError("The model was trained on a collection of graphs, so it needs nodes and edges.")
    column = find_graph_id_column(source) or table.require_column(encoder.graph_id_column or "")
    features = [table.require_column(encoding.column) for encoding in encoder.encodings]
    return build_collection(
        replace(source, options=replace(source.options, feature=features)), column, encoder
    )


def _match_training_column(table: Table, requested: str | None, training_column: str | None) -> str | None:
    """Return `requested` if it is set, or else the column of `table` that had the role in training."""
    return table.match_column(training_column) if requested is None and training_column else requested
