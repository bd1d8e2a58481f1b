"""Predictions on a modified graph match a dense reference GCN with the same weights."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax

from explorer.analysis.what_if import (
    predict_edited_graph,
    predict_permuted_graph,
    predict_with_new_node,
    score_nodes,
)
from explorer.data.dataset import TEST
from explorer.data.datasets.registry import load_builtin
from explorer.data.edges import build_adjacency
from explorer.training.context import ModelContext
from explorer.training.run import train_in_process


@pytest.fixture(params=["sparse", "dense and weighted"])
def context(request):
    data = load_builtin("karate")
    if request.param != "sparse":
        features = np.random.default_rng(0).standard_normal((34, 3), dtype=np.float32)
        names = {"columns": "abc", "feature_names": "abc", "feature_column_index": np.arange(3)}
        data = replace(data, features=features, edge_weights=1.0 + np.arange(78) % 3, **names)
    return ModelContext(data, data.create_spec("gcn"))


def get_dense_inputs(context):
    data = context.data
    return build_adjacency(data.edge_index, 34, data.edge_weights).toarray(), sparse.csr_array(
        data.features
    ).toarray()


def approx_dense_gcn(context, matrix, features):
    weights, with_loops = context.get_weights(), matrix + np.eye(len(matrix))
    propagation = with_loops / np.sqrt(np.outer(with_loops.sum(1), with_loops.sum(1)))
    hidden = np.maximum(
        propagation @ features @ weights["layers.0.lin.weight"], 0
    )  # the biases start at zero
    return pytest.approx(softmax(propagation @ hidden @ weights["layers.1.lin.weight"], axis=1), abs=1e-5)


def test_edited_graph_matches_dense_reference(context):
    matrix, features = get_dense_inputs(context)
    matrix[9, 33] = matrix[33, 9] = features[2] = 0
    matrix[9, 0] = matrix[0, 9] = np.median(matrix[matrix > 0])
    assert predict_edited_graph(context, ((33, 9), (9, 0), (2, 2))) == approx_dense_gcn(
        context, matrix, features
    )


def test_repeated_edits_cancel(context):
    assert predict_edited_graph(context, ((9, 33), (2, 2), (33, 9), (2, 2))) == approx_dense_gcn(
        context, *get_dense_inputs(context)
    )


def test_permuted_graph_gives_same_outputs(context):
    assert predict_permuted_graph(context, 3) == approx_dense_gcn(context, *get_dense_inputs(context))


@pytest.mark.parametrize(("neighbors", "feature_source"), [((0, 33), None), ((), 5), ((7,), 0)])
def test_new_node_matches_dense_reference(context, neighbors, feature_source):
    matrix, features = get_dense_inputs(context)
    matrix = np.pad(matrix, (0, 1))
    matrix[34, neighbors] = matrix[neighbors, 34] = np.median(matrix[matrix > 0])
    features = np.vstack([features, 0 * features[0] if feature_source is None else features[feature_source]])
    assert predict_with_new_node(context, neighbors, feature_source) == approx_dense_gcn(
        context, matrix, features
    )


@pytest.mark.parametrize("name", ["communities", "diabetes"])
def test_score_of_all_test_nodes_equals_run_score(name):
    run = train_in_process(load_builtin(name), load_builtin(name).create_spec("sage", epochs=5, unseen=0.5))
    assert run.analyze(
        run.get_snapshot(), score_nodes, tuple(run.data.get_split_indices(TEST))
    ) == pytest.approx(run.test)
