"""Parses GEXF of any version. Nested nodes are ordinary nodes, and a dynamic attribute has its last value."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from explorer.config import InputError
from explorer.config.limits import check_counts
from explorer.data.readers.graph_formats.xml_tree import count_elements, parse_value, parse_xml
from explorer.data.readers.graphs import Edge, GraphBuilder, GraphTables, Node

_STRUCTURAL_ATTRIBUTES = {"node": ("id",), "edge": ("id", "source", "target", "type")}
_PARSED_TAGS = ("attvalues", "nodes", "edges")
_NETWORKX_EDGE_KEY = "networkx_key"  # numbers the parallel edges of a multigraph


class _Declaration(NamedTuple):
    title: str
    value_type: str
    default: str | None = None


def read_gexf(name: str, content: bytes) -> GraphTables:
    root = parse_xml(name, content)
    if (graph := root.find("graph")) is None:
        raise InputError(f"{name} has no <graph> element.")
    builder = GraphBuilder(name, input_counts=count_elements(root))
    default_type = graph.get("defaultedgetype", "undirected")
    for node, attributes in _iter_elements(builder, root, "node"):
        builder.nodes.append(Node(node.get("id"), attributes))
    for edge, attributes in _iter_elements(builder, root, "edge"):
        attributes.pop(_NETWORKX_EDGE_KEY, None)
        is_directed = edge.get("type", default_type) == "directed"
        builder.edges.append(Edge(edge.get("source"), edge.get("target"), attributes, is_directed))
    builder.add_undeclared_nodes()
    return builder.build_tables(is_undirected=default_type != "directed")


def _iter_elements(builder: GraphBuilder, root: Element, owner: str) -> Iterator[tuple[Element, dict]]:
    """Yield each node or edge element with its attributes, including the defaults."""
    declarations = _read_declarations(root, owner)
    titles = {declaration.title for declaration in declarations.values()}
    defaults = {
        title: parse_value(default, value_type)
        for title, value_type, default in declarations.values()
        if default is not None
    }
    check_counts(builder.name, cells=len(defaults) * builder.input_counts[owner])
    for element in root.iter(owner):
        yield element, defaults | _read_attributes(builder, element, declarations, titles)


def _read_declarations(root: Element, owner: str) -> dict[str, _Declaration]:
    return {
        attribute.get("id", ""): _Declaration(
            attribute.get("title") or attribute.get("id", ""),
            attribute.get("type", "string"),
            attribute.findtext("default"),
        )
        for group in root.iter("attributes")
        if group.get("class", "node") == owner
        for attribute in group.findall("attribute")
    }


def _read_attributes(
    builder: GraphBuilder, element: Element, declarations: dict[str, _Declaration], titles: set[str]
) -> dict[str, Any]:
    """Return the `attvalue` children and the XML attributes of `element`. `titles` are the declared names."""
    owner = element.tag
    attributes: dict[str, Any] = {}
    for attvalue in element.findall("attvalues/attvalue"):
        key = attvalue.get("for") or attvalue.get("id", "")  # GEXF 1.0 writes `id`
        title, value_type, _ = declarations.get(key) or _Declaration(key, "string")
        builder.set_attribute(owner, attributes, title, parse_value(attvalue.get("value"), value_type))
    for key, text in element.items():
        is_default_label = key == "label" and text == element.get("id")
        if key in _STRUCTURAL_ATTRIBUTES[owner] or is_default_label:
            continue
        if (
            key == "label" and key in titles
        ):  # The XML attribute is the caption, and the declared one is data.
            key = "caption" if "name" in titles else "name"
        builder.set_attribute(
            owner, attributes, key, parse_value(text, "double") if key == "weight" else text
        )
    builder.skip_attributes(owner, (child.tag for child in element if child.tag not in _PARSED_TAGS))
    return attributes
