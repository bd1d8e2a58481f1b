"""XML parsing and typed attribute values, shared by GraphML and GEXF."""

import re
from collections import Counter
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from explorer.config import InputError
from explorer.config.limits import check_counts

_NODE_TAG = re.compile(rb"<node\s")
_INTEGER_TYPES = {"int", "integer", "long", "short", "byte", "biginteger"}
_FLOAT_TYPES = {"float", "double", "bigdecimal"}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def parse_xml(name: str, content: bytes) -> Element:
    """Return the root element, with namespace prefixes removed from the tags.

    Entity declarations are refused, because their expansion is not bounded by the file size.
    """
    check_counts(name, nodes=len(_NODE_TAG.findall(content)))  # parsing an oversized file takes seconds

    def reject_entity(*_: Any) -> None:
        raise InputError(f"{name} declares an XML entity, which is not supported. Remove its DOCTYPE.")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = parser.specified_attributes = True
    parser.EntityDeclHandler = reject_entity
    parser.StartElementHandler = lambda tag, attributes: builder.start(tag.rpartition(":")[2], attributes)
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
    parser.CharacterDataHandler = builder.data
    parser.Parse(content, True)
    return builder.close()


def count_elements(root: Element) -> dict[str, int]:
    """Count the nodes and edges at any depth, for `GraphBuilder.input_counts`."""
    counts = Counter(element.tag for element in root.iter())
    return {"node": counts["node"], "edge": counts["edge"] + counts["hyperedge"]}


def parse_value(text: str | None, value_type: str) -> Any:
    """Return `text` as its declared type. Other text is unchanged, and is then treated like a CSV cell."""
    if text is None:
        return None
    item_type = value_type.removeprefix("list")
    if item_type != value_type and item_type in _INTEGER_TYPES | _FLOAT_TYPES:
        items = re.findall(r"[^\s,;|\[\]()]+", text)
        return [parse_value(item, item_type) for item in items] or None
    try:
        if value_type in _INTEGER_TYPES:
            return int(text)
        if value_type in _FLOAT_TYPES:
            return float(text)
    except ValueError:
        return text
    return _BOOLEANS.get(text.strip().lower(), text) if value_type == "boolean" else text
