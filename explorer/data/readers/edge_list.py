"""Detects whether a table is an edge list, and reads it as a graph."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list, quote_text
from explorer.config.limits import check_counts
from explorer.data.edges import average_edge_values, decode_edges, encode_edges, merge_reverse_edges
from explorer.data.messages import Message
from explorer.data.readers.endpoint_names import compare_entities
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.options import ReaderOptions
from explorer.data.readers.roles import LABEL_NAMES
from explorer.data.readers.table import Table
from explorer.data.readers.values import infer_decimal_mark, is_missing, is_number, parse_numbers

# Normalised column names, in order of preference. The explicit names are rarely the value of a cell.
EXPLICIT_SOURCE_NAMES = ("source", "src", "from")
EXPLICIT_TARGET_NAMES = ("target", "dst", "dest", "destination", "to")
SOURCE_NAMES = (
    *EXPLICIT_SOURCE_NAMES,
    *("sourceid", "fromid", "fromnodeid", "node1", "nodea", "id1", "u", "起点", "源"),
)
TARGET_NAMES = (
    *EXPLICIT_TARGET_NAMES,
    *("targetid", "toid", "tonodeid", "node2", "nodeb", "id2", "v", "终点", "目标"),
)
_WEIGHT_NAMES = ("weight", "weights", "edgeweight", "value", "w", "strength", "count", "权重", "column3")
_INTERACTION_NAMES = ("rating", "timestamp")  # further columns of a user-item edge list
_UNNAMED_ENDPOINT_COLUMNS = ["column 1", "column 2"]
MIN_SIDE_SIZE, MIN_MEAN_DEGREE = 5, 1.5  # below these, a resemblance to two sides may be a coincidence
_SAMPLE_SIZE = 100
_MIN_ID_OVERLAP = 0.3
_MIN_UNIX_TIMESTAMP = 1e8


@dataclass(frozen=True)
class EdgeList:
    edge_index: np.ndarray  # [2, num_edges]: in the canonical form of `explorer.data.edges`
    weights: np.ndarray | None  # [num_edges], or None if every weight is 1
    messages: list[Message]
    features: np.ndarray | None = None  # [num_edges, num_feature_columns]


def is_edge_list(table: Table, options: ReaderOptions) -> bool:
    """Infer whether `table` lists edges, from its column names and the overlap of its endpoint columns."""
    if options.kind:
        return options.kind == "edges"
    if options.bipartite:
        return True
    if options.label or options.id or options.transpose or len(table.columns) < 2:
        return False
    endpoint_columns, columns = get_endpoint_columns(table), list(table.columns)
    sources, targets = (table.get_text(name).drop_null().unique() for name in endpoint_columns)
    if _holds_fractions(sources) or _holds_fractions(targets):
        return False
    min_id_count = min(len(sources), len(targets))
    overlap = pc.sum(pc.is_in(sources, targets), min_count=0).as_py() / max(1, min_id_count)
    if find_named_endpoint_columns(table):
        return overlap > 0 or len(columns) <= 3 or columns[:2] == endpoint_columns
    attributes = get_attribute_columns(table)
    if endpoint_columns == _UNNAMED_ENDPOINT_COLUMNS:  # two attributes may be a weight and a timestamp
        return len(attributes) < 2 or (
            len(attributes) == 2 and overlap > _MIN_ID_OVERLAP and min_id_count > 10
        )
    has_edge_attributes = set(attributes) <= set(table.find_columns(_WEIGHT_NAMES + _INTERACTION_NAMES))
    if has_edge_attributes and compare_entities(*endpoint_columns) == "different":
        return len(sources) * len(targets) > len(table)
    if len(attributes) == 1 and not table.find_columns(LABEL_NAMES) and has_entity_pairs(table):
        return True  # As a table, it would have only ids to predict its third column from.
    has_text_ids = not is_number(sources[:_SAMPLE_SIZE]).any()
    has_few_attributes = attributes == table.find_columns(_WEIGHT_NAMES)[:1] or (
        len(attributes) < 3 and has_text_ids
    )
    # Two categorical columns with the same few levels overlap too, but have more rows than possible pairs.
    return has_few_attributes and overlap > _MIN_ID_OVERLAP and len(sources) * len(targets) > len(table) > 2


def has_entity_pairs(table: Table) -> bool:
    """Return whether the endpoint columns name different entities, whose ids repeat in distinct pairs."""
    columns = get_endpoint_columns(table)
    if len(columns) < 2 or compare_entities(*columns) != "different":
        return False
    sources, targets = (table.get_text(name) for name in columns)
    id_counts = [pc.count_distinct(ids).as_py() for ids in (sources, targets)]
    pair_count = pc.count_distinct(pc.binary_join_element_wise(sources, targets, "\n")).as_py()
    return min(id_counts) >= MIN_SIDE_SIZE and pair_count >= MIN_MEAN_DEGREE * max(id_counts)


def get_attribute_columns(table: Table) -> list[str]:
    """Return the columns of an edge table other than the source and the target."""
    endpoint_columns = get_endpoint_columns(table)
    return [column for column in table.columns if column not in endpoint_columns]


def list_node_ids(table: Table) -> pa.Array:
    """Return the unique endpoint ids of an edge table, in order of first occurrence."""
    interleaved_order = np.arange(2 * len(table)).reshape(2, -1).T.ravel()
    return pa.concat_arrays(read_endpoint_ids(table)).take(interleaved_order).unique()


def read_edges(
    table: Table, ids: pa.Array, options: ReaderOptions, feature_columns: tuple[str, ...] = ()
) -> EdgeList:
    """Return the edges of `table` as indices into `ids`, without self-loops and unknown nodes.

    The weights of repeated edges are summed per direction, and an undirected edge takes the larger of its
    two sums. The `feature_columns` of merged edges are averaged.
    """
    if options.directed and table.is_undirected:
        raise InputError(
            f"{table.name} declares an undirected graph, so its edges have no direction to keep."
        )
    endpoint_ids = read_endpoint_ids(table)
    indices = [pc.index_in(column, ids).fill_null(-1).to_numpy() for column in endpoint_ids]
    raw_edge_index = np.stack(indices).astype(np.int64)  # [2, num_rows], with -1 for an unknown id
    weights, messages = _read_weights(table, options, feature_columns)
    endpoint_columns = get_endpoint_columns(table)
    if not find_named_endpoint_columns(table) and endpoint_columns != _UNNAMED_ENDPOINT_COLUMNS:
        text = f"Took {format_list(endpoint_columns)} for the names of the edges' two ends, not for an edge."
        messages.insert(0, Message(text, mentioned_columns=tuple(endpoint_columns)))
    has_unknown_entities = options.bipartite is None and compare_entities(*endpoint_columns) == "unknown"
    if has_unknown_entities and np.isin(*raw_edge_index).any():
        text = "An id that is both a source and a target is one node."
        messages.append(Message(text, option="bipartite", hint="makes it two", is_hashed=False))

    is_unknown = (raw_edge_index < 0).any(axis=0)
    if is_unknown.any():
        row = int(np.argmax(is_unknown))
        unknown_id = endpoint_ids[int(raw_edge_index[0, row] >= 0)][row].as_py()
        example = table.format_cell_example(unknown_id, row)
        if is_unknown.all():
            raise ReaderError(
                f"No edge of {table.name} joins two known nodes: {example} is not an id.",
                OptionHint("id", "select the id column"),
            )
        text = f"left out {format_count(is_unknown.sum(), 'edge')} naming an unknown node, such as {example}."
        messages.append(Message(text, "warning", omitted_counts={"edge": int(is_unknown.sum())}))
    is_self_loop = (raw_edge_index[0] == raw_edge_index[1]) & ~is_unknown
    if is_self_loop.any():
        text = f"Left out {format_count(is_self_loop.sum(), 'self-loop')}; models add their own."
        messages.append(Message(text, omitted_counts={"edge": int(is_self_loop.sum())}))
    if similar_ids := _find_similar_ids(ids):
        text = f"ids that differ only in case, width or a full stop stay apart: {format_list(similar_ids)}."
        messages.append(Message(text, "warning"))

    is_kept = ~is_unknown & ~is_self_loop
    codes, row_to_edge = np.unique(encode_edges(raw_edge_index[:, is_kept]), return_inverse=True)
    edge_index = decode_edges(codes)
    if weights is not None:
        weights = np.bincount(row_to_edge, weights[is_kept]).astype(np.float32)
    if not options.directed:
        edge_index, weights, merged_indices = merge_reverse_edges(edge_index, weights)
        row_to_edge = merged_indices[row_to_edge]
    check_counts(table.name, edges=edge_index.shape[1])
    merged_count = int(is_kept.sum()) - edge_index.shape[1]
    merged_noun = "repeated edge" if options.directed else "repeated or reversed edge"
    suffix = f"; merged {format_count(merged_count, merged_noun)}" if merged_count else ""
    direction = "directed: messages pass from source to target" if options.directed else "undirected"
    messages.append(Message(f"Edges are {direction}{suffix}.", omitted_counts={"edge": merged_count}))
    if not feature_columns:
        return EdgeList(edge_index, weights, messages)
    decimal = options.decimal or infer_decimal_mark(table, list(feature_columns))
    values = np.column_stack(
        [parse_numbers(table.columns[name], decimal).numbers for name in feature_columns]
    )
    if len(invalid_rows := np.flatnonzero(np.isnan(values).any(axis=1))):
        raise InputError(
            f"{table.format_location(invalid_rows[0])}: every edge feature must be a finite number."
        )
    origin = "edge_attr" if feature_columns[0].startswith("edge_attr") else "the edge columns"
    text = (
        f"Read {origin} as {format_count(len(feature_columns), 'edge feature')}, averaged over merged "
        "edges. Only models with edge inputs, such as the graph network, use edge features."
    )
    features = average_edge_values(values[is_kept], row_to_edge)
    return EdgeList(edge_index, weights, [*messages, Message(text)], features)


def _holds_fractions(cells: pa.Array) -> bool:
    """Return whether `cells` are non-integer numbers, and so measurements rather than ids."""
    sample = cells[:_SAMPLE_SIZE]
    return bool(len(sample) and is_number(sample).all()) and not parse_numbers(sample, ".").is_integer


def read_endpoint_ids(table: Table) -> tuple[pa.Array, pa.Array]:
    if len(table.columns) < 2:
        raise InputError(f"{table.name} needs two columns to be an edge list: a source and a target.")
    sources, targets = (table.get_text(name) for name in get_endpoint_columns(table))
    if sources.null_count or targets.null_count:
        row = pc.index(pc.or_(sources.is_null(), targets.is_null()), True).as_py()
        raise InputError(f"{table.format_location(row)}: an edge needs both a source and a target.")
    return sources, targets


def _find_similar_ids(ids: pa.Array) -> list[str]:
    """Return the ids that equal another apart from case, character width and trailing full stops."""
    keys = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(ids, "NFKC")), ".")
    return ids.filter(keys.to_pandas().duplicated(keep=False).to_numpy()).to_pylist()


def find_named_endpoint_columns(table: Table) -> list[str]:
    columns = table.find_columns(SOURCE_NAMES)[:1] + table.find_columns(TARGET_NAMES)[:1]
    return columns if len(columns) == 2 else []


def get_endpoint_columns(table: Table) -> list[str]:
    """Return the columns with conventional names, or else the first two that are not named like a weight."""
    weight_columns = table.find_columns(_WEIGHT_NAMES + _INTERACTION_NAMES) if len(table.columns) > 2 else []
    return find_named_endpoint_columns(table) or sorted(table.columns, key=weight_columns.__contains__)[:2]


def _read_weights(
    table: Table, options: ReaderOptions, feature_columns: tuple[str, ...]
) -> tuple[np.ndarray | None, list[Message]]:
    """Return one weight per row of `table`, or None if every weight is 1."""
    attributes = get_attribute_columns(table)
    if options.weight is None:
        candidates = (name for name in table.find_columns(_WEIGHT_NAMES) if name in attributes)
        column = next((name for name in candidates if _holds_weights(table, name)), None)
    else:
        column = table.require_column(options.weight) if options.weight else None
    messages = []
    if unused := tuple(name for name in attributes if name not in (column, *feature_columns)):
        text = f"Edge columns not used: {format_list(unused)}."
        messages.append(Message(text, option="weight", hint="names the weights", mentioned_columns=unused))
    if column is None:
        return None, messages
    cells = table.columns[column]
    parsed = parse_numbers(cells, options.decimal or infer_decimal_mark(table, [column]))
    is_unparsed = np.isnan(parsed.numbers) & ~is_missing(cells)
    _reject_weights(table, column, is_unparsed, "is not a finite number")
    _reject_weights(table, column, parsed.numbers < 0, "is negative")
    if missing_count := len(table) - len(parsed.valid_numbers):
        messages.append(Message(f"Gave the weight 1 to {format_count(missing_count, 'edge')} without one."))
    weights = np.nan_to_num(parsed.numbers, nan=1)
    if (weights == 1).all():
        return None, messages
    text = f"Edge weights come from {quote_text(column)}. Models that can use them do, unless switched off."
    messages.append(Message(text, option="weight", columns=(column,), mentioned_columns=(column,)))
    return weights, messages


def _reject_weights(table: Table, column: str, is_invalid: np.ndarray, reason: str) -> None:
    if is_invalid.any():
        row = int(np.argmax(is_invalid))
        weight = quote_text(table.get_text(column)[row].as_py())
        raise ReaderError(
            f"{table.format_location(row)}: the weight {weight} {reason}.",
            OptionHint("weight", "read the edges without weights", "--weight ''"),
        )


def _holds_weights(table: Table, column: str) -> bool:
    """Return whether `column` is numeric, and not an unnamed third column of Unix timestamps."""
    numbers = parse_numbers(table.columns[column], ".").valid_numbers
    return bool(len(numbers)) and not (column == "column 3" and numbers.min() > _MIN_UNIX_TIMESTAMP)
