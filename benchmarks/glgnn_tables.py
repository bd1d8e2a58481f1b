"""GL-GNN's selection and accuracy on real tables, beside standard selectors and gradient boosting.

GNN_EXPLORER_TABLES names a directory of `*.csv.gz` tables whose class column is `label`. Files that start
with `reg_` hold regressions and are skipped.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import explorer
from benchmarks import selection_peers as peers
from benchmarks.measurement import Measurement, train_seeds
from explorer.training.run import Run

SEEDS = range(3)
MAX_ORDINARY_COLUMNS = 400  # wider tables gain so much from selection that they would hide losses in a mean
COLUMN_FRACTIONS = (0.01, 0.05, 0.12, 0.25, 0.5, 0.75)


def run_benchmark() -> Iterator[Measurement]:
    ordinary_tables = []
    for path in sorted(Path(os.environ["GNN_EXPLORER_TABLES"]).glob("*.csv.gz")):
        if path.name.startswith("reg_"):
            continue
        dataset = explorer.load(path, label="label", label_type="classes")
        # Unweighted on imbalanced tables too, because every peer here is scored by plain accuracy.
        runs = train_seeds(dataset, "glgnn", SEEDS, metric="accuracy", class_weight="none")
        means = pd.DataFrame(map(_evaluate_run, runs)).mean()
        num_columns = len(dataset.columns)
        note = f"keeps {means['kept'] * num_columns / 100:.1f} of {num_columns}; {_format_values(means)}"
        yield Measurement(f"{path.name.partition('.')[0]}: accuracy", means["accuracy"], "%", note)
        if num_columns <= MAX_ORDINARY_COLUMNS:
            ordinary_tables.append(means)
        else:
            for run in runs:
                kept = [column for column, weight in run.summary()["selection"].items() if weight]
                yield Measurement(f"… seed {run.spec.seed} keeps", len(kept), note=", ".join(kept[:20]))
    for name, value in pd.DataFrame(ordinary_tables).mean().items():
        yield Measurement(f"Mean of {len(ordinary_tables)} tables: {name}", value, "%")


def _evaluate_run(run: Run) -> dict[str, float]:
    """Return percentages. "top quarter" and "needed" score a ranking by extra trees on its first columns."""
    table, record = peers.SplitTable.from_data(run.data), run.get_snapshot().record
    num_columns, kept = len(record.ranks), np.flatnonzero(record.drop_reasons == "")
    full_score = peers.score_columns(table, np.arange(num_columns))
    results = {
        "accuracy": 100 * run.test,
        "gradient boosting": peers.score_gradient_boosting(table),
        "kept": 100 * len(kept) / num_columns,
        "extra trees, all columns": full_score,
        "extra trees, kept columns": peers.score_columns(table, kept),
    }
    importances = {"GL-GNN": -record.ranks}
    importances |= {peer: peers.compute_column_importance(table, peer) for peer in peers.PEERS}
    for name, importance in importances.items():
        order = np.argsort(-importance, kind="stable")
        subsets = {f: np.sort(order[: max(1, round(f * num_columns))]) for f in COLUMN_FRACTIONS}
        results[f"top quarter, {name}"] = peers.score_columns(table, subsets[0.25])
        sufficient = (s for s in subsets.values() if peers.score_columns(table, s) >= full_score - 1)
        results[f"needed, {name}"] = 100 * len(next(sufficient, order)) / num_columns
    return results


def _format_values(values: pd.Series) -> str:
    return "; ".join(f"{name} {value:.1f}" for name, value in values.drop(["accuracy", "kept"]).items())
