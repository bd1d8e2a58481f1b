"""Converts the nodes and edges of a graph to a node table and an edge table.

A parser passes everything that it finds to a `GraphBuilder`. Each attribute then becomes a column, which the
later stages use or report, or is named in a message.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list, quote_text
from explorer.config.limits import check_counts
from explorer.data.messages import Message
from explorer.data.readers.accounting import reconcile_table
from explorer.data.readers.table import Table, build_table, convert_records, format_cell

type GraphTables = tuple[Table, Table]  # nodes, edges

_GEPHI_LAYOUT_ATTRIBUTES = ("r", "g", "b", "x", "y", "size")  # Gephi adds these to every node


class Node(NamedTuple):
    id: Any
    attributes: dict[Any, Any]


class Edge(NamedTuple):
    source: Any
    target: Any
    attributes: dict[Any, Any]
    is_directed: bool


@dataclass
class GraphBuilder:
    name: str
    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    input_counts: dict[str, int] = field(default_factory=dict)  # "node" and "edge", if counted before parsing
    # (owner, attribute) -> the number of its values that were not read
    _skipped_counts: Counter[tuple[str, str]] = field(default_factory=Counter)

    def skip_attributes(self, owner: str, names: Iterable[Any]) -> None:
        """Record that one value of each of `names` is not read. `owner` is "node", "edge" or "graph"."""
        self._skipped_counts.update((owner, str(name)) for name in names)

    def set_attribute(self, owner: str, attributes: dict[Any, Any], name: Any, value: Any) -> None:
        """Set `attributes[name]`. An earlier, different value is recorded as not read."""
        if name in attributes and format_cell(attributes[name]) != format_cell(value):
            self.skip_attributes(owner, [name])
        attributes[name] = value

    def use_attribute_as_id(self, name: str) -> None:
        """Replace the node ids by the attribute `name`, if its values are unique, non-empty strings."""
        new_ids = {node.id: node.attributes.get(name) for node in self.nodes}
        values = {value.strip() for value in new_ids.values() if isinstance(value, str)} - {""}
        endpoints = {endpoint for edge in self.edges for endpoint in edge[:2]}
        if len(values) == len(self.nodes) and endpoints <= new_ids.keys():
            self.nodes = [Node(node.attributes.pop(name), node.attributes) for node in self.nodes]
            self.edges = [
                edge._replace(source=new_ids[edge.source], target=new_ids[edge.target]) for edge in self.edges
            ]

    def add_undeclared_nodes(self) -> None:
        """Add a node without attributes for each endpoint that is not a node."""
        declared_ids = {None, *(node.id for node in self.nodes)}
        endpoints = dict.fromkeys(endpoint for edge in self.edges for endpoint in edge[:2])
        if new_ids := [endpoint for endpoint in endpoints if endpoint not in declared_ids]:
            self.nodes += [Node(node_id, {}) for node_id in new_ids]
            self.messages.append(describe_added_nodes(len(new_ids), new_ids[0]))

    def build_tables(self, *, is_undirected: bool) -> GraphTables:
        """`is_undirected` is the declaration of the graph, which applies if it has no edges."""
        if not self.nodes:
            raise InputError(f"{self.name} has no nodes.")
        check_counts(self.name, nodes=len(self.nodes))
        has_layout = self.nodes[0].attributes.keys() >= set(_GEPHI_LAYOUT_ATTRIBUTES)
        layout_names = _GEPHI_LAYOUT_ATTRIBUTES if has_layout else ()
        node_records = [
            self._build_record("node", {"id": node.id}, node.attributes, layout_names) for node in self.nodes
        ]
        edge_records = [
            self._build_record("edge", {"source": edge.source, "target": edge.target}, edge.attributes)
            for edge in self.edges
        ]
        messages = [*self.messages, *self._describe_skipped_attributes("graph", set())]
        node_table = self._build_table("node", node_records, [], ("id",))
        undirected_records = [
            record for record, edge in zip(edge_records, self.edges, strict=True) if not edge.is_directed
        ]
        if edge_records:
            is_undirected = len(undirected_records) == len(edge_records)
        if undirected_records and not is_undirected:
            reverse_records = [
                record | {"source": record["target"], "target": record["source"]}
                for record in undirected_records
                if record["source"] != record["target"]
            ]
            edge_records += reverse_records
            count = format_count(len(reverse_records), "reverse edge")
            messages.append(
                Message(f"Directed and undirected edges are mixed: added {count} for the latter.")
            )
        edge_table = self._build_table("edge", edge_records, messages, ("source", "target"))
        return node_table, replace(edge_table, is_undirected=is_undirected)

    def _build_table(
        self, owner: str, records: list[dict], messages: list[Message], keys: tuple[str, ...]
    ) -> Table:
        """Return the table of `records`, with the input counts that `reconcile_table` verifies."""
        if records:
            table = convert_records(self.name, records, owner)
        else:
            table = build_table(self.name, [(key, []) for key in keys], owner)
        names = {str(name) for record in records for name in record}
        skipped_names = {name for key, name in self._skipped_counts if key == owner}
        input_counts = {
            owner: self.input_counts.get(owner, len(records)),
            "attribute": len(names | skipped_names),
        }
        messages = [*messages, *self._describe_skipped_attributes(owner, names)]
        return replace(table, messages=messages, input_counts=input_counts)

    def _build_record(
        self, owner: str, keys: Mapping[str, Any], attributes: Mapping, skipped_names: Iterable[str] = ()
    ) -> dict[Any, Any]:
        """Return the cells of one row. An attribute with the name of one of `keys` is renamed."""
        record: dict[Any, Any] = {name: format_cell(value) for name, value in keys.items()}
        for name, value in attributes.items():
            if isinstance(value, dict) or name in skipped_names:
                self.skip_attributes(owner, [name])
            elif name not in keys:
                self.set_attribute(owner, record, name, value)
            else:
                self.set_attribute(owner, record, f"attribute {name}", value)
        return record

    def _describe_skipped_attributes(self, owner: str, column_names: set[str]) -> list[Message]:
        """`column_names` are the attributes of which other values were read."""
        counts = {name: count for (key, name), count in self._skipped_counts.items() if key == owner}
        if not counts:
            return []
        values, attributes = format_count(sum(counts.values()), "value"), f"{owner} attribute"
        text = f"Did not read {values} of {format_count(len(counts), attributes)}: {format_list(counts, 12)}."
        omitted_counts = {} if owner == "graph" else {"attribute": len(counts.keys() - column_names)}
        return [
            Message(text, mentioned_columns=tuple(counts), omitted_counts=omitted_counts, is_hashed=False)
        ]


def describe_added_nodes(count: int, example_id: str) -> Message:
    return Message(
        f"Added {format_count(count, 'node')} that only the edges name, such as {quote_text(example_id)}."
    )


def discard_node_table(nodes: Table, edges: Table) -> Table:
    """Return `edges` with the messages of `nodes`, for a graph that accompanies another node table."""
    attributes = tuple(name for name in nodes.columns if name != "id")
    text = f"Took only the edges of {nodes.name}, not its {format_count(len(nodes), 'node')}"
    text += f" with their attributes {format_list(attributes)}." if attributes else "."
    message = Message(text, mentioned_columns=attributes, is_hashed=False)
    node_messages = [replace(item, omitted_counts={}) for item in reconcile_table(nodes).messages]
    return replace(edges, messages=[*node_messages, *edges.messages, message])


def convert_networkx(name: str, graph: Any) -> GraphTables:
    check_counts(name, nodes=len(graph))
    graph_attributes, is_directed = dict(graph.graph), graph.is_directed()
    node_default, edge_default = (graph_attributes.pop(key, {}) for key in ("node_default", "edge_default"))
    builder = GraphBuilder(
        name,
        [Node(node, node_default | attributes) for node, attributes in graph.nodes(data=True)],
        [Edge(u, v, edge_default | attributes, is_directed) for u, v, attributes in graph.edges(data=True)],
    )
    builder.skip_attributes("graph", (key for key in graph_attributes if key != "name"))
    return builder.build_tables(is_undirected=not is_directed)
