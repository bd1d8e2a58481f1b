"""Encodes tables as CSV and Parquet, and escapes user-supplied text for CSV and XML files."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from explorer.config.formatting import quote_text

_FORMULA_PREFIX = re.compile(r"\s*[=+@＝＋＠－-]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][.,]?\d[\d.,]*([eE][+-]?\d+)?%?", re.ASCII)
_INVALID_XML_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def encode_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as CSV, with its header and text cells protected against formula injection."""
    escaped = table.rename(columns=_escape_formula)
    for index, dtype in enumerate(table.dtypes):
        if dtype.kind not in "iufb":
            column = table.iloc[:, index].astype("category")  # escapes each distinct value once
            escaped.isetitem(index, column.map(_escape_formula, na_action="ignore"))
    text = escaped.to_csv(index=False, lineterminator="\r\n")
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the BOM to detect UTF-8


def encode_parquet(table: pd.DataFrame) -> bytes:
    """Return `table` as Parquet. No spreadsheet evaluates its cells, so they are not escaped."""
    # A new frame has no `attrs`, which would be stored, and may quote the input.
    return pd.DataFrame(dict(table.items())).to_parquet(index=False)


TABLE_ENCODERS = {".csv": encode_csv, ".parquet": encode_parquet}  # by file suffix


def describe_escaped_text(texts: Iterable[object]) -> str:
    """Return a note with the first of `texts` that `encode_csv` changes, or "" if it changes none."""
    example = next((text for text in texts if isinstance(text, str) and _escape_formula(text) != text), None)
    if example is None:
        return ""
    return (
        f"In CSV, text such as {quote_text(example)} gets a leading ' so that a spreadsheet does not run it "
        "as a formula. Parquet keeps it unchanged, for joining on ids."
    )


def iter_table_texts(table: pd.DataFrame) -> Iterator[object]:
    """Yield the column names of `table`, and the distinct values of its non-numeric columns."""
    yield from table.columns
    for _, column in table.select_dtypes(exclude=["number", "bool"]).items():
        yield from column.unique()


def sanitize_xml_text(text: str) -> str:
    """Replace characters that XML 1.0 forbids with backslash escapes. The caller still escapes markup."""
    return _INVALID_XML_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def _escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return f"'{text}" if _FORMULA_PREFIX.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
