"""The evidence for keeping or dropping each column: `selection.csv` and its section of the report."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from explorer.analysis.cross_validation import CrossValidatedRun, can_drop_columns
from explorer.analysis.selection import compute_permutation_importance
from explorer.exports.tables import build_selection_table
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization.formatting import get_metric_label, is_percentage

_MAX_REPORT_ROWS = 200  # per group


class ColumnGroup(NamedTuple):
    """A table of the report."""

    title: str
    rows: list[list[str]]  # the header, then at most `_MAX_REPORT_ROWS` columns
    column_count: int


def build_evidence_table(run: Run, snapshot: Snapshot) -> pd.DataFrame:
    """Return the selection table with each column's selection frequency and permutation importance.

    If the verdict does not support a selection, every status is "undetermined" and no column is ranked.
    """
    table = build_selection_table(run, snapshot).assign(
        selection_frequency=np.nan, permutation_importance=np.nan
    )
    indices = pd.Index(run.data.columns).get_indexer(table["column"])
    if run.get_selection_warning(snapshot):
        table = table.assign(status="undetermined", drop_reason="", rank=np.nan)
        return (
            table.assign(substitute="", substitute_r2=np.nan).iloc[indices.argsort()].reset_index(drop=True)
        )
    if isinstance(run, CrossValidatedRun) and run.selection_frequency is not None:
        table["selection_frequency"] = run.selection_frequency.to_numpy()[indices]
    kept_indices = tuple(indices[table["weight"] > 0].tolist())
    importances = run.analyze(snapshot, compute_permutation_importance, kept_indices)
    table["permutation_importance"] = [importances.get(index, np.nan) for index in indices.tolist()]
    return table


def group_columns(run: Run, table: pd.DataFrame) -> list[ColumnGroup]:
    """Group the rows of `build_evidence_table` by status and by the agreement of the folds."""
    is_kept, is_dropped = table["status"] == "kept", table["status"] == "dropped"
    frequency = table["selection_frequency"]
    masks = {"Kept": is_kept, "Dropped": is_dropped}
    if frequency.notna().any():
        masks = {
            "Keep: kept by the model and by every fold": is_kept & (frequency == 1),
            "Uncertain: kept by the model, but not by every fold": is_kept & (frequency < 1),
            "Uncertain: dropped by the model, but kept by some folds": is_dropped & (frequency > 0),
            "Can be removed: dropped by the model and by every fold": is_dropped & (frequency == 0),
        }
    ordered = table.sort_values("selection_frequency", ascending=False, kind="stable")
    return [
        ColumnGroup(title, _format_rows(run, ordered.loc[mask][:_MAX_REPORT_ROWS]), int(mask.sum()))
        for title, mask in masks.items()
        if mask.any()
    ]


def describe_evidence(run: Run) -> str:
    """Return the legend of the tables of `group_columns`."""
    text = (
        "The p-value tests a column's association with the training labels; a redundant column can have a "
        "small one. Permutation importance is the decrease in validation score when a kept column is "
        "shuffled; correlated columns mask each other's, and on large data only the first are measured."
    )
    if isinstance(run, CrossValidatedRun) or not can_drop_columns(run.spec):
        return text
    return (
        f"{text} This selection comes from one split, so its stability is unknown: a report "
        "that is exported after cross-validation adds each column's selection frequency."
    )


def _format_rows(run: Run, table: pd.DataFrame) -> list[list[str]]:
    """Return a header and one row per column, without the fields that are empty in every row."""

    def format_numbers(values: pd.Series, template: str) -> list[str]:
        return ["" if math.isnan(value) else template.format(value) for value in values]

    unit, scale = ("points", 100) if is_percentage(run.metric) else (get_metric_label(run), 1)
    importances = format_numbers(scale * table["permutation_importance"], "{:.1f}" if scale > 1 else "{:.3f}")
    substitutes = zip(table["substitute"], table["substitute_r2"], strict=True)
    fields = {
        "column": table["column"].tolist(),
        "selection frequency": format_numbers(table["selection_frequency"], "{:.0%}"),
        "p-value": format_numbers(table["p_value"], "{:.2g}"),
        f"permutation importance ({unit})": importances,
        "drop reason": table["drop_reason"].tolist(),
        "substitute": [names and f"{names} (R² {r_squared:.2f})" for names, r_squared in substitutes],
    }
    columns = [[title, *cells] for title, cells in fields.items() if any(cells)]
    return [list(row) for row in zip(*columns, strict=True)]
