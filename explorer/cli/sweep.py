"""`gnn-explorer sweep`."""

import json
from collections import Counter
from pathlib import Path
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
    parse_key_values,
)
from explorer.config import InputError, RunError, RunSpec

if TYPE_CHECKING:
    from explorer.data.dataset import Dataset
    from explorer.execution.executors import SweepExecutor
    from explorer.execution.grid import RunResults, SweepGrid
    from explorer.execution.result_log import ResultLog
    from explorer.execution.sweep import RunResult
    from explorer.exports.writer import OutputWriter

_MAX_DEFAULT_WORKERS = 8  # each worker holds a copy of torch and of the data
_CHUNK_SECONDS = 10  # the most training time that a worker crash can lose
_INTERRUPTED_EXIT_STATUS = 130


@click.command(epilog=DATA_HELP)
@click.option(
    "--model",
    "models",
    metavar="M,M",
    multiple=True,
    help="The models to compare. Default: the first that can do the task.",
)
@click.option(
    "--grid",
    "axes",
    metavar="KEY=V,V",
    multiple=True,
    callback=parse_key_values,
    help="A setting and the values to try, such as layers=1,2,4. May be repeated.",
)
@add_model_file_option
@add_task_option
@add_set_option
@click.option("--seed", type=int, default=0, show_default=True, help="The first seed.")
@click.option(
    "--seeds",
    type=click.IntRange(1, 1000),
    default=3,
    show_default=True,
    metavar="COUNT",
    help="How many seeds each combination trains with.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    metavar="COUNT",
    help=f"Local processes. Default: one per core, up to {_MAX_DEFAULT_WORKERS}.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster instead.")
