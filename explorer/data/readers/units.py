"""Rewrites measurements with a unit ("37.9 mm"), times of day and durations as plain numbers."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from explorer.data.readers.table import Table
from explorer.data.readers.values import is_missing, is_number

# The two notations of a time, which differ in the meaning of "12:30". Both are converted to seconds.
HOURS_MINUTES, MINUTES_SECONDS = TIME_UNITS = ("h:mm", "m:ss")

# A suffix without a space must start in lower case, because "1001A" is more often a code.
_MEASUREMENT = re.compile(r"[+−-]?[\d.,]*\d(?:\s([^\W\d_]\D{0,11}|°\w?)|([a-zµμ°]\D{0,5}))")
_TIME = re.compile(
    r"(?i)-?(\d+ days?,? \+?)?\d+:[0-5]\d(:[0-5]\d)?(\.\d+)?(\s?[ap]m)?"
    r"|P(\d+D)?T[\d.HMS]+|([\d.]+ ?(d|days?|h|hours?|m|min|s|sec) ?){2,}"
)
_SAMPLE_SIZE = 200
_MAX_CATEGORY_COUNT = 12
_MIN_MATCHED_FRACTION = 0.8


def infer_unit(cells: pa.Array) -> str:
    """Return the unit of most of `cells`, one of TIME_UNITS, or "".

    A few repeating values, such as "36 months" and "60 months", are categories and have no unit.
    """
    if not pa.types.is_string(cells.type):
        return ""
    first_texts = cells.drop_null()[:10].to_pylist()
    if not any(_MEASUREMENT.fullmatch(text) or _TIME.fullmatch(text) for text in first_texts):
        return ""
    cells = cells.filter(~is_missing(cells))
    if len(cells.unique()) <= min(_MAX_CATEGORY_COUNT, len(cells) / 2):
        return ""
    sample = cells[:_SAMPLE_SIZE]
    matches = filter(None, map(_MEASUREMENT.fullmatch, sample.to_pylist()))
    candidates = [unit for unit, _ in Counter(match[1] or match[2] for match in matches).most_common(1)]
    has_minutes = pc.any(pc.match_substring_regex(cells, r"^(2[5-9]|[3-5]\d):\d\d$|^\d+:\d\d\.")).as_py()
    candidates.append(MINUTES_SECONDS if has_minutes else HOURS_MINUTES)
    return next(
        (unit for unit in candidates if is_number(remove_unit(sample, unit)).mean() >= _MIN_MATCHED_FRACTION),
        "",
    )


def remove_unit(cells: pa.Array, unit: str) -> pa.Array:
    """Return `cells` with each value in `unit` as the text of a number. Other cells are unchanged."""
    if not unit or not pa.types.is_string(cells.type):
        return cells
    if unit not in TIME_UNITS:
        return pc.replace_substring_regex(cells, rf"(\d)[\s\pZ]?\Q{unit}\E$", r"\1")
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    durations = pd.to_timedelta([_normalize_time(text, unit) for text in texts], errors="coerce")
    microseconds = (durations / pd.Timedelta(microseconds=1)).to_numpy()
    # The exponent avoids a decimal mark, which would conflict with that of the file.
    numbers = [
        text if np.isnan(count) else f"{count:.0f}e-6"
        for text, count in zip(texts, microseconds, strict=True)
    ]
    return pa.array(numbers, pa.string()).take(encoded.indices)


def remove_units(table: Table, units: Mapping[str, str]) -> Table:
    """Apply `remove_unit` to each column of `table` that is a key of `units`."""
    columns = {name: remove_unit(cells, units.get(name, "")) for name, cells in table.columns.items()}
    return replace(table, columns=columns)


def _normalize_time(text: str, unit: str) -> str | None:
    """Return `text` in a notation of `pandas.to_timedelta`, or None if it is not a time."""
    if not _TIME.fullmatch(text):
        return None
    if match := re.fullmatch(r"(?i)(\d+)(:\d\d)(:[\d.]+)?\s?([ap])m", text):
        return f"{int(match[1]) % 12 + 12 * (match[4] in 'pP')}{match[2]}{match[3] or ':00'}"
    if text.count(":") == 1:
        return f"{text}:00" if unit == HOURS_MINUTES else re.sub(r"\d+:", r"0:\g<0>", text)
    return text
