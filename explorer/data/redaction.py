"""Removes ignored columns from a data set before it is shown to someone who does not own it."""

from collections.abc import Collection
from dataclasses import replace

from explorer.data.dataset import Dataset
from explorer.data.messages import Message
from explorer.data.readers.edge_list import get_attribute_columns
from explorer.data.readers.roles import ColumnRoles
from explorer.data.readers.table import Table

REDACTION_NOTE = "Ignored columns are shown only to the browser that uploaded the data."


def redact_ignored_columns(dataset: Dataset) -> Dataset:
    """Return `dataset` without the names and values of ignored node columns and unused edge columns.

    Features, labels, edges and splits are unchanged. REDACTION_NOTE changes the fingerprint, so that a cached
    run of the complete data set, whose exports name those columns, is never served for the redacted one.
    """
    if not (source := dataset.source_tables):
        return dataset
    node_columns, edge_columns = set(source.roles.get_columns("ignored")), _find_unused_edge_columns(dataset)
    if not (hidden_columns := node_columns | edge_columns):
        return dataset
    # A table's messages quote skipped header and footer rows, which span every column.
    tables = [table for table in (source.nodes, source.edges) if table]
    table_texts = {message.text for table in tables for message in table.messages}
    messages = [
        message
        for message in dataset.messages
        if message.text not in table_texts and hidden_columns.isdisjoint(message.mentioned_columns)
    ]
    roles = {column: role for column, role in source.roles.by_column.items() if column not in node_columns}
    categorical = [
        name for name in source.options.categorical if source.nodes.match_column(str(name)) in roles
    ]
    redacted_source = replace(
        source,
        nodes=_drop_columns(source.nodes, node_columns),
        edges=_drop_columns(source.edges, edge_columns),
        options=replace(source.options, ignore=(), categorical=categorical),
        roles=ColumnRoles(roles),
        # Without the `ignore` option, a script that reads the original files would train on other features.
        files=() if source.options.ignore else source.files,
    )
    return replace(dataset, source_tables=redacted_source, messages=[*messages, Message(REDACTION_NOTE)])


def _find_unused_edge_columns(dataset: Dataset) -> set[str]:
    """Return the edge columns other than source, target, weight and edge features."""
    if not (edge_table := dataset.source_tables.edges) or dataset.source_tables.collection_encoder:
        return set()  # a collection uses every edge attribute
    weight_columns = {
        column for message in dataset.messages if message.option == "weight" for column in message.columns
    }
    requested_column = edge_table.match_column(dataset.source_tables.options.weight or "")
    return (
        set(get_attribute_columns(edge_table))
        - weight_columns
        - {requested_column, *dataset.edge_feature_names}
    )


def _drop_columns(table: Table | None, names: Collection[str]) -> Table | None:
    if table is None:
        return None
    columns = {name: cells for name, cells in table.columns.items() if name not in names}
    return replace(table, columns=columns, messages=[])
