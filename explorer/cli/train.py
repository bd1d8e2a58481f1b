"""`gnn-explorer train`."""

import json
import math
import pkgutil
import sys
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import click

from explorer.cli.options import (
    DATA_HELP,
    add_data_options,
    add_json_option,
    add_model_file_option,
    add_set_option,
    add_task_option,
    create_out_option,
)
from explorer.config import MODELS, InputError
from explorer.training.startup import freeze_gc

if TYPE_CHECKING:
    from explorer.analysis.baselines import BaselineResult
    from explorer.training.run import Run

_MAX_LISTED_COLUMNS = 20


@click.command(epilog=DATA_HELP)
@click.option("--model", metavar="|".join(MODELS), help="Default: the first that can do the task.")
@add_model_file_option
@add_task_option
@add_set_option
@click.option("--seed", type=int, default=0, show_default=True, help="Seeds the weights and the split.")
@click.option(
    "--seeds",
    type=click.IntRange(1, 1000),
    default=1,
    metavar="COUNT",
    help="Train with this many consecutive seeds.",
)
@click.option("--folds", type=int, metavar="K", help="Cross-validate with K stratified, grouped folds.")
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    metavar="COUNT",
    help="Local processes for --folds. Default: one per core.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Train the folds on this Dask cluster instead.")
@create_out_option("Write the predictions and every other export here, for the first seed.")
@add_json_option
@add_data_options
def train(
    data: str,
    model: str | None,
    file_model: str | None,
    task: str | None,
    settings: dict[str, Any],
    seed: int,
    seeds: int,
    folds: int | None,
    workers: int | None,
    scheduler: str | None,
    out: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a model on DATA and print its test score."""
    from explorer.analysis.baselines import evaluate_baselines
    from explorer.api import export
    from explorer.data.transforms.direction import list_direction_warnings
    from explorer.exports.run_output import check_export
    from explorer.runner import load_for_task, train_spec
    from explorer.training.classification_metrics import Evaluation
    from explorer.training.run import summarize_runs

    if model and file_model:
        raise click.UsageError("Give --model or --model-file, not both. `sweep` compares several models.")
    model = model or file_model
    if folds is None and (workers or scheduler):
        raise InputError("--workers and --scheduler apply only with --folds.")
    if folds is not None and seeds > 1:
        raise InputError(f"--folds cannot be combined with --seeds {seeds}. Use --seed to draw other folds.")
    dataset = load_for_task(task, data, **options)
    specs = [dataset.create_spec(model, task, run_seed, **settings) for run_seed in range(seed, seed + seeds)]
    for note in (*dataset.notes, *list_direction_warnings(dataset, specs[0])):
        click.echo(note, err=True)
    if folds is not None:
        from explorer.cli.cross_validation import run_cross_validation

        run_cross_validation(dataset, specs[0], folds, workers, scheduler, out, as_json)
        return
    # A model file has imported torch already, and Triton, which reports frozen objects as leaks at exit.
    if "torch" not in sys.modules:
        with freeze_gc():
            import explorer.training.loop  # noqa: F401
    if out:
        check_export(dataset, specs[0], out)
    summaries: list[dict[str, Any]] = []
    baselines, selections = [], []
    for spec in specs:
        run = train_spec(dataset, spec, all_snapshots=False)
        if out and not summaries:
            click.echo(f"Wrote {', '.join(path.name for path in export(run, out))} to {out}.", err=True)
        summaries.append(run.summary())
        if as_json:
            if spec.model_info.selects_features and (
                warning := run.get_selection_warning(run.get_snapshot())
            ):
                click.echo(f"Seed {spec.seed}: {warning} Do not rely on its selection.", err=True)
        else:
            # The baselines predict labels, so they do not apply to a run that is scored on held-out edges.
            evaluation = Evaluation.from_spec(spec)
            baselines.append({} if run.data.held_out_pairs else evaluate_baselines(run.data, evaluation))
            selections.append(
                _call_text_hook(spec.model_info.selection_summary_hook, run, _MAX_LISTED_COLUMNS)
            )
    result = summarize_runs(summaries, run.metric)
    click.echo(
        json.dumps(result, indent=2) if as_json else _format_result(run, result, baselines, selections)
    )


def _call_text_hook(hook: str | None, run: Run, *args: Any) -> str:
    """Call a hook of the model's registry entry on the best snapshot. Returns "" if there is no hook."""
    return pkgutil.resolve_name(hook)(run, run.get_snapshot(), *args) if hook else ""


def _format_result(
    run: Run, result: dict[str, Any], baselines: list[dict[str, BaselineResult]], selections: list[str]
) -> str:
    """`baselines` and `selections` have one entry per seed, and `run` is any one of the runs."""
    from explorer.visualization.formatting import format_interval, format_score, get_metric_label

    def format_value(score: float | None) -> str:
        return format_score(run, math.nan if score is None else score)

    lines = []
    for summary, selection in zip(result["runs"], selections, strict=True):
        scores = f"validation {format_value(summary['validation'])}, test {format_value(summary['test'])}"
        scores += format_interval(run, summary["test_interval"])
        lines.append(
            f"Seed {summary['seed']}: {scores} at epoch {summary['best_epoch']} of {summary['epochs']}"
        )
        if not selection and summary.get("learned") is False:
            selection = summary["verdict"]
        if selection:
            lines.append(f"  {selection}")
    deviation = f" ± {format_value(result['std'])}" if len(result["runs"]) > 1 else ""
    subject = f"{run.spec.model_info.label} on {run.dataset.name}"
    lines.append(f"{subject}: test {get_metric_label(run)} {format_value(result['mean'])}{deviation}")
    for name in baselines[0]:
        results = [seed_results[name] for seed_results in baselines if name in seed_results]
        interval = format_interval(run, results[0].interval) if len(results) == 1 else ""
        lines.append(f"  {name}: {format_value(fmean(result.score for result in results))}{interval}")
    return "\n".join(lines)
