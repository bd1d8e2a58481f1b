"""The tables and text of a cross-validation, for the exports, the command and the app."""

import numpy as np
import pandas as pd

from explorer.analysis.cross_validation import CrossValidatedRun
from explorer.config.formatting import format_count, format_list
from explorer.data.dataset import TEST, TRAIN, VALIDATION
from explorer.exports.tables import build_prediction_table
from explorer.training.run import get_column_weights
from explorer.visualization.formatting import format_interval, format_score, get_metric_label

METHOD_NOTE = (
    "Each fold is stratified, keeps groups together and has its own validation split. Imputation, encoding, "
    "scaling and selection are refitted without its held-out rows. Those rows remain in the graph, without "
    "their labels. The interval reflects the finite number of rows, not the training seed."
)


def build_out_of_fold_table(run: CrossValidatedRun) -> pd.DataFrame:
    """Return each labelled row's prediction by the one model that held it out, in input order."""
    tables = []
    for number, fold in enumerate(run.fold_runs, start=1):
        table = build_prediction_table(fold, fold.get_snapshot()).rename(columns={"split": "fold"})
        tables.append(table.assign(fold=number).iloc[fold.data.get_split_indices(TEST)])
    return pd.concat(tables).sort_index().reset_index(drop=True)


def build_fold_table(run: CrossValidatedRun) -> pd.DataFrame:
    rows = []
    for number, fold in enumerate(run.fold_runs, start=1):
        row: dict[str, object] = {"fold": number}
        for name, split in (("train", TRAIN), ("validation", VALIDATION), ("test", TEST)):
            row[f"{name}_rows"] = len(fold.data.get_split_indices(split))
        row |= {"metric": run.metric, "validation": fold.validation, "test": fold.test}
        row["best_epoch"] = fold.best_epoch
        if run.selection_frequency is not None:
            row["kept_columns"] = np.count_nonzero(np.asarray(get_column_weights(fold.get_snapshot())))
        rows.append(row)
    return pd.DataFrame(rows)


def describe_pooled_score(run: CrossValidatedRun) -> str:
    text = f"{len(run.fold_runs)}-fold cross-validated {get_metric_label(run)} {format_score(run, run.score)}"
    return text + format_interval(run, run.interval)


def describe_fold_scores(run: CrossValidatedRun) -> str:
    scores = ", ".join(format_score(run, score) for score in run.fold_scores)
    return f"Folds: {scores}; mean {format_score(run, pd.Series(run.fold_scores).mean())}."


def describe_selection_frequency(run: CrossValidatedRun, max_names: int) -> str:
    """Return how many columns every fold, some folds and no fold kept, or "" without frequencies."""
    if (frequency := run.selection_frequency) is None:
        return ""
    stable_columns, unused_count = frequency.index[frequency == 1].tolist(), int((frequency == 0).sum())
    unstable_count = len(frequency) - len(stable_columns) - unused_count
    groups = [
        (len(stable_columns), f"in every fold ({format_list(stable_columns, max_names)})"),
        (unstable_count, "in only some folds"),
        (unused_count, "in no fold"),
    ]
    parts = [f"{format_count(count, 'column')} {description}" for count, description in groups if count]
    return f"Kept: {'; '.join(parts)}."
