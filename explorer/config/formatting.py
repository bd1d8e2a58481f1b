"""Formatting of counts, names and lists in messages."""

from collections.abc import Callable, Iterable
from typing import SupportsIndex

_MAX_QUOTED_LENGTH = 60


def format_count(count: SupportsIndex, noun: str) -> str:
    """Return, for example, "1 node", "1,200 nodes" or "3 classes"."""
    plural_suffix = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural_suffix}"


def quote_text(text: object) -> str:
    """Quote user-supplied text on one line: truncated, with unprintable characters replaced by spaces."""
    full_text = str(text)
    printable = "".join(char if char.isprintable() else " " for char in full_text[:_MAX_QUOTED_LENGTH])
    ellipsis = "…" if len(full_text) > _MAX_QUOTED_LENGTH else ""
    return f"“{printable}{ellipsis}”"


def format_list(
    texts: Iterable[object], max_items: int = 6, format_item: Callable[[object], str] = quote_text
) -> str:
    """Join the first `max_items` of `texts`, quoted by default, and count the remainder."""
    items = list(texts)
    remainder = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(map(format_item, items[:max_items])) + remainder
