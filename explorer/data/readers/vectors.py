"""Expands a text column whose cells are vectors, such as "0,1,0" or "[0.5 1.5]", into one column each."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explorer.config.formatting import format_count, quote_text
from explorer.config.limits import check_counts
from explorer.data.messages import Message
from explorer.data.readers.table import Table, deduplicate_names, normalize_name
from explorer.data.readers.values import is_number

# Without brackets only commas separate, because digits with spaces are more often a telephone number.
_VECTOR = re.compile(r"[\d.eE+-]+(, ?[\d.eE+-]+)+|\[[\d.eE+,\s-]+\]")
_SAMPLE_SIZE = 200


def expand_vector_columns(table: Table, excluded_names: Collection[str]) -> Table:
    """Expand the columns whose normalised name is not in `excluded_names`. Components count from 0."""
    names, arrays, messages = [], [], list(table.messages)
    for name, cells in table.columns.items():
        components = None if normalize_name(name) in excluded_names else _split_vectors(table.name, cells)
        if components is None:
            names.append(name)
            arrays.append(cells)
            continue
        names += [f"{name} {index}" for index in range(len(components))]
        arrays += components
        text = f"Split the vectors in {quote_text(name)} into {format_count(len(components), 'column')}."
        messages.append(Message(text, option="categorical", hint="prevents that", mentioned_columns=(name,)))
    return replace(
        table,
        columns=dict(zip(deduplicate_names(names), arrays, strict=True)),
        messages=messages,
        derived_column_count=len(arrays) - len(table.columns),
    )


def _split_vectors(table_name: str, cells: pa.Array) -> list[pa.Array] | None:
    """Return one array per component, or None unless every cell is empty or a vector of the same length."""
    filled_cells = cells.drop_null()
    if not len(filled_cells) or not _VECTOR.fullmatch(filled_cells[0].as_py()):
        return None
    if is_number(filled_cells[:_SAMPLE_SIZE]).mean() > 0.5:  # "1,5" and "1,234,567"
        return None
    spaced = pc.replace_substring(pc.utf8_trim(cells, "[] "), ",", " ")
    vectors = pc.ascii_split_whitespace(spaced)
    widths = pc.list_value_length(vectors).drop_null().unique().to_pylist()
    if len(widths) > 1:
        return None
    check_counts(table_name, features=widths[0], cells=widths[0] * len(cells))
    values = vectors.flatten()
    if not is_number(values.unique()).all():
        return None
    is_empty = cells.is_null().to_numpy(zero_copy_only=False)
    offsets = (np.cumsum(~is_empty) - 1) * widths[0]
    return [values.take(pa.array(offsets + index, mask=is_empty)) for index in range(widths[0])]
