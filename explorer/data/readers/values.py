"""Parses a column's cells as numbers, dates or categories, in any common notation."""

import re
import unicodedata
import warnings
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from explorer.config.formatting import quote_text
from explorer.data.readers.errors import OptionHint, ReaderError
from explorer.data.readers.table import Table, cast_to_text

type ColumnKind = Literal["number", "date", "category", "ambiguous_date"]

DECIMAL_HINT = OptionHint("decimal", "specify the decimal mark")

_SPREADSHEET_ERRORS = ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
_MISSING_MARKERS = pa.array(["na", "n/a", "n.a.", "nan", "null", "?", "<na>", "nat", *_SPREADSHEET_ERRORS])
# Missing only in a numeric column. Elsewhere they may be categories, such as the class "-" or "none".
_MISSING_NUMBER_MARKERS = pa.array(
    ["none", "missing", "unknown", "-", "--", "–", "—", ".", "inf", "-inf", "infinity", "-infinity"]
)
# T stands for the thousands separator and D for the decimal mark.
_NUMBER_PATTERN = r"^[+-]?((\d+|[1-9]\d{0,2}(T\d{2,3})*T\d{3})(D\d*)?|D\d+)([eE][+-]?\d+)?$"
_OTHER_MARK = {".": ",", ",": "."}
_MAX_MAGNITUDE = 1e30
_MIN_PARSED_FRACTION = 0.8


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    kind: ColumnKind
    numbers: np.ndarray  # [num_rows]: numbers, days since 1970, or indices into `levels`; NaN if missing
    levels: tuple[str, ...] = ()  # each category in its most frequent spelling
    date_format: str = ""
    unparsed_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=int))
    merged_spellings: tuple[str, ...] = ()  # spellings that were replaced by a more frequent one
    decimal: str = ""  # the decimal mark of the cells; empty if they show none
    unit: str = ""  # removed from the cells before parsing; see `units`

    @cached_property
    def valid_numbers(self) -> np.ndarray:
        return self.numbers[~np.isnan(self.numbers)]

    @cached_property
    def unique_count(self) -> int:
        return len(np.unique(self.valid_numbers))

    @cached_property
    def is_integer(self) -> bool:
        return self.kind == "number" and bool((self.valid_numbers % 1 == 0).all())


def parse_column(cells: pa.Array, decimal: str) -> ParsedColumn:
    """Parse `cells` as numbers or else as dates if at least 80 % parse, and otherwise as categories."""
    parsed = parse_numbers(cells, decimal)
    if _is_mostly_parsed(parsed):
        return parsed
    return infer_dates(cells) or parse_categories(cells)


def parse_numbers(cells: pa.Array, decimal: str) -> ParsedColumn:
    """Parse `cells` as numbers. `decimal` decides only cells that are valid with both marks, like 1,234."""
    is_text = pa.types.is_string(cells.type)
    numbers = _cast_to_float(cells) if decimal == "." or not is_text else None
    if numbers is not None:
        has_point = is_text and pc.any(pc.match_substring(cells, ".")).as_py()
        return ParsedColumn("number", numbers, decimal="." if has_point else "")
    numbers = _parse_with_mark(cells, decimal)
    has_mark = _has_separator(cells.filter(~np.isnan(numbers)))
    mark = decimal if has_mark or decimal == "," else ""
    needs_retry = np.isnan(numbers) & ~is_missing(cells) & ~_match_markers(cells, _MISSING_NUMBER_MARKERS)
    if needs_retry.any():
        numbers = np.where(needs_retry, _parse_with_mark(cells, _OTHER_MARK[decimal]), numbers)
        if not has_mark and not np.isnan(numbers[needs_retry]).all():
            mark = _OTHER_MARK[decimal]
    unparsed_rows = np.flatnonzero(needs_retry & np.isnan(numbers))
    return ParsedColumn("number", numbers, unparsed_rows=unparsed_rows, decimal=mark)


