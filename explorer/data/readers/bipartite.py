"""Detects a bipartite edge list, whose two endpoint columns hold different kinds of node.

If both columns use the same ids, such as buyer 7 and shop 7, a prefix keeps the nodes apart: "shop:7".
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explorer.config import InputError
from explorer.config.formatting import format_count, quote_text
from explorer.data.messages import Message
from explorer.data.readers.arrays import list_unassigned_columns
from explorer.data.readers.edge_list import (
    MIN_MEAN_DEGREE,
    MIN_SIDE_SIZE,
    get_endpoint_columns,
    read_endpoint_ids,
)
from explorer.data.readers.endpoint_names import compare_entities, get_entity_name
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.roles import ColumnRoles, assign_roles
from explorer.data.readers.table import Table
from explorer.data.readers.values import ParsedColumn

_MIN_RANGE_COVERAGE, _MAX_SIDE_RATIO = 0.9, 0.75
_MAX_MISSING_PAIRS = 3  # a Poisson count with this mean is zero in 5 % of cases


@dataclass(frozen=True)
class Bipartition:
    prefixes: dict[str, str]  # endpoint column -> the prefix of its ids, which may be empty; sources first
    table_side: int | None = None  # the side that the node table lists, if it lists only one
    side_column: str | None = None  # the node column that holds the sides, if the endpoint order does not


def detect_bipartition(nodes: Table | None, edges: Table, options: ReaderOptions) -> Bipartition | None:
    """Return how to read `edges` as bipartite, or None. Raise InputError if that is ambiguous."""
    if options.bipartite is False or not len(edges):
        return None
    columns = get_endpoint_columns(edges)
    no_prefixes = dict.fromkeys(columns, "")
    if nodes and (side_column := _find_side_column(nodes, options)):
        return Bipartition(no_prefixes, side_column=side_column)
    if edges.indexed_node_count:
        if not options.bipartite:
            return None
        raise InputError(
            f"{edges.name} is a matrix without names, so it does not show the two sides. "
            "Add a node table with a column called “bipartite” that tells them apart."
        )
    sources, targets = (ids.unique() for ids in read_endpoint_ids(edges))
    common_ids = sources.filter(pc.is_in(sources, targets))
    table_sides = [side for side, column in enumerate(columns) if nodes and _has_id_column(nodes, column)]
    table_side = table_sides[0] if len(table_sides) == 1 else None
    relation = "different" if options.bipartite else compare_entities(*columns)
    if not len(common_ids):
        smaller_count, larger_count = sorted((len(sources), len(targets)))
        has_evidence = smaller_count >= MIN_SIDE_SIZE and len(edges) >= MIN_MEAN_DEGREE * larger_count
        return Bipartition(no_prefixes, table_side) if relation == "different" or has_evidence else None

    example = (
        f"The id {quote_text(common_ids[0].as_py())} is in both {' and '.join(map(quote_text, columns))}"
    )
    if relation != "different":
        # A name in both columns is one node. A number may come from two independent counters.
        are_numbers = pc.all(pc.ascii_is_decimal(common_ids)).as_py()
        if relation == "same" or not are_numbers or (nodes and table_side is None):
            return None
        if table_side is None and not _are_independent_counters(*read_endpoint_ids(edges)):
            return None
        raise ReaderError(
            f"{example} of {edges.name}. It could be one node, or two nodes of different kinds.",
            OptionHint("bipartite", "specify which", "--no-bipartite (one node) or --bipartite (two)"),
        )
    if nodes and table_side is None:
        raise ReaderError(
            f"{example}, so it is unclear which side {nodes.name} describes. Name its id column like that "
            "side's column, or list both sides, with a column called “bipartite” that tells them apart.",
            OptionHint("bipartite", "read all ids as one kind of node", "--no-bipartite"),
        )
    names = [get_entity_name(column) for column in columns]
    names = names if all(names) and names[0] != names[1] else columns
    prefixes = ["" if side == table_side else f"{name}:" for side, name in enumerate(names)]
    return Bipartition(dict(zip(columns, prefixes, strict=True)), table_side)


def add_id_prefixes(edges: Table, prefixes: Mapping[str, str]) -> Table:
    """Prefix the endpoints of `edges`. Its columns match the keys of `prefixes` by name, else by position."""
    if not any(prefixes.values()):
        return edges
    columns = [edges.match_column(column) or "" for column in prefixes]
    prefixed_columns = {}
    for column, prefix in zip(
        columns if all(columns) else get_endpoint_columns(edges), prefixes.values(), strict=True
    ):
        ids = edges.get_text(column)
        has_prefix = pc.starts_with(ids, prefix)  # as in an exported edge list
        prefixed_columns[column] = pc.if_else(has_prefix, ids, pc.binary_join_element_wise(prefix, ids, ""))
    return replace(edges, columns=edges.columns | prefixed_columns)


def assign_node_roles(
    bipartition: Bipartition | None,
    nodes: Table,
    columns: Mapping[str, ParsedColumn],
    options: ReaderOptions,
    endpoint_ids: pa.Array | None,
) -> ColumnRoles:
    """Return `assign_roles`, with the side column neither a feature nor the label unless `options` say so."""
    side_columns = [bipartition.side_column] if bipartition and bipartition.side_column else []
    ignored = [name for name in list_unassigned_columns(side_columns, options) if name not in options.feature]
    roles = assign_roles(nodes, columns, replace(options, ignore=(*options.ignore, *ignored)), endpoint_ids)
    return roles.ignore_columns(ignored, "it holds the sides of the graph")


def list_unlisted_side(bipartition: Bipartition | None, edges: Table) -> pa.Array | None:
    """Return the ids of the side that the node table omits, or None if it omits neither."""
    if bipartition is None or bipartition.table_side is None:
        return None
    return read_endpoint_ids(edges)[1 - bipartition.table_side].unique()


def assign_sides(
    bipartition: Bipartition, nodes: Table, ids: pa.Array, edges: Table
) -> tuple[np.ndarray, Message]:
    """Return `Dataset.node_sides` for the nodes `ids`, and the message that reports them."""
    endpoint_ids = read_endpoint_ids(edges)
    if bipartition.side_column is None:
        default_side = -1 if bipartition.table_side is None else bipartition.table_side
        masks = [pc.is_in(ids, column).to_numpy(zero_copy_only=False) for column in endpoint_ids]
        sides, names = np.select(masks, [0, 1], default_side), list(bipartition.prefixes)
    else:
        encoded = nodes.get_text(bipartition.side_column).dictionary_encode()
        sides = encoded.indices.fill_null(-1).to_numpy()
        names = [f"{bipartition.side_column} = {value}" for value in encoded.dictionary.to_pylist()]
        source_sides, target_sides = (encoded.indices.take(pc.index_in(item, ids)) for item in endpoint_ids)
        if (row := pc.index(pc.equal(source_sides, target_sides), True).as_py()) >= 0:
            raise ReaderError(
                f"{edges.format_location(row)} joins two nodes with the same "
                f"{quote_text(bipartition.side_column)}, so the graph is not bipartite.",
                OptionHint("bipartite", "read it as one kind of node", "--no-bipartite"),
            )
    first, second = (
        f"{format_count((sides == side).sum(), 'node')} of {quote_text(name)}"
        for side, name in enumerate(names)
    )
    text = (
        f"The graph is bipartite, with {first} and {second}. Links are predicted only across the two sides."
    )
    if unknown_count := (sides < 0).sum():
        text += f" The side of {format_count(unknown_count, 'node')} is unknown, so they get no links."
    if prefixes := [quote_text(prefix) for prefix in bipartition.prefixes.values() if prefix]:
        text += f" The sides share ids, so ids get the prefix {' or '.join(prefixes)}."
    mentioned_columns = (bipartition.side_column,) if bipartition.side_column else ()
    return sides.astype(np.int8), Message(text, option="bipartite", mentioned_columns=mentioned_columns)


def _are_independent_counters(sources: pa.Array, targets: pa.Array) -> bool:
    """Return whether the endpoints resemble draws from two id ranges of different sizes.

    Such draws pair an id with itself by chance, which the edges of one node set rarely do.
    """
    if not pc.all(pc.ascii_is_decimal(pa.concat_arrays([sources, targets]))).as_py():
        return False
    numbers = [np.unique(ids.cast(pa.float64()).to_numpy()) for ids in (sources, targets)]
    smaller, larger = sorted(numbers, key=len)
    fills_range = len(smaller) >= max(MIN_SIDE_SIZE, _MIN_RANGE_COVERAGE * (np.ptp(smaller) + 1))
    mean_degree = len(sources) / len(larger)  # also the expected number of equal pairs
    has_plausible_pairs = mean_degree < _MAX_MISSING_PAIRS or pc.any(pc.equal(sources, targets)).as_py()
    is_smaller = len(smaller) <= _MAX_SIDE_RATIO * len(larger)
    return bool(fills_range and is_smaller and mean_degree >= MIN_MEAN_DEGREE and has_plausible_pairs)


def _has_id_column(nodes: Table, name: str) -> bool:
    column = nodes.match_column(name)
    return column is not None and pc.count_distinct(nodes.columns[column]).as_py() == len(nodes)


def _find_side_column(nodes: Table, options: ReaderOptions) -> str | None:
    """Return a two-valued column with NetworkX's name for the side or, if requested, igraph's."""
    candidates = nodes.find_columns(("bipartite", "type") if options.bipartite else ("bipartite",))
    return next((name for name in candidates if pc.count_distinct(nodes.columns[name]).as_py() == 2), None)