@create_out_option("Write each run here as it finishes. Repeating the command resumes the sweep.")
@add_json_option
@add_data_options
def sweep(
    data: str,
    models: tuple[str, ...],
    file_model: str | None,
    axes: dict[str, str],
    task: str | None,
    settings: dict[str, str],
    seed: int,
    seeds: int,
    workers: int | None,
    scheduler: str | None,
    out: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train models on DATA over a grid of settings, and rank them by validation score."""
    from loky import cpu_count

    from explorer.data.transforms.direction import list_direction_warnings
    from explorer.execution.executors import open_dask_executor, open_local_executor
    from explorer.runner import load_for_task

    dataset = load_for_task(task, data, **options)
    grid = _build_grid(
        dataset, ",".join([file_model or "", *models]), task, axes, settings, range(seed, seed + seeds)
    )
    writer = _prepare_writer(out, dataset) if out else None
    for note in (*dataset.notes, *list_direction_warnings(dataset, grid.specs[0])):
        click.echo(note, err=True)
    result_log = _open_result_log(writer.directory) if writer else None
    results, is_interrupted = result_log.find_results(grid.specs) if result_log else {}, False
    if results:
        click.echo(f"{len(results)} of {len(grid.specs)} runs are in {out} already.", err=True)
    if pending_count := len(grid.specs) - len(results):
        worker_count = min(pending_count, workers or min(cpu_count(), _MAX_DEFAULT_WORKERS))
        with open_dask_executor(scheduler) if scheduler else open_local_executor(worker_count) as executor:
            results, is_interrupted = _train_pending_runs(executor, dataset, grid, results, result_log)

    report = json.dumps(grid.build_report(results), indent=2)
    click.echo(report if as_json else _format_ranking(grid, results))
    if writer:
        _write_summaries(writer, grid, results, report)
    _check_completion(grid, results, is_interrupted)


def _build_grid(
    dataset: Dataset,
    models: str,
    task: str | None,
    axes: dict[str, str],
    settings: dict[str, str],
    seeds: range,
) -> SweepGrid:
    from explorer.execution.grid import SweepGrid, split_values

    axis_values = {key: split_values(text) for key, text in axes.items()}
    for key, values in axis_values.items():
        if not values:
            raise InputError(f"--grid {key} needs values, such as layers=1,2,4.")
        if key in settings:
            raise InputError(f"{key} is in both --grid and --set. Keep one.")
    grid = SweepGrid(dataset, [*split_values(models)] or [None], task, axis_values, settings, seeds)
    used_keys = {key for configuration in grid.configurations.values() for key in configuration.settings}
    for configuration in grid.configurations.values():
        # A setting that no model uses is an error, and strict validation raises it with the cause.
        if not used_keys.issuperset(configuration.requested_settings):
            checked_settings = {
                key: value
                for key, value in configuration.requested_settings.items()
                if key in configuration.settings or key not in used_keys
            }
            dataset.create_spec(configuration.model, configuration.specs[0].task, 0, **checked_settings)
    return grid


def _prepare_writer(output_directory: Path, dataset: Dataset) -> OutputWriter:
    from explorer.exports.run_output import get_input_paths
    from explorer.exports.sweep_files import REPORT_FILE, RESULT_LOG_FILE, RUNS_FILE, is_sweep_file
    from explorer.exports.writer import OutputWriter

    writer = OutputWriter(output_directory.expanduser(), "sweep", get_input_paths(dataset), is_sweep_file)
    writer.check_writable([RESULT_LOG_FILE, RUNS_FILE, REPORT_FILE])
    return writer


def _write_summaries(writer: OutputWriter, grid: SweepGrid, results: RunResults, report: str) -> None:
    """A sweep that is incomplete, or in which every run failed, never replaces earlier summaries."""
    from explorer.exports.sweep_files import REPORT_FILE, RESULT_LOG_FILE, RUNS_FILE
    from explorer.exports.sweep_tables import encode_grid_csv

    builders = {RUNS_FILE: lambda: encode_grid_csv(grid, results), REPORT_FILE: report.encode}
    has_succeeded = len(results) == len(grid.specs) and any(result.summary for result in results.values())
    if has_succeeded or not any((writer.directory / name).exists() for name in builders):
        writer.write_files(builders)
    else:
        click.echo(
            f"Kept the earlier {RUNS_FILE} and {REPORT_FILE}; {RESULT_LOG_FILE} has every run.", err=True
        )


def _open_result_log(output_directory: Path) -> ResultLog:
    from explorer.execution.result_log import ResultLog
    from explorer.exports.sweep_files import RESULT_LOG_FILE
    from explorer.exports.writer import report_write_errors

    with report_write_errors(output_directory):
        return ResultLog(output_directory / RESULT_LOG_FILE)


def _train_pending_runs(
    workers: SweepExecutor,
    dataset: Dataset,
    grid: SweepGrid,
    cached_results: RunResults,
    result_log: ResultLog | None,
) -> tuple[dict[RunSpec, RunResult], bool]:
    """Return all results, including `cached_results`, and whether Ctrl-C interrupted the sweep."""
    from tqdm import tqdm

    from explorer.execution.sweep import Sweep
    from explorer.exports.writer import report_write_errors

    if not workers.slot_count:
        click.echo("The cluster has no workers yet. Waiting for one.", err=True)
    results = dict(cached_results)
    pending_specs = [spec for spec in grid.specs if spec not in cached_results]
    max_in_flight = max(8, 2 * workers.slot_count)
    active_sweep = Sweep(
        workers.executor, dataset, pending_specs, max_in_flight=max_in_flight, chunk_seconds=_CHUNK_SECONDS
    )
    try:
        for result in tqdm(active_sweep, total=len(pending_specs), unit="run", leave=False, disable=None):
            if result_log:
                with report_write_errors(result_log.path):
                    result_log.append_result(result)
            results[result.spec] = result
    except KeyboardInterrupt:
        return results, True
    finally:
        active_sweep.cancel()
    return results, False


def _format_ranking(grid: SweepGrid, results: RunResults) -> str:
    from explorer.exports.sweep_tables import build_ranking_table
    from explorer.visualization.formatting import get_metric_label

    header, rows = build_ranking_table(grid, results)
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in (header, *rows)]
    return "\n".join([f"Ranked by validation {get_metric_label(grid)}; mean ± standard deviation.", *lines])


def _check_completion(grid: SweepGrid, results: RunResults, is_interrupted: bool) -> None:
    """Report failed runs, and exit with an error if the sweep is incomplete or no run succeeded."""
    error_counts = Counter(result.error_message for result in results.values() if result.error_message)
    for message, count in error_counts.items():
        click.echo(f"{count} of {len(grid.specs)} runs failed: {message}", err=True)
    progress_text = f"after {len(results)} of {len(grid.specs)} runs"
    if is_interrupted:
        click.echo(f"Interrupted {progress_text}.", err=True)
        raise click.exceptions.Exit(_INTERRUPTED_EXIT_STATUS)
    if len(results) < len(grid.specs):
        raise RunError(f"The workers disconnected {progress_text}.")
    if error_counts.total() == len(results):
        raise RunError("No run finished.")
