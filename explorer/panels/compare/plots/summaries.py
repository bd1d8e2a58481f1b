"""Text summaries and tables that compare runs."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from explorer.analysis.paired_comparison import CONFIDENCE_LEVEL, PairedDifference
from explorer.config import SETTINGS
from explorer.config.run_spec import get_changed_settings
from explorer.execution.grid import RunResults
from explorer.exports.sweep_tables import format_mean_and_std, format_setting_value
from explorer.panels.compare.analysis import GraphAblation
from explorer.training.run import Run
from explorer.visualization.formatting import (
    HasMetric,
    format_score,
    get_metric_label,
    is_percentage,
    truncate_text,
)

_HEADLINES_BY_SIGN = {1: "The graph helps.", 0: "No clear difference.", -1: "The graph hurts."}
_MISSING = "–"


class Conclusion(NamedTuple):
    headline: str
    details: str


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def summarize_ablation(ablation: GraphAblation, scored: HasMetric, results: RunResults) -> Conclusion | None:
    """Return the conclusion, or None while a run of the treatment or of a control is unfinished."""
    if (comparison := ablation.find_strongest_control(results)) is None:
        return None
    control, difference = comparison
    if difference.pair_count < 2:
        return Conclusion(
            "No answer.", "Fewer than two seeds gave a test score, which is too few for an interval."
        )
    unit = "points of" if is_percentage(scored.metric) else "in"
    return Conclusion(
        _HEADLINES_BY_SIGN[difference.sign],
        f"Against {control.name}, {ablation.treatment.name} scores "
        f"{_format_difference(scored, difference.mean)} {unit} test {get_metric_label(scored)} "
        f"({CONFIDENCE_LEVEL:.0%} interval {_format_interval(scored, difference)}, "
        f"{difference.pair_count} seeds).",
    )


def build_ablation_table(ablation: GraphAblation, scored: HasMetric, results: RunResults) -> Table:
    treatment = ablation.treatment
    rows = [[treatment.name, format_mean_and_std(scored, treatment.configuration, results, "test"), "", ""]]
    for condition in ablation.alternatives:
        difference, cells = ablation.compute_difference(condition, results), [_MISSING, _MISSING]
        if difference.pair_count > 1:
            cells = [_format_difference(scored, difference.mean), _format_interval(scored, difference)]
        rows.append(
            [condition.name, format_mean_and_std(scored, condition.configuration, results, "test"), *cells]
        )
    return Table(["", "Test", "First row's lead", f"{CONFIDENCE_LEVEL:.0%} interval"], rows)


def build_difference_table(named_runs: Mapping[str, Run]) -> Table:
    """Return one column per run, with its scores and the settings in which the runs differ.

    A setting that only one model has is omitted while it is at its default.
    """
    runs = list(named_runs.values())
    properties = {
        "Data": [truncate_text(run.dataset.name, 16) for run in runs],
        "Task": [run.spec.task_info.label for run in runs],
        "Model": [run.spec.model_info.label for run in runs],
        "Seed": [str(run.spec.seed) for run in runs],
    }
    changed_keys = {key for run in runs for key in get_changed_settings(run.dataset.metadata, run.spec)}
    for key, setting in SETTINGS.items():
        texts = [
            format_setting_value(key, run.spec.values[key]) if key in run.spec.values else _MISSING
            for run in runs
        ]
        if key in changed_keys or len(set(texts) - {_MISSING}) > 1:
            properties[setting.label] = texts
    rows = [
        ["Validation", *(_format_final_score(run, lambda run: run.validation) for run in runs)],
        ["Test", *(_format_final_score(run, lambda run: run.test) for run in runs)],
        *([label, *texts] for label, texts in properties.items() if len(set(texts)) > 1),
    ]
    return Table(["", *named_runs], rows)


def _format_final_score(run: Run, get_score: Callable[[Run], float]) -> str:
    return "failed" if run.error else format_score(run, get_score(run) if run.is_finished else math.nan)


def _format_difference(scored: HasMetric, difference: float) -> str:
    text = f"{100 * difference:+.1f}" if is_percentage(scored.metric) else f"{difference:+.3f}"
    return text.replace("-", "−")


def _format_interval(scored: HasMetric, difference: PairedDifference) -> str:
    return f"{_format_difference(scored, difference.low)} to {_format_difference(scored, difference.high)}"
