"""Encodes node and edge tables as GraphML, for Gephi, Cytoscape and NetworkX.

The tables are formatted column by column, because NetworkX's writer is ten times slower on a learned graph.
"""

from xml.sax.saxutils import escape

import pandas as pd

from explorer.exports.escaping import sanitize_xml_text

_TYPES_BY_DTYPE_KIND = {"f": "double", "i": "long", "b": "boolean"}
_ENTITIES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}


def encode_graphml(nodes: pd.DataFrame, edges: pd.DataFrame, directed: bool) -> bytes:
    """`nodes` needs the column `id`, and `edges` needs `source` and `target`. Other columns become data.

    Cells and column names are escaped, because a probability column is named after the user's class.
    """
    keys: list[str] = []
    elements: list[str] = []
    for tag, table, attributes in (("node", nodes, ["id"]), ("edge", edges, ["source", "target"])):
        fragments = [[f' {name}="{text}"' for text in _format_cells(table[name])] for name in attributes]
        fragments.append([">"] * len(table))
        for name, column in table.drop(columns=attributes).dropna(axis=1, how="all").items():
            title = _escape_text(str(name))
            key, value_type = f"{tag}_{title}", _TYPES_BY_DTYPE_KIND.get(column.dtype.kind, "string")
            keys.append(f'<key id="{key}" for="{tag}" attr.name="{title}" attr.type="{value_type}"/>')
            fragments.append(
                [f'<data key="{key}">{text}</data>' if text else "" for text in _format_cells(column)]
            )
        elements += (f"<{tag}{''.join(row)}</{tag}>" for row in zip(*fragments, strict=True))
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *keys,
        f'<graph edgedefault="{"directed" if directed else "undirected"}">',
        *elements,
        "</graph></graphml>\n",
    ]
    return "\n".join(lines).encode()


def _escape_text(text: str) -> str:
    return escape(sanitize_xml_text(text), _ENTITIES)


def _format_cells(column: pd.Series) -> list[str]:
    """Return the cells as escaped text, with "" for a missing value."""
    if column.dtype.kind in _TYPES_BY_DTYPE_KIND:
        return column.astype("str").str.lower().fillna("").tolist()
    escaped = {text: _escape_text(text) for text in column.dropna().unique()}
    return [escaped.get(text, "") for text in column.tolist()]
