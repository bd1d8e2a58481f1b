"""Builds the groups of rows that must stay in one split: a subject's rows, and copies of a row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from explorer.config.formatting import format_count, quote_text
from explorer.data.dataset import UNUSED
from explorer.data.messages import Message
from explorer.data.readers.duplicates import group_duplicate_rows, has_excess_duplicates
from explorer.data.readers.table import Table
from explorer.data.readers.values import ParsedColumn, is_missing


class _Partition(NamedTuple):
    groups: np.ndarray  # [num_rows], a group index for each row
    description: str  # follows "rows" in a message
    mentioned_columns: tuple[str, ...] = ()


def build_groups(
    table: Table, subject_column: str | None, features: Sequence[ParsedColumn], split: np.ndarray | None
) -> tuple[np.ndarray | None, list[Message]]:
    """Return a group index for each row, or None without groups, and the messages that report them.

    A user-supplied `split` is never changed, so a group that crosses it gives a warning instead.
    """
    partitions: list[_Partition] = []
    messages = []
    if subject_column is not None:
        codes = pd.factorize(table.get_text(subject_column).to_pandas())[0]
        description = f"with the same {quote_text(subject_column)}"
        row_codes = len(codes) + np.arange(len(codes))
        subjects = np.where(is_missing(table.columns[subject_column]), row_codes, codes)
        partitions.append(_Partition(subjects, description, (subject_column,)))
        if split is None:
            messages.append(
                Message(f"Rows {description} stay in one split.", mentioned_columns=(subject_column,))
            )
    if features:
        duplicates = group_duplicate_rows(features, len(table))
        if duplicate_count := len(table) - duplicates.max() - 1:
            suffix = ""
            if has_excess_duplicates(features, duplicates):
                partitions.append(_Partition(duplicates, "that are copies of each other"))
                if split is None:
                    suffix = "; copies stay in one split, so that no test row was trained on"
            messages.append(Message(f"Kept {format_count(duplicate_count, 'duplicate row')}{suffix}."))
    if split is None:
        return merge_partitions([partition.groups for partition in partitions]), messages
    is_used = split != UNUSED
    for groups, description, columns in partitions:
        if crossing_count := (pd.Series(split[is_used]).groupby(groups[is_used]).nunique() > 1).sum():
            text = (
                f"the split column separates {format_count(crossing_count, 'group')} of rows {description}, "
                "which inflates the scores."
            )
            hint = "'' draws a grouped split"
            messages.append(Message(text, "warning", "split_column", hint, mentioned_columns=columns))
    return None, messages


def merge_partitions(partitions: list[np.ndarray]) -> np.ndarray | None:
    """Return the finest partition that keeps every group of one or two `partitions` whole."""
    if len(partitions) < 2:
        return partitions[0] if partitions else None
    subjects, duplicates = partitions
    offset = subjects.max() + 1
    size = offset + duplicates.max() + 1
    # A bipartite graph of subjects and duplicate groups, with one edge per row.
    adj = sparse.coo_array((np.ones(len(subjects)), (subjects, offset + duplicates)), shape=(size, size))
    return connected_components(adj, directed=False)[1][subjects].astype(np.int64)
