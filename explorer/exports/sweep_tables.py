"""Formats a sweep's results as a ranking table, and as a CSV file with one row per run."""

import numpy as np

from explorer.config import MODELS, SETTINGS, SettingValue
from explorer.execution.grid import RunResults, SweepConfiguration, SweepGrid
from explorer.visualization.formatting import HasMetric, format_score

_SUMMARY_COLUMNS = ("validation", "test", "best_epoch", "epochs", "train_seconds")


def format_setting_value(key: str, value: SettingValue) -> str:
    """Return `value` as the control of the setting `key` displays it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        return ", ".join(value) or "none"
    return (SETTINGS[key].choices or {}).get(value, value) if isinstance(value, str) else f"{value:.10g}"


def format_mean_and_std(
    sweep: HasMetric, configuration: SweepConfiguration, results: RunResults, split: str
) -> str:
    """Return "mean ± standard deviation" over the seeds, or only the mean for a single seed."""
    scores = list(configuration.get_scores(results, split).values())
    mean = format_score(sweep, configuration.compute_mean_score(results, split))
    return f"{mean} ± {format_score(sweep, float(np.std(scores)))}" if len(scores) > 1 else mean


def build_ranking_table(grid: SweepGrid, results: RunResults) -> tuple[list[str], list[list[str]]]:
    """Return the header, and one row per configuration, best first."""
    rows = []
    for configuration in grid.rank_configurations(results):
        settings = configuration.settings
        success_count = sum(not result.error_message for result in configuration.get_results(results))
        rows.append(
            [
                MODELS[configuration.model].label,
                *(format_setting_value(key, settings[key]) if key in settings else "–" for key in grid.axes),
                format_mean_and_std(grid, configuration, results, "validation"),
                format_mean_and_std(grid, configuration, results, "test"),
                f"{success_count}/{len(configuration.specs)}",
            ]
        )
    return ["Model", *(SETTINGS[key].label for key in grid.axes), "Validation", "Test", "Seeds"], rows


def encode_runs_csv(
    configurations: list[tuple[str, SweepConfiguration]], metric: str, results: RunResults
) -> bytes:
    """Return one CSV row per finished run. Each configuration is paired with its `model` cell."""
    import pandas as pd

    from explorer.exports.escaping import encode_csv

    keys = list(dict.fromkeys(key for _, configuration in configurations for key in configuration.settings))
    summary_columns = [column for column in _SUMMARY_COLUMNS if column not in keys]
    rows = [
        {
            "model": model,
            **{key: SETTINGS[key].format(value) for key, value in configuration.settings.items()},
            "seed": result.spec.seed,
            "metric": metric,
            **{column: (result.summary or {}).get(column) for column in summary_columns},
            "failure": result.error_message,
        }
        for model, configuration in configurations
        for result in configuration.get_results(results)
    ]
    columns = ["model", *keys, "seed", "metric", *summary_columns, "failure"]
    return encode_csv(pd.DataFrame(rows, columns=columns).convert_dtypes())


def encode_grid_csv(grid: SweepGrid, results: RunResults) -> bytes:
    ranking = grid.rank_configurations(results)
    return encode_runs_csv([(item.model, item) for item in ranking], grid.metric, results)
