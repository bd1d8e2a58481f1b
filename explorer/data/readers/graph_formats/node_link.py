"""Parses node-link JSON, as NetworkX, D3, vis.js, Graphology and Cytoscape.js write it."""

import json
from typing import Any

from explorer.config import InputError
from explorer.config.limits import check_counts
from explorer.data.readers.graphs import Edge, GraphBuilder, GraphTables, Node
from explorer.data.readers.table import format_cell

_ATTRIBUTE_CONTAINERS = ("attributes", "data", "properties", "metadata")


def read_node_link(name: str, text: str) -> GraphTables:
    document = json.loads(text)
    match document:
        case {"elements": dict(elements)} | {"graph": {"nodes": list()} as elements}:
            document = {key: value for key, value in document.items() if value is not elements} | elements
    match document:
        case {"nodes": list(nodes), "links": list(links)} | {"nodes": list(nodes), "edges": list(links)} if (
            all(isinstance(item, dict) for item in nodes + links)
        ):
            check_counts(name, nodes=len(nodes))
            rest = {
                key: value for key, value in document.items() if value is not nodes and value is not links
            }
            return _convert_document(GraphBuilder(name), nodes, links, rest)
    raise InputError(
        f"{name} is not node-link JSON: it needs lists of objects called nodes and links (or edges)."
    )


def _convert_document(
    builder: GraphBuilder, nodes: list[dict], links: list[dict], graph_attributes: dict[str, Any]
) -> GraphTables:
    """Convert node-link records, whose endpoints are node ids or, failing that, indices into `nodes`."""
    graph_attributes = _merge_containers(builder, "graph", graph_attributes, ("graph", "attributes"))
    match graph_attributes:
        case {"directed": False} | {"options": {"type": "undirected"}}:
            is_undirected = True
        case _:
            is_undirected = False
    declarations = ("directed", "multigraph", "options", "name")
    builder.skip_attributes("graph", (key for key in graph_attributes if key not in declarations))

    id_key = _find_id_key(nodes)
    nodes = [_merge_containers(builder, "node", node) for node in nodes]
    id_key = id_key or _find_id_key(nodes)
    ids = [node.pop(id_key, None) if id_key else index for index, node in enumerate(nodes)]
    builder.nodes += map(Node, ids, nodes, strict=True)
    for link in links:
        link = _merge_containers(builder, "edge", link)
        source = link.pop("source" if "source" in link else "from", None)
        target = link.pop("target" if "target" in link else "to", None)
        is_directed = not (link.pop("undirected", False) is True or is_undirected)
        attributes = {key: value for key, value in link.items() if key not in ("id", "key")}
        builder.edges.append(Edge(source, target, attributes, is_directed))
    endpoints = {format_cell(endpoint) for edge in builder.edges for endpoint in edge[:2]}
    if endpoints <= set(map(str, range(len(ids)))) and not endpoints <= set(map(format_cell, ids)):
        builder.edges = [
            edge._replace(source=ids[int(edge.source)], target=ids[int(edge.target)])
            for edge in builder.edges
        ]
    return builder.build_tables(is_undirected=is_undirected)


def _merge_containers(
    builder: GraphBuilder, owner: str, record: dict, containers: tuple[str, ...] = _ATTRIBUTE_CONTAINERS
) -> dict[str, Any]:
    """Return `record` with the entries of its `containers` at the top level. A conflicting key is renamed."""
    nested_keys = [key for key in containers if isinstance(record.get(key), dict)]
    merged = {key: value for key, value in record.items() if key not in nested_keys}
    for container in nested_keys:
        for key, value in record[container].items():
            builder.set_attribute(owner, merged, f"attribute {key}" if key in merged else key, value)
    return merged


def _find_id_key(nodes: list[dict]) -> str | None:
    if any("id" in node for node in nodes):
        return "id"  # even if it is not unique: `read_ids` then reports the offending node
    return next((key for key in ("key", "name") if _is_unique_key(nodes, key)), None)


def _is_unique_key(nodes: list[dict], key: str) -> bool:
    values = {(format_cell(node.get(key)) or "").strip() for node in nodes}
    return len(values) == len(nodes) and "" not in values
