"""Decides from class counts whether a data set is imbalanced, which determines the evaluation defaults."""

from collections.abc import Sequence

DOMINANT_CLASS_FRACTION = 0.75
RARE_CLASS_RATIO = 10  # the largest class's row count divided by a rare class's
MIN_RARE_CLASS_ROWS = 20
MAX_POSITIVE_CLASS_FRACTION = 0.45


def is_imbalanced(class_counts: Sequence[int]) -> bool:
    """Return whether one class dominates, or a class that is large enough to be scored is rare.

    A class of under `MIN_RARE_CLASS_ROWS` rows does not count as rare: its recall on one or two test rows
    would make balanced accuracy mostly noise.
    """
    counts = [count for count in class_counts if count]
    if len(counts) < 2:
        return False
    has_rare_class = any(MIN_RARE_CLASS_ROWS <= count <= max(counts) / RARE_CLASS_RATIO for count in counts)
    return has_rare_class or max(counts) >= DOMINANT_CLASS_FRACTION * sum(counts)


def get_positive_class(class_counts: Sequence[int]) -> int:
    """Return the index of the rarer of two classes, or 1 if their counts are about equal."""
    return 0 if class_counts[0] < MAX_POSITIVE_CLASS_FRACTION * sum(class_counts) else 1
