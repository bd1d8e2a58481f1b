"""The controls that correct column roles. Each change builds and stores the data set again."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from explorer.app.text import escape_markdown
from explorer.data.dataset import Dataset
from explorer.data.readers.collections.encoder import CollectionEncoder
from explorer.data.readers.edge_list import get_attribute_columns
from explorer.data.readers.options import ROLE_OPTIONS, ReaderOptions
from explorer.data.readers.source_tables import SourceTables
from explorer.panels.data.ui.controls import (
    COLLECTION_CONTROLS,
    IGNORE_CONTROL,
    ROLE_CONTROLS,
    WEIGHT_CONTROL,
    Control,
)
from explorer.panels.data.ui.upload import apply_options, get_selected_token, get_upload_state

type OptionsUpdate = Callable[[Any], ReaderOptions]  # from a widget's value to the new options

_LABEL_TYPES = {"classes": "Classes", "number": "A number"}
_MAX_RESTORE_BUTTONS = 5  # the "Ignored" control restores any others


def _render_widget(
    widget: Callable[..., Any], label: str, update_options: OptionsUpdate, **arguments: Any
) -> None:
    # The key changes with the data, which resets the widget to the roles that were actually assigned.
    key = f"{label} {get_upload_state().revision} {get_selected_token()}"
    widget(
        label, key=key, on_change=lambda: apply_options(update_options(st.session_state[key])), **arguments
    )


def _render_column_menu(
    control: Control, columns: list[str], selected: str | None, update_options: OptionsUpdate
) -> None:
    """`selected` is a column, "" for no column, or None for automatic."""
    choices = ["", *columns]
    _render_widget(
        st.selectbox,
        control.label,
        update_options,
        options=choices,
        index=choices.index(selected) if selected in choices else None,
        format_func=lambda name: name or "(none)",
        placeholder="Automatic",
        help=control.help,
    )


def render_role_controls(source_tables: SourceTables, label_type: str | None) -> None:
    """Render the role menus of the current draft. `source_tables` has no roles if it was rejected."""
    options, roles = source_tables.options, source_tables.roles
    columns = list(source_tables.nodes.columns if source_tables.nodes else ())
    is_draft = not roles.by_column
    *role_cells, collection_cell = st.columns(len(ROLE_CONTROLS) + 1)
    for (role, control), cell in zip(ROLE_CONTROLS.items(), role_cells, strict=True):
        if columns:
            selected = getattr(options, ROLE_OPTIONS[role]) if is_draft else roles.get_column(role) or ""
            with cell:
                _render_column_menu(control, columns, selected, partial(_assign_role, options, role))
    if columns:
        with collection_cell:
            _render_collection_menu(source_tables, columns, is_draft=is_draft)

    ignored_cell, categorical_cell, label_type_cell, weight_cell = st.columns([2, 1, 1, 1])
    ignorable = [name for name in columns if roles.by_column.get(name, "feature") in ("feature", "ignored")]
    if ignorable:
        ignored = roles.get_columns("ignored") or list(options.ignore)
        with ignored_cell:
            _render_widget(
                st.multiselect,
                IGNORE_CONTROL.label,
                partial(_set_ignored_columns, options, ignored),
                options=ignorable,
                default=ignored,
                placeholder="No column",
                help=IGNORE_CONTROL.help,
            )
    if columns:
        with categorical_cell:
            _render_widget(
                st.multiselect,
                "Categorical",
                lambda selected: replace(options, categorical=selected),
                options=columns,
                default=[name for name in columns if name in options.categorical],
                placeholder="Automatic",
                help="Columns of digits that are codes, such as postcodes, and not quantities.",
            )
    if label_type or is_draft:
        with label_type_cell:
            _render_widget(
                st.selectbox,
                "Predict",
                lambda selected: replace(options, label_type=selected),
                options=_LABEL_TYPES,
                format_func=_LABEL_TYPES.get,
                index=list(_LABEL_TYPES).index(label_type) if label_type else None,
                placeholder="Automatic",
                help="Classes for classification, or a number for regression.",
            )
    if source_tables.edges and (attributes := get_attribute_columns(source_tables.edges)):
        with weight_cell:
            _render_column_menu(
                WEIGHT_CONTROL, attributes, options.weight, lambda name: replace(options, weight=name)
            )


def _render_collection_menu(source_tables: SourceTables, columns: list[str], *, is_draft: bool) -> None:
    """Offer the column that makes the data a collection: SMILES in a table, or a graph id beside edges."""
    option, options = "smiles" if source_tables.edges is None else "graph_id", source_tables.options
    encoder = source_tables.collection_encoder or CollectionEncoder()
    selected = (
        getattr(options, option) if is_draft else encoder.smiles_column or encoder.graph_id_column or ""
    )

    def update_options(column: Any) -> ReaderOptions:
        return replace(options, **{option: column})

    _render_column_menu(COLLECTION_CONTROLS[option], columns, selected, update_options)


def render_label_confirmation(dataset: Dataset, token: str) -> None:
    """Ask for the label of `dataset`, with the best candidate preselected."""
    source_tables = dataset.source_tables
    with st.container(horizontal=True, vertical_alignment="bottom", border=True):
        question = f"Which column of {escape_markdown(dataset.name)} should be predicted?"
        column = st.selectbox(question, dataset.label_candidates, key=f"label candidate {token}")
        confirmed = _assign_role(source_tables.options, "label", column)
        st.button("Confirm label", type="primary", on_click=apply_options, args=[confirmed])


def render_restore_buttons(dataset: Dataset) -> None:
    """Offer to restore each column that a reader warning has excluded from the features."""
    source_tables = dataset.source_tables
    columns = [
        name for message in dataset.warnings if message.option == "feature" for name in message.columns
    ]
    for column in columns[:_MAX_RESTORE_BUTTONS]:
        options = replace(source_tables.options, feature=[*source_tables.options.feature, column])
        st.button(
            f"Restore “{escape_markdown(column)}” as a feature",
            on_click=apply_options,
            args=[options],
        )


def _assign_role(options: ReaderOptions, role: str, column: str | None) -> ReaderOptions:
    """Return `options` with `role` assigned to `column`, which loses any previous role."""
    changes: dict[str, Any] = {
        option: None for option in ROLE_OPTIONS.values() if column and getattr(options, option) == column
    }
    changes[ROLE_OPTIONS[role]] = column
    if role == "label":
        changes["label_type"] = None
    return replace(
        options,
        ignore=[name for name in options.ignore if name != column],
        feature=[name for name in options.feature if name != column],
        **changes,
    )


def _set_ignored_columns(options: ReaderOptions, previous: list[str], selected: list[str]) -> ReaderOptions:
    """Return `options` after the "Ignored" control changed from `previous` to `selected`.

    A column that the reader ignored stays out of `ignore`, and so keeps its reason. A deselected column
    becomes an explicit feature, or the reader would ignore it again.
    """
    return replace(
        options,
        ignore=[column for column in selected if column in options.ignore or column not in previous],
        feature=[column for column in (*options.feature, *previous) if column not in selected],
    )