def parse_dates(cells: pa.Array, date_format: str) -> ParsedColumn:
    """Parse `cells` with `date_format`, as days since 1970-01-01 UTC."""
    texts = cells.cast(pa.string()).to_pandas()
    timestamps = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    elapsed = timestamps.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    days = elapsed / np.timedelta64(1, "D")
    unparsed_rows = np.flatnonzero(np.isnan(days) & ~is_missing(cells))
    return ParsedColumn("date", days, date_format=date_format, unparsed_rows=unparsed_rows)


def parse_categories(cells: pa.Array) -> ParsedColumn:
    """Factorise `cells`. Spellings with the same `normalize_category` key form one level."""
    cells = cast_to_text(cells)
    encoded = pc.if_else(is_missing(cells), None, cells).dictionary_encode()
    spellings, codes = encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy()
    keys = [normalize_category(spelling) for spelling in spellings]
    level_by_key: dict[str, str] = {}
    for code, _ in Counter(codes[codes >= 0].tolist()).most_common():
        level_by_key.setdefault(keys[code], spellings[code])
    index_by_key = {key: index for index, key in enumerate(sorted(level_by_key))}
    index_by_code: list[float] = [*(index_by_key[key] for key in keys), np.nan]  # code -1 selects NaN
    return ParsedColumn(
        "category",
        np.array(index_by_code)[codes],
        levels=tuple(level_by_key[key] for key in index_by_key),
        merged_spellings=tuple(sorted(set(spellings) - set(level_by_key.values()))),
    )


def normalize_category(text: str) -> str:
    """Return a key that merges "Male" and "male.", but not short codes like the genotypes AA, Aa and aa."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
    return key if len(key) > 2 or key == "no" else text


def is_missing(cells: pa.Array) -> np.ndarray:
    return cells.is_null().to_numpy(zero_copy_only=False) | _match_markers(cells, _MISSING_MARKERS)


def is_number(cells: pa.Array) -> np.ndarray:
    return ~np.isnan(parse_numbers(cells, ".").numbers)


def infer_decimal_mark(table: Table, columns: list[str]) -> str:
    """Return the decimal mark of the unambiguous numbers in `columns`.

    Raise InputError if a cell such as 1,234 depends on the mark and the other cells do not determine it.
    """
    text_columns = [column for column in columns if pa.types.is_string(table.columns[column].type)]
    if not any(pc.any(pc.match_substring(table.columns[column], ",")).as_py() for column in text_columns):
        return "."
    marks = set().union(*(find_decimal_marks(table.columns[column]) for column in text_columns))
    if len(marks) == 1:
        return marks.pop()
    for column in text_columns:
        cells = table.columns[column]
        if not _has_numeric_text(cells):
            continue
        with_point, with_comma = _parse_magnitudes(cells)
        if len(rows := np.flatnonzero(with_point > with_comma)):
            raise ReaderError(
                f"{table.format_location(rows[0])}: {quote_text(cells[rows[0]].as_py())} in "
                f"{quote_text(column)} could hold a decimal comma or a thousands separator.",
                DECIMAL_HINT,
            )
    return "."


def find_decimal_marks(cells: pa.Array) -> set[str]:
    """Return the decimal marks of the cells that are valid with only one mark, such as 1,5."""
    if not _has_numeric_text(cells):
        return set()
    fails_point, fails_comma = map(np.isnan, _parse_magnitudes(cells))
    needs_mark = {".": fails_comma & ~fails_point, ",": fails_point & ~fails_comma}
    return {mark for mark, mask in needs_mark.items() if mask.any()}


def find_ambiguous_rows(cells: pa.Array) -> np.ndarray:
    """Return the indices of the cells whose value depends on the decimal mark, such as 1,500 and 1.500."""
    if not _has_separator(cells):
        return np.zeros(0, dtype=int)
    with_point, with_comma = _parse_magnitudes(cells)
    return np.flatnonzero(abs(with_point - with_comma) > 0)


def infer_dates(cells: pa.Array) -> ParsedColumn | None:
    """Parse `cells` with the date format that fits the most, or return None if they are not dates.

    The kind is "ambiguous_date" if another format fits equally many cells and gives other dates.
    """
    candidates = [parse_dates(cells, date_format) for date_format in sorted(_guess_date_formats(cells))]
    candidates.sort(key=lambda parsed: len(parsed.unparsed_rows))
    if not candidates or not _is_mostly_parsed(best := candidates[0]):
        return None
    tied = (other for other in candidates[1:] if len(other.unparsed_rows) == len(best.unparsed_rows))
    if any(not np.array_equal(other.numbers, best.numbers, equal_nan=True) for other in tied):
        return ParsedColumn("ambiguous_date", best.numbers)
    return best


def _guess_date_formats(cells: pa.Array) -> set[str]:
    """Return the day-first and month-first formats that the first three non-missing cells suggest."""
    sample = cells.filter(~is_missing(cells))[:3].to_pylist()
    texts = [text for text in sample if len(text) < 40 and re.search(r"\d.*\W.*\d|[a-z]{3}\W\d{4}", text)]
    if any(re.match(r"\d{4}-\d\d", text) for text in texts):
        return {"ISO8601"}
    for text in texts:
        if match := re.fullmatch(r"\d\d?([/.-])\d\d?\1\d\d", text):  # a two-digit year
            return {match[1].join(fields) for fields in (("%d", "%m", "%y"), ("%m", "%d", "%y"))}
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(text, dayfirst=order) for text in texts for order in (False, True)}
    return {guess for guess in guesses if guess and not re.match("%Y.%d", guess)}


def _parse_magnitudes(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the absolute values of `cells` with a decimal point, and with a decimal comma."""
    return abs(_parse_with_mark(cells, ".")), abs(_parse_with_mark(cells, ","))


