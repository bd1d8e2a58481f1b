"""Formats metrics, scores and names for display."""

import math
from typing import Protocol

SPLIT_LABELS = ("training", "validation", "test", "not scored")
_METRIC_LABELS = {"r2": "R²", "auc": "AUC", "roc_auc": "ROC AUC", "macro_f1": "macro F1"}


class HasMetric(Protocol):
    """A run, or a group of runs with a common metric."""

    @property
    def metric(self) -> str: ...


def get_metric_label(run: HasMetric) -> str:
    return _METRIC_LABELS.get(run.metric, run.metric.replace("_", " "))


def is_percentage(metric: str) -> bool:
    return "accuracy" in metric


def format_score(run: HasMetric, score: float) -> str:
    if math.isnan(score):
        return "–"
    return f"{score:.1%}" if is_percentage(run.metric) else f"{score:z.3f}"


def format_interval(run: HasMetric, interval: tuple[float, float] | None, prefix: str = "95% CI ") -> str:
    """Return " (95% CI 71–94%)", to append to a score, or "" without an interval."""
    if interval is None:
        return ""
    lower, upper = interval
    digits = int(upper - lower < 0.1)  # a narrow interval needs one more
    if is_percentage(run.metric):
        return f" ({prefix}{100 * lower:.{digits}f}–{upper:.{digits}%})"
    return f" ({prefix}{lower:z.{digits + 2}f} to {upper:z.{digits + 2}f})"


def truncate_text(text: str, max_length: int = 28) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
