"""Converts the split masks of a PyG `Data` to a split column."""

from collections.abc import Mapping

import numpy as np

from explorer.config import InputError
from explorer.config.formatting import format_count, format_list
from explorer.data.messages import Message

# Attribute name → split. OGB writes "valid" and "idx".
MASK_KEYS = {
    f"{prefix}_{suffix}": split
    for prefix, split in {"train": "train", "val": "val", "valid": "val", "test": "test"}.items()
    for suffix in ("mask", "idx", "index")
}


def read_split_column(
    name: str, arrays: Mapping[str, np.ndarray], num_nodes: int, split_column: str | None
) -> tuple[dict[str, np.ndarray], list[Message]]:
    """Return at most one named column of "train", "val", "test" and "none", and the messages about it.

    `arrays` has keys of MASK_KEYS. Masks of shape [num_nodes, K] define the columns "split 0" to
    "split K-1", of which `split_column` selects one.
    """
    if not arrays:
        return {}, []
    if split_column == "":
        return {}, [Message(f"Did not use {format_list(list(arrays))}, because the split column is off.")]
    masks = {key: _convert_to_mask(name, key, array, num_nodes) for key, array in arrays.items()}
    split_count = max(mask.shape[1] for mask in masks.values())
    column, split_index, messages = "split", 0, []
    if split_count > 1:
        choices = [f"split {index}" for index in range(split_count)]
        column = split_column or choices[0]
        if column not in choices:
            raise InputError(f"{name}: split_column must be 'split 0' to {choices[-1]!r}, not {column!r}.")
        split_index = choices.index(column)
        text = f"the masks hold {split_count} splits, of which split_column={column!r} is used."
        messages.append(Message(text, "warning") if split_column is None else Message(text.capitalize()))

    mask_by_split: dict[str, np.ndarray] = {}
    for key, mask in masks.items():
        if mask.shape[1] not in (1, split_count):
            raise InputError(f"{name}: {key} holds {mask.shape[1]} splits, but another mask {split_count}.")
        selected = mask[:, min(split_index, mask.shape[1] - 1)]
        if not np.array_equal(mask_by_split.setdefault(MASK_KEYS[key], selected), selected):
            raise InputError(f"{name}: {key} differs from another attribute for the {MASK_KEYS[key]} split.")
    membership_counts = np.sum(list(mask_by_split.values()), axis=0)
    if overlap_count := int((membership_counts > 1).sum()):
        text = (
            f"{format_list(list(masks))} overlap in {format_count(overlap_count, 'node')}. "
            "Such a node is in the first of train, val and test that selects it."
        )
        messages.append(Message(text, "warning"))
    remainder = "none"
    if "train" not in mask_by_split or len(mask_by_split) == 1:
        remainder = "test" if "train" in mask_by_split else "train"
        messages.append(Message(f"The nodes outside {format_list(list(masks))} are the {remainder} split."))
    return {column: np.select(list(mask_by_split.values()), list(mask_by_split), remainder)}, messages


def _convert_to_mask(name: str, key: str, array: np.ndarray, num_nodes: int) -> np.ndarray:
    """Return bool [num_nodes, K] from a mask of booleans or of 0 and 1, or from a vector of node indices."""
    if array.shape[:1] == (num_nodes,) and array.size and np.isin(array, (0, 1)).all():
        return array.reshape(num_nodes, -1).astype(bool)
    is_index_vector = array.dtype.kind in "iu" and array.shape[1:] in ((), (1,))
    if not is_index_vector or (array < 0).any() or (array >= num_nodes).any():
        raise InputError(
            f"{name}: {key} must be a boolean mask with {num_nodes} rows, or a vector of node indices "
            f"from 0 to {num_nodes - 1}. It has dtype {array.dtype} and shape {list(array.shape)}."
        )
    return np.isin(np.arange(num_nodes), array)[:, None]
