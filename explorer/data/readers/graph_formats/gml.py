"""Parses GML, as igraph, NetworkX, Gephi and yEd write it."""

import html
import re
from collections import defaultdict
from typing import Any

from explorer.config import InputError
from explorer.config.formatting import quote_text
from explorer.config.limits import check_counts
from explorer.data.readers.graph_formats.xml_tree import parse_value
from explorer.data.readers.graphs import Edge, GraphBuilder, GraphTables, Node

type _Block = dict[str, list[Any]]  # a key may repeat; a value is a number, a string or a block

_NODE_START = re.compile(r"(?m)^[ \t]*node\s*\[")
_TOKEN = re.compile(r'"[^"]*"?|#.*|[\[\]]|[^\s\[\]"]+')
_KEY = re.compile(r"[^\W\d][\w.-]*")
_ENTITY = re.compile(r"&#?\w+;")  # `html.unescape` alone also replaces "&copy" without a semicolon
_NETWORKX_LIST_START = "_networkx_list_start"  # precedes the item of a list of length 1


def read_gml(name: str, text: str) -> GraphTables:
    """The `label` attributes become the node ids if they are unique, non-empty strings."""
    check_counts(name, nodes=len(_NODE_START.findall(text)))  # parsing an oversized file takes seconds
    graphs = _parse_blocks(name, text).get("graph", [])
    if len(graphs) != 1 or not isinstance(graph := graphs[0], dict):
        raise InputError(f"{name} must hold one graph [ … ] block, but has {len(graphs)}.")
    builder, is_directed = GraphBuilder(name), graph.pop("directed", [0]) != [0]
    for block in graph.pop("node", []):
        attributes = _flatten_block(block)
        builder.nodes.append(Node(attributes.pop("id", None), attributes))
    for block in graph.pop("edge", []):
        attributes = _flatten_block(block)
        source, target = attributes.pop("source", None), attributes.pop("target", None)
        attributes.pop("id", None)
        if "multigraph" in graph:
            attributes.pop("key", None)
        builder.edges.append(Edge(source, target, attributes, is_directed))
    builder.skip_attributes("graph", (key for key in graph if key not in ("multigraph", "name")))
    builder.use_attribute_as_id("label")
    builder.add_undeclared_nodes()
    return builder.build_tables(is_undirected=not is_directed)


def _parse_blocks(name: str, text: str) -> _Block:
    stack: list[_Block] = [defaultdict(list)]
    key = None
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token.startswith("#"):
            continue
        if key is None and token == "]" and len(stack) > 1:
            stack.pop()
        elif key is None and _KEY.fullmatch(token):
            key = token
        elif key is None or token == "]" or token.count('"') == 1:
            line_number = text.count("\n", 0, match.start()) + 1
            expected = "a value" if key else "a key"
            raise InputError(f"{name}, line {line_number}: expected {expected}, not {quote_text(token)}.")
        else:
            value = defaultdict(list) if token == "[" else _parse_scalar(token)
            stack[-1][key].append(value)
            if token == "[":
                stack.append(value)
            key = None
    if key is not None or len(stack) > 1:
        raise InputError(f"{name} ends inside a block. The file may be truncated.")
    return stack[0]


def _parse_scalar(token: str) -> Any:
    if token.startswith('"'):
        return _ENTITY.sub(lambda entity: html.unescape(entity[0]), token[1:-1])
    return parse_value(token, "long" if token.lstrip("+-").isdecimal() else "double")


def _flatten_block(block: _Block) -> dict[str, Any]:
    """Return key -> value. The values of a repeated key form a list, unless one is a block."""
    attributes = {}
    for key, values in block.items():
        nested_block = next((value for value in values if isinstance(value, dict)), None)
        items = [value for value in values if value != _NETWORKX_LIST_START]
        attributes[key] = nested_block or (values[0] if len(values) == 1 else items)
    return attributes
