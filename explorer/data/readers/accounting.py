"""Verifies that every item of an input is either used or counted in a message.

A reader counts the items of its input before it interprets them, and sets `Message.omitted_counts` where it
drops or merges some. `reconcile_counts` compares both with the result, and warns of any remainder, so an
omission that a reader does not explain is still reported. It runs on each table that a reader returns, and
again on the data set that is built from those tables.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from explorer.config.formatting import format_count
from explorer.data.messages import Message
from explorer.data.readers.table import Table

type Counts = Mapping[str, int]  # by unit: "row", "column", "node", "edge", "attribute" or "graph"


def reconcile_counts(
    name: str, input_counts: Counts, used_counts: Counts, messages: Sequence[Message]
) -> list[Message]:
    """Return `messages`, and a warning for each unit with items that are neither used nor counted in them."""
    warnings = []
    for unit, input_count in input_counts.items():
        omitted_count = sum(message.omitted_counts.get(unit, 0) for message in messages)
        if (remainder := input_count - used_counts[unit] - omitted_count) > 0:
            text = f"{name} has {format_count(input_count, unit)}, of which {remainder:,} could not be read."
            warnings.append(Message(text, "warning", omitted_counts={unit: remainder}))
    return [*messages, *warnings]


def reconcile_table(table: Table) -> Table:
    """Reconcile `table.input_counts` with the table's shape. A table holds one graph."""
    column_unit = {"row": "column", "column": "row"}.get(table.row_unit, "attribute")
    used_counts = {
        table.row_unit: len(table),
        column_unit: len(table.columns) - table.derived_column_count,
        "graph": 1,
    }
    messages = reconcile_counts(table.name, table.input_counts, used_counts, table.messages)
    return replace(table, messages=messages)
