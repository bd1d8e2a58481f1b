"""Parses GraphML. Nested graphs and further top-level graphs are parts of one graph."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from explorer.config import InputError
from explorer.config.formatting import format_count
from explorer.config.limits import check_counts
from explorer.data.messages import Message
from explorer.data.readers.graph_formats.xml_tree import count_elements, parse_value, parse_xml
from explorer.data.readers.graphs import Edge, GraphBuilder, GraphTables, Node


class _Key(NamedTuple):
    name: str
    value_type: str


def read_graphml(name: str, content: bytes) -> GraphTables:
    root = parse_xml(name, content)
    top_level_graphs = root.findall("graph")
    if not top_level_graphs:
        raise InputError(f"{name} has no <graph> element.")
    builder, keys = GraphBuilder(name, input_counts=count_elements(root)), _read_keys(root)
    defaults = {owner: dict(_read_defaults(root, keys, owner)) for owner in ("node", "edge")}
    for owner, values in defaults.items():  # Each default is copied to every node or edge.
        check_counts(name, cells=len(values) * builder.input_counts[owner])

    def read_attributes(element: Element) -> dict[str, Any]:
        return defaults[element.tag] | _read_data(builder, element, keys)

    id_sets = [{node.get("id") for node in graph.iter("node")} for graph in top_level_graphs]
    have_common_ids = len(set().union(*id_sets)) < sum(map(len, id_sets))
    for number, top_level_graph in enumerate(top_level_graphs, start=1):
        prefix = f"graph {number}:" if have_common_ids else ""
        for node in top_level_graph.iter("node"):
            builder.nodes.append(Node(_get_id(node, "id", prefix), read_attributes(node)))
        for graph in top_level_graph.iter("graph"):
            default_direction = "true" if graph.get("edgedefault") == "directed" else "false"
            for edge in graph.findall("edge"):
                source, target = _get_id(edge, "source", prefix), _get_id(edge, "target", prefix)
                is_directed = edge.get("directed", default_direction) in ("true", "1")
                builder.edges.append(Edge(source, target, read_attributes(edge), is_directed))
    for graph in (root, *root.iter("graph")):
        names = (_get_key(data, keys).name for data in graph.findall("data"))
        builder.skip_attributes("graph", (key for key in names if key != "name"))

    if (graph_count := len(root.findall(".//graph"))) > 1:
        suffix = " They share node ids, so each id starts with its graph's number." if have_common_ids else ""
        builder.messages.append(Message(f"Read the file's {graph_count:,} graphs as one.{suffix}"))
    if hyperedge_count := len(root.findall(".//hyperedge")):
        text = f"left out {format_count(hyperedge_count, 'hyperedge')}: an edge must join two nodes."
        builder.messages.append(Message(text, "warning", omitted_counts={"edge": hyperedge_count}))
    if all(node.id == f"n{index}" for index, node in enumerate(builder.nodes)):
        builder.use_attribute_as_id("id")  # igraph generates the XML ids, and stores the user's as data
    builder.add_undeclared_nodes()
    return builder.build_tables(is_undirected=top_level_graphs[0].get("edgedefault") != "directed")


def _get_id(element: Element, attribute: str, prefix: str) -> str | None:
    node_id = element.get(attribute)
    return prefix + node_id if node_id else None


def _read_keys(root: Element) -> dict[str, _Key]:
    return {
        key.get("id", ""): _Key(
            key.get("attr.name") or key.get("yfiles.type") or key.get("id", ""),
            key.get("attr.type", "string"),
        )
        for key in root.findall("key")
    }


def _get_key(data: Element, keys: dict[str, _Key]) -> _Key:
    """Return the declaration of `data`. An undeclared key is a string attribute named by its id."""
    key_id = data.get("key", "")
    return keys.get(key_id) or _Key(key_id, "string")


def _read_defaults(root: Element, keys: dict[str, _Key], owner: str) -> Iterator[tuple[str, Any]]:
    for element in root.findall("key"):
        if element.get("for", "all") in (owner, "all") and (text := element.findtext("default", "").strip()):
            key = keys[element.get("id", "")]
            yield key.name, parse_value(text, key.value_type)


def _read_data(builder: GraphBuilder, element: Element, keys: dict[str, _Key]) -> dict[str, Any]:
    owner = element.tag
    attributes: dict[str, Any] = {}
    for data in element.findall("data"):
        key = _get_key(data, keys)
        if not len(data):
            builder.set_attribute(owner, attributes, key.name, parse_value(data.text, key.value_type))
            continue
        # yEd stores a drawing, of which only the caption is data.
        builder.skip_attributes(owner, [key.name])
        if caption := data.findtext(f".//{owner.capitalize()}Label", "").strip():
            builder.set_attribute(owner, attributes, "label", caption)
    builder.skip_attributes(owner, (child.tag for child in element if child.tag not in ("data", "graph")))
    return attributes
