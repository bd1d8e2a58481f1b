"""`gnn-explorer train --folds`."""

import json
from pathlib import Path

import click

from explorer.analysis.cross_validation import CrossValidatedRun
from explorer.api import export
from explorer.config import RunSpec
from explorer.data.dataset import Dataset
from explorer.exports.cross_validation import (
    describe_fold_scores,
    describe_pooled_score,
    describe_selection_frequency,
)
from explorer.exports.run_output import check_export
from explorer.runner import cross_validate_spec
from explorer.visualization.formatting import format_score

_MAX_LISTED_COLUMNS = 20
_FOLD_FILES = ("out_of_fold_predictions.csv", "folds.csv")


def run_cross_validation(
    dataset: Dataset,
    spec: RunSpec,
    fold_count: int,
    worker_count: int | None,
    scheduler: str | None,
    output_directory: Path | None,
    as_json: bool,
) -> None:
    if output_directory:
        check_export(dataset, spec, output_directory, _FOLD_FILES)
    click.echo(f"Cross-validation replaces the split with {fold_count} folds.", err=True)
    run = cross_validate_spec(dataset, spec, fold_count, worker_count, scheduler)
    if output_directory:
        names = ", ".join(path.name for path in export(run, output_directory))
        click.echo(f"Wrote {names} to {output_directory}.", err=True)
    click.echo(json.dumps(run.summarize_folds(), indent=2) if as_json else _format_result(run))


def _format_result(run: CrossValidatedRun) -> str:
    baselines = run.compute_fold_baselines()
    lines = [
        f"{run.spec.model_info.label} on {run.dataset.name}: {describe_pooled_score(run)}",
        f"  {describe_fold_scores(run)}",
        *(f"  {name}: mean {format_score(run, score)}" for name, score in baselines.items()),
        run.verdict.text,
        describe_selection_frequency(run, _MAX_LISTED_COLUMNS),
    ]
    return "\n".join(filter(None, lines))