def _has_numeric_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) and _is_mostly_parsed(parse_numbers(cells[:200], "."))


def _has_separator(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) and bool(pc.any(pc.match_substring_regex(cells, "[.,]")).as_py())


def _cast_to_float(cells: pa.Array) -> np.ndarray | None:
    """Return `cells` as float64 with NaN for extreme magnitudes, or None if any is not a plain number."""
    try:
        numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return np.where(abs(numbers) < _MAX_MAGNITUDE, numbers, np.nan)


def _parse_with_mark(cells: pa.Array, decimal: str) -> np.ndarray:
    """Parse numbers with currency or percent signs, accounting negatives and digit groups; NaN if invalid."""
    thousands = _OTHER_MARK[decimal]
    if pc.any(pc.match_substring_regex(cells, r"[^\w.,+/?-]|\d-$")).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
        cells = pc.replace_substring_regex(cells, r"^(-?)[$€£¥] ?| ?[$€£¥%]$", r"\1")
        cells = pc.replace_substring_regex(cells, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")
        cells = pc.replace_substring_regex(cells, r"[ '’](\d{3})", thousands + r"\1")
    pattern = _NUMBER_PATTERN.replace("T", re.escape(thousands)).replace("D", re.escape(decimal))
    cells = pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)
    numbers = _cast_to_float(pc.replace_substring(pc.replace_substring(cells, thousands, ""), decimal, "."))
    return np.full(len(cells), np.nan) if numbers is None else numbers


def _is_mostly_parsed(parsed: ParsedColumn) -> bool:
    parsed_count = len(parsed.valid_numbers)
    non_missing_count = parsed_count + len(parsed.unparsed_rows)
    return parsed_count > 0 and parsed_count >= _MIN_PARSED_FRACTION * non_missing_count


def _match_markers(cells: pa.Array, markers: pa.Array) -> np.ndarray:
    return pc.is_in(pc.utf8_lower(cells.cast(pa.string())), markers).to_numpy(zero_copy_only=False)
