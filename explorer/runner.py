"""Loads data for a task and trains a `RunSpec`: the steps that the command and the library share."""

import math
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from explorer.config import TASKS, RunSpec
from explorer.data import readers
from explorer.data.dataset import Dataset
from explorer.training.run import Run, train_in_process

if TYPE_CHECKING:
    from explorer.analysis.cross_validation import CrossValidatedRun


def load_for_task(task: str | None, source: Any, **options: Any) -> Dataset:
    """Load `source`, where `task` determines whether an integer label is read as classes or as a number.

    Raises InputError if the task predicts a label and the label is only a weak guess.
    """
    label_type = TASKS[task].label_type if task in TASKS else None
    if label_type and not readers.is_dataset_or_builtin(source) and not options.get("label_type"):
        options["label_type"] = label_type
    dataset = readers.load_dataset(source, **options)
    if task is None or label_type:
        readers.require_confirmed_label(dataset)
    return dataset


def train_spec(
    dataset: Dataset, spec: RunSpec, *, progress: bool | None = None, all_snapshots: bool = True
) -> Run:
    """Train `spec` in this process. If `progress` is None, a progress bar is shown only on a terminal."""
    is_bar_disabled = None if progress is None else not progress
    title = f"{spec.model}, seed {spec.seed}"
    with tqdm(total=spec.epochs, desc=title, unit="epoch", leave=False, disable=is_bar_disabled) as bar:

        def update_progress_bar(run: Run) -> None:
            if run.scores and not math.isnan(run.validation):
                bar.set_postfix(validation=f"{run.validation:.3f}", refresh=False)
            bar.update(max(0, run.epoch) - bar.n)

        return train_in_process(
            dataset,
            spec,
            all_snapshots=all_snapshots,
            on_progress=None if bar.disable else update_progress_bar,
        )


def cross_validate_spec(
    dataset: Dataset,
    spec: RunSpec,
    fold_count: int,
    worker_count: int | None,
    scheduler: str | None,
    progress: bool | None = None,
) -> CrossValidatedRun:
    from explorer.analysis.cross_validation import CrossValidatedRun
    from explorer.data.folds import Fold, create_folds
    from explorer.execution.cross_validation import train_folds

    folds = create_folds(dataset, spec, fold_count)
    *fold_runs, run = train_folds([*folds, Fold(dataset, spec)], worker_count, scheduler, progress)
    return CrossValidatedRun(run, fold_runs)
