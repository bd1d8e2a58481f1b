"""Text summaries of GL-GNN's feature selection."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from explorer.analysis.selection import FeatureSelection, compute_selection_auroc
from explorer.analysis.substitutes import Substitutes, find_substitutes
from explorer.config import RunSpec
from explorer.config.formatting import format_count, format_list, quote_text
from explorer.data.preprocessed import PreprocessedDataset
from explorer.panels.glgnn.analysis import get_record
from explorer.training.records import Snapshot
from explorer.training.run import Run
from explorer.visualization.formatting import format_score, get_metric_label

SELECTION_CAVEAT = "A dropped column is not proved useless, and another subset may predict as well."
_DROP_REASONS = ("redundant", "irrelevant", "constant", "excluded")
_MAX_LOG_P_VALUE = 9  # smaller p-values are shown as a bound


class ColumnExplanation(NamedTuple):
    status: str
    reason: str


def summarize_selection(run: Run, snapshot: Snapshot) -> str:
    """Return the number of kept columns, why the others were dropped, and the test score."""
    summary = run.get_selection_warning(snapshot) or _summarize_weights(run, snapshot)
    test_score = run.scores[snapshot.epoch].test
    if math.isnan(test_score):
        return summary
    return f"{summary} Test {get_metric_label(run)} {format_score(run, test_score)}."


def describe_selection(run: Run, snapshot: Snapshot, max_names: int) -> str:
    """Return the summary and, if the selection is reliable, up to `max_names` columns per drop reason.

    This is the model's `selection_summary_hook`.
    """
    summary, selection = summarize_selection(run, snapshot), FeatureSelection.from_snapshot(snapshot)
    if not selection.dropped_mask.any() or run.get_selection_warning(snapshot):
        return summary
    sentences, data = [summary], run.data
    for reason in _DROP_REASONS:
        columns = np.flatnonzero(selection.drop_reasons == reason).tolist()
        names = [quote_text(data.columns[column]) for column in columns]
        for column, substitutes in find_substitutes(data, selection, columns[:max_names]).items():
            suffix = "no kept column predicts it"
            if substitutes.columns:
                suffix = f"predicted by {format_substitutes(data, substitutes)}"
            names[columns.index(column)] += f" ({suffix})"
        if names:
            sentences.append(f"{reason.capitalize()}: {format_list(names, max_names, str)}.")
    return " ".join([*sentences, SELECTION_CAVEAT])


def explain_column(run: Run, snapshot: Snapshot, column: int) -> ColumnExplanation:
    """Return the status of `column` in `snapshot` and the reason for it."""
    selection, data, name = FeatureSelection.from_snapshot(snapshot), run.data, run.data.columns[column]
    drop_reason = selection.drop_reasons[column]
    if name in run.spec.force_out or name in run.spec.force_in:
        reason = "You forced this choice."
    elif drop_reason == "constant":
        reason = "It has the same value in every row."
    elif selection.log_p_values is None:
        reason = (
            "It is learned by gradient descent alone, and the layers can undo any scaling, so it says little."
        )
    elif not get_record(snapshot).iteration or not run.spec.selection_lr:
        reason = "The weight has its random initial value."
    else:
        reason = _explain_trained_weight(data, selection, column, selection.log_p_values[column])
    if data.noise_column_mask[column]:
        reason += " It is planted noise: a shuffled copy of a real column."
    if drop_reason:
        return ColumnExplanation(f"{name} was dropped as {drop_reason}.", reason)
    return ColumnExplanation(f"{name} has weight {selection.weights[column]:.2f}.", reason)


def _explain_trained_weight(
    data: PreprocessedDataset, selection: FeatureSelection, column: int, log_p_value: float
) -> str:
    p_value = f"p-value {_format_p_value(log_p_value)}"
    if substitutes := find_substitutes(data, selection, [column]).get(column):
        association = f"It is associated with the {data.label_name} ({p_value}), but"
        if substitutes.columns:
            return f"{association} it is predicted by {format_substitutes(data, substitutes)}."
        return (
            f"{association} what it adds to the kept columns does not outweigh the penalty. "
            "No kept column predicts it linearly, so it has no substitute."
        )
    if selection.dropped_mask[column]:
        return (
            "The penalty outweighs what it does for the loss, and the tests find no association with the "
            f"{data.label_name} ({p_value})."
        )
    return f"It ranks {selection.ranks[column]:,} of {len(data.columns):,} on the path ({p_value})."


def format_substitutes(data: PreprocessedDataset, substitutes: Substitutes) -> str:
    names = " + ".join(quote_text(data.columns[column]) for column in substitutes.columns)
    return f"{names}, R² {substitutes.r_squared:.2f}"


def _summarize_weights(run: Run, snapshot: Snapshot) -> str:
    selection, noise_mask = FeatureSelection.from_snapshot(snapshot), run.data.noise_column_mask
    dropped_mask, path = selection.dropped_mask, selection.path
    if path is None and not dropped_mask.any():
        summary = "These weights only rank the features; none reaches zero."
        if not noise_mask.any():
            return summary
        auroc = compute_selection_auroc(selection.weights, noise_mask)
        return f"{summary} A real one outranks planted noise {auroc:.0%} of the time (AUROC; chance: 50%)."
    spec, counts = run.spec, Counter(selection.drop_reasons.tolist())
    is_automatic = spec.get(RunSpec.sparsity, "") == "auto" and not spec.max_features and spec.selection_lr
    allows_redundancy = path is not None and path.allows_redundancy
    summary = f"Keeps {counts['']:,} of {format_count(len(dropped_mask), 'column')}"
    # Under `auto`, only a validated point drops redundant columns. The path never scores excluded ones.
    if is_automatic and allows_redundancy and counts["redundant"] and not counts["excluded"]:
        summary += " at no measurable cost"
    if reasons := [reason for reason in _DROP_REASONS if counts[reason]]:
        first, *others = reasons
        parts = [f"{counts[first]:,} {'is' if counts[first] == 1 else 'are'} {first}"]
        summary += ": " + ", ".join(parts + [f"{counts[reason]:,} {reason}" for reason in others])
    sentences = [f"{summary}."]
    if noise_mask.any():
        sentences.append(
            f"Drops {dropped_mask[noise_mask].sum():,} of {noise_mask.sum():,} planted as noise."
        )
    if is_automatic and not allows_redundancy and not counts["redundant"]:
        sentences.append("There are too few labels to drop redundant columns.")
    return " ".join(sentences)


def _format_p_value(log_p_value: float) -> str:
    """Format p = 10^-`log_p_value` with two significant digits."""
    if log_p_value > _MAX_LOG_P_VALUE:
        return f"below 1e-{_MAX_LOG_P_VALUE}"
    return f"{10 ** -float(log_p_value):.2g}"
