"""Renders text and errors. Streamlit interprets Markdown in most elements, so user text is escaped here."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Literal

import streamlit as st

from explorer.config import InputError, RunError
from explorer.config.errors import UserCodeError

type TextStyle = Literal["", "small", "notice", "error"]


def render_text(text: str, style: TextStyle = "", bold: str = "") -> None:
    """Render a paragraph of plain text, which starts with `bold` in bold type."""
    role = ' role="alert"' if style == "error" else ""
    st.html(f'<p class="text {style}"{role}><b>{escape(bold)}</b> {escape(text)}</p>')


def render_error(error: Exception) -> None:
    """Render the message of `error`. Tests read its class name from the `data-error-type` attribute."""
    attributes = f'class="text error" role="alert" data-error-type="{type(error).__name__}"'
    summary, _, traceback = str(error).partition("\n")
    if isinstance(error, UserCodeError):
        st.html(f"<div {attributes}>{escape(summary)}<pre>{escape(traceback)}</pre></div>")
    else:
        st.html(f"<p {attributes}>{escape(str(error))}</p>")


def render_table(header: Sequence[str], rows: Iterable[Sequence[object]], height: int = 300) -> None:
    """Render an HTML table of up to a few dozen rows. It loads much faster than `st.dataframe`."""
    head = "".join(f"<th>{escape(title)}</th>" for title in header)
    body = "".join(f"<tr>{''.join(f'<td>{escape(str(cell))}</td>' for cell in row)}</tr>" for row in rows)
    table = f"<table><tr>{head}</tr>{body}</table>"
    st.html(f'<div class="data-table" style="max-height:{height}px">{table}</div>')


def escape_markdown(text: str) -> str:
    """Escape `text` for a widget label.

    Backslashes escape ASCII punctuation. Streamlit detects autolinks, emoji codes and arrows after removing
    the backslashes, so a word joiner (U+2060) follows each character that can start one.
    """
    escaped_text = re.sub(r"[!-/:-@[-`{-~]", r"\\\g<0>", text)
    return re.sub(r"[:@<>-]|(?<=[wW]{3})\\\.", "\\g<0>\u2060", escaped_text)


@contextmanager
def display_errors() -> Iterator[None]:
    """Render an InputError or RunError as a message instead of a traceback."""
    try:
        yield
    except (InputError, RunError) as error:
        render_error(error)
