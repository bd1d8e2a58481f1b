"""Infers from the names of two endpoint columns whether they hold the same kind of node."""

import os
import re
from typing import Literal

# Words for one end of a relation within one set of nodes.
_RELATION_WORDS = (
    "source|src|from|target|dst|dest|destination|to|origin|start|end|head|tail|left|right|first|second|parent"
    "|child|sender|receiver|recipient|caller|callee|citing|cited|winner|loser|home|away|friend|follower"
    "|followee|neighbou?r|manager|node|vertex|column"
)
# The same entity has several names, so two columns differ only if they match different patterns.
_ENTITY_PATTERNS = (
    "user|customer|client|buyer|member|person|author|actor|student|patient|employee|reviewer|reader|viewer",
    "item|product|movie|film|book|song|track|game|video|article|paper|post|recipe|app",
    "shop|store|merchant|business|restaurant|venue|company",
    "course|event|project|club|group|playlist|order|basket",
    "tag|genre|topic|keyword|skill|ingredient",
    "drug|compound",
    "gene|protein",
    "disease|symptom",
    "plant",
    "pollinator",
)


def get_entity_name(column: str) -> str:
    """Return the lower-case words of `column` without a final "id": "buyer" for buyer_id or BuyerID."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower())
    return re.sub(r" ?id$| (key|no|number|name|code|index|idx)$", "", " ".join(words))


def compare_entities(first_column: str, second_column: str) -> Literal["same", "different", "unknown"]:
    names = [get_entity_name(first_column), get_entity_name(second_column)]
    first_words, second_words = (set(name.split()) for name in names)
    is_relation = any(re.fullmatch(_RELATION_WORDS, word) for word in first_words | second_words)
    has_common_stem = first_words & second_words or len(os.path.commonprefix(names)) >= 4  # noqa: RUF071
    if is_relation or has_common_stem or min(map(len, names)) < 2:
        return "same"
    first_index, second_index = map(_find_entity_index, names)
    return "unknown" if None in (first_index, second_index) or first_index == second_index else "different"


def _find_entity_index(name: str) -> int | None:
    matches = (index for index, words in enumerate(_ENTITY_PATTERNS) if re.fullmatch(f"({words})s?", name))
    return next(matches, None)
