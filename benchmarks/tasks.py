"""Link prediction, embedding, regression and graph classification with default settings, and baselines."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.measurement import Measurement, compute_mean_test_score, format_test_std, train_seeds
from explorer.analysis.baselines import compute_baseline_scores
from explorer.analysis.links import compute_link_baselines
from explorer.config import MODELS
from explorer.config.graphnet import MESSAGE_PATHS
from explorer.data.dataset import TEST
from explorer.data.datasets.registry import load_builtin
from explorer.panels.links.analysis import evaluate_embedding, evaluate_input_features
from explorer.training.metrics import compute_auroc
from explorer.training.run import Run

type Baselines = Callable[[Run], Mapping[str, float]]


def run_benchmark() -> Iterator[Measurement]:
    cora = load_builtin("cora")
    featureless = replace(
        cora, features=np.zeros((len(cora.ids), 0)), columns=[], feature_column_index=np.zeros(0, dtype=int)
    )
    runs = train_seeds(cora, "gcn", task="link")
    yield _summarize_runs("Link AUC, Cora, GCN", runs, _score_link_heuristics)
    for model in ("gat", "sage", "graphnet"):
        yield _summarize_runs(f"… {MODELS[model].label}", train_seeds(cora, model, task="link"))
    yield _summarize_runs("… GCN, from the edges alone", train_seeds(featureless, "gcn", task="link"))

    runs = train_seeds(cora, "sage", task="embedding")
    yield _summarize_runs("Unsupervised GraphSAGE + linear probe, Cora", runs, _score_untrained_embeddings)
    nmi = np.mean([run.analyze(run.get_snapshot(), evaluate_embedding).nmi for run in runs])
    note = f"raw features {evaluate_input_features(runs[0].data).nmi:.2f}"
    yield Measurement("… k-means NMI", float(nmi), note=note)

    yield _summarize_runs(
        "Graph network, MUTAG", train_seeds(load_builtin("mutag"), "graphnet"), _score_baselines
    )
    no_message_paths: dict[str, Any] = dict.fromkeys(MESSAGE_PATHS, False)
    for name in ("mutag", "motifs"):
        yield _summarize_runs(
            f"… {name}, pooling only", train_seeds(load_builtin(name), "graphnet", **no_message_paths)
        )
    yield _summarize_runs(
        "… motifs, every message path", train_seeds(load_builtin("motifs"), "graphnet"), _score_baselines
    )
    for pooled in (False, True):
        runs = train_seeds(load_builtin("rivals"), "graphnet", pool_edges=pooled, **no_message_paths)
        yield _summarize_runs(f"… rivals, edges {'' if pooled else 'not '}pooled into nodes", runs)

    for name in ("weather", "diabetes"):
        yield _summarize_runs(
            f"Regression R², {name}, GCN", train_seeds(load_builtin(name), "gcn"), _score_baselines
        )


def _summarize_runs(name: str, runs: list[Run], baselines: Baselines = lambda run: {}) -> Measurement:
    scores = [baselines(run) for run in runs]
    notes = [
        f"{method} {100 * np.mean([run_scores[method] for run_scores in scores]):.1f}" for method in scores[0]
    ]
    return Measurement(
        name, compute_mean_test_score(runs), "%", note="; ".join([format_test_std(runs), *notes])
    )


def _score_link_heuristics(run: Run) -> dict[str, float]:
    is_edge = run.data.held_out_pairs[TEST].is_edge
    return {name: compute_auroc(scores, is_edge) for name, scores in compute_link_baselines(run.data).items()}


def _score_untrained_embeddings(run: Run) -> dict[str, float]:
    return {
        "raw features": evaluate_input_features(run.data).probe_score,
        "untrained encoder": run.scores[0].test,
    }


def _score_baselines(run: Run) -> dict[str, float]:
    return {name.lower(): score for name, score in compute_baseline_scores(run.data, run.spec).items()}
