"""A sweep's grid of models × setting values × seeds, and the ranking of its results."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import Any

from explorer.config import SETTINGS, InputError, RunSpec, Setting, SettingValue
from explorer.config.setting import SettingValues
from explorer.config.tasks import get_metric_name
from explorer.data.dataset import Dataset
from explorer.execution.sweep import RunResult
from explorer.training.run import summarize_runs

type RunResults = Mapping[RunSpec, RunResult]

MAX_SWEEP_RUNS = 20_000
# By setting key, for settings whose full range is slow to train or uninformative.
_DEFAULT_SWEEP_VALUES: dict[str, list[SettingValue]] = {
    "layers": [1, 2, 3, 4, 8, 16],
    "homophily": [0.0, 0.25, 0.5, 0.75, 1.0],
    "noise_features": [0, 8, 26, 90],
    "noise_edges": [0.0, 0.5, 1.0, 2.0, 4.0],
    "labels_per_class": [1, 2, 5, 10, 20],
    "k": [2, 5, 10, 20],
    "knn": [2, 5, 10, 20],
    "size": [60, 120, 240, 500],
    "epochs": [10, 25, 50, 100, 200],
}


@dataclass(frozen=True)
class SweepConfiguration:
    """One model with one choice of settings, and its run for each seed."""

    specs: tuple[RunSpec, ...]
    requested_settings: SettingValues  # including those that do not apply to this model

    @classmethod
    def from_settings(
        cls, dataset: Dataset, model: str, task: str, seeds: range, settings: SettingValues
    ) -> SweepConfiguration:
        spec = dataset.create_spec(model, task, seeds[-1], strict=False, **settings)
        return cls(tuple(replace(spec, seed=seed) for seed in seeds), settings)

    @property
    def model(self) -> str:
        return self.specs[0].model

    @property
    def settings(self) -> dict[str, SettingValue]:
        """The parsed values of the requested settings that apply to this model."""
        values = self.specs[0].values
        return {key: values[key] for key in self.requested_settings if key in values}

    def get_results(self, results: RunResults) -> list[RunResult]:
        """Return the entries of `results` for this configuration, including failed runs."""
        return [results[spec] for spec in self.specs if spec in results]

    def get_scores(self, results: RunResults, split: str) -> dict[RunSpec, float]:
        """Return each run's score on `split`, "validation" or "test", where it has one."""
        return {
            result.spec: result.summary[split]
            for result in self.get_results(results)
            if result.summary and result.summary.get(split) is not None
        }

    def compute_mean_score(self, results: RunResults, split: str) -> float:
        """Return the mean of `get_scores`, or NaN if there are none."""
        return fmean(self.get_scores(results, split).values() or [math.nan])


class SweepGrid:
    """The product of `models`, `axes` and `seeds`. A model trains once for an axis that it does not have."""

    def __init__(
        self,
        dataset: Dataset,
        models: Sequence[str | None],
        task: str | None,
        axes: Mapping[str, Sequence[Any]],
        settings: SettingValues,
        seeds: range,
        max_runs: int = MAX_SWEEP_RUNS,
    ) -> None:
        run_count = len(models) * math.prod(map(len, axes.values())) * len(seeds)
        if run_count > max_runs:
            raise InputError(
                f"This sweep has {run_count:,} runs; the limit is {max_runs:,}. Try fewer values."
            )
        if RunSpec.metric.key in axes:
            raise InputError("metric cannot be varied in a sweep, because one metric ranks all its runs.")
        first_spec = dataset.create_spec(models[0], task, seeds[0], strict=False, **settings)
        self.metric = get_metric_name(first_spec.task, dataset.metadata, first_spec.values)
        self.models = list(dict.fromkeys(model or first_spec.model for model in models))
        # Keyed by the model, followed by one parsed value per axis.
        self.configurations: dict[tuple[Any, ...], SweepConfiguration] = {}
        for model, *values in product(self.models, *axes.values()):
            point = dict(zip(axes, values, strict=True))
            configuration = SweepConfiguration.from_settings(
                dataset, model, first_spec.task, seeds, {**settings, **point}
            )
            parsed_values = [SETTINGS[key].parse(value) for key, value in point.items()]
            self.configurations[model, *parsed_values] = configuration
        self.axes = {key: list(dict.fromkeys(map(SETTINGS[key].parse, axes[key]))) for key in axes}
        self.specs = order_specs_by_seed(self.configurations.values())

    def rank_configurations(self, results: RunResults) -> list[SweepConfiguration]:
        """Return the configurations with results, by descending mean validation score.

        Those with a failed run rank last, because the mean of their remaining seeds has survivorship bias.
        """

        def compute_sort_key(configuration: SweepConfiguration) -> tuple[bool, float]:
            score = configuration.compute_mean_score(results, "validation")
            has_failure = any(result.error_message for result in configuration.get_results(results))
            return has_failure, math.inf if math.isnan(score) else -score

        distinct_configurations = {
            configuration.specs: configuration
            for configuration in self.configurations.values()
            if configuration.get_results(results)
        }
        return sorted(distinct_configurations.values(), key=compute_sort_key)

    def build_report(self, results: RunResults) -> list[dict[str, Any]]:
        """Return the output of `sweep --json`: one entry per ranked configuration."""
        entries = []
        for configuration in self.rank_configurations(results):
            run_results = configuration.get_results(results)
            validation = configuration.compute_mean_score(results, "validation")
            entries.append(
                {
                    "model": configuration.model,
                    "settings": configuration.settings,
                    "validation": None if math.isnan(validation) else validation,
                    **summarize_runs(
                        [result.summary for result in run_results if result.summary], self.metric
                    ),
                    "failures": [
                        {"seed": result.spec.seed, "failure": result.error_message}
                        for result in run_results
                        if result.error_message
                    ],
                }
            )
        return entries


def order_specs_by_seed(configurations: Iterable[SweepConfiguration]) -> list[RunSpec]:
    """Return the distinct specs in seed-major order, so that every configuration has a result early."""
    specs_by_seed = zip(*(configuration.specs for configuration in configurations), strict=True)
    return list(dict.fromkeys(spec for specs in specs_by_seed for spec in specs))


def get_default_sweep_values(setting: Setting[Any]) -> list[SettingValue]:
    """Return a few values that span the range of `setting`."""
    if setting.key in _DEFAULT_SWEEP_VALUES:
        return _DEFAULT_SWEEP_VALUES[setting.key]
    if isinstance(setting.default, bool):
        return [False, True]
    if setting.choices:
        return list(setting.choices)
    stops = setting.slider_stops
    quartile_indices = {round(quartile * (len(stops) - 1) / 4) for quartile in range(5)}
    return [stops[index] for index in sorted(quartile_indices)]


def split_values(text: str) -> list[str]:
    """Split comma-separated `text`, such as "1, 2, 4", into its non-empty stripped values."""
    return [value.strip() for value in text.split(",") if value.strip()]
