"""The numbers that the page displays, parsed from its tables, against the model's own outputs."""

import numpy as np
import pytest
from scipy.special import softmax

from explorer.data.dataset import TEST, TRAIN
from explorer.data.datasets.registry import load_builtin
from explorer.panels.glgnn.plots import equations, scenes
from explorer.panels.glgnn.plots.feature_charts import plot_column_bars
from explorer.training.run import train_in_process
from explorer.visualization.run_scenes import draw_graph_and_hidden_states

ROUNDING_ERROR = 0.01  # of a sum of up to 14 terms with three decimals
CASES = {
    "appnp": ("wine", {"labels_per_class": 20}),
    "vote": ("wine", {"propagation": "local", "label_vote": True, "labels_per_class": 30}),
    "plain": ("wine", {"preset": "plain"}),
    "input graph": ("communities", {"size": 60, "noise_edges": 1}),
    "regression": ("diabetes", {}),
}


@pytest.fixture(scope="module")
def runs():
    def train_glgnn(name, settings):
        dataset = load_builtin(name)
        return train_in_process(dataset, dataset.create_spec("glgnn", epochs=8, modules=2, **settings))

    return {case: train_glgnn(*arguments) for case, arguments in CASES.items()}


def parse_column(equation, index):
    return np.array([float(row[index].split()[0]) for row in equation.rows])


@pytest.mark.parametrize("case", CASES)
def test_displayed_terms_sum_to_the_prediction(runs, case):
    run = runs[case]
    snapshot, row = run.get_snapshot(), int(run.data.get_split_indices(TEST)[0])
    fusion = equations.fill_fusion_equation(run, snapshot, 0, row)
    *fusion_terms, fused = parse_column(fusion, -1)
    assert sum(fusion_terms) == pytest.approx(fused, abs=ROUNDING_ERROR)
    for module in range(2):
        equation = equations.fill_output_equation(run, snapshot, module, row)
        *terms, total = parse_column(equation, -1)
        assert sum(terms) == pytest.approx(total, abs=ROUNDING_ERROR)
        assert total == float(fusion.rows[module][2])
        assert ("<mark" in equation.html) == (case != "plain" and run.spec.propagation != "gcn")
        vote_terms = [float(cells[-1]) for cells in equation.rows if "label vote (ours)" in cells[0]]
        assert any(vote_terms) == run.spec.use_label_vote

    logits = run.analyze(snapshot, evaluate_logits)[row]
    assert fused == pytest.approx(logits.max(), abs=1e-3)
    if run.data.classes:
        np.testing.assert_allclose(softmax(logits), snapshot.outputs[row], atol=1e-5)


def evaluate_logits(context):
    return context.evaluate()[0].numpy()


def test_displayed_selected_features_give_the_displayed_feature_term(runs):
    run = runs["plain"]
    snapshot = run.get_snapshot()
    selected = run.data.features * snapshot.record.selection[1]
    equation = equations.fill_selection_equation(run, snapshot, 1, 7)
    columns = [
        next(index for index, name in enumerate(run.data.columns) if name.startswith(cells[0].rstrip("…")))
        for cells in equation.rows
    ]
    np.testing.assert_allclose(parse_column(equation, -1), selected[7, columns], atol=1e-3)
    scores = equations.fill_score_equation(run, snapshot, 1, 7)
    candidates = [run.data.index_by_id[cells[0]] for cells in scores.rows]
    np.testing.assert_allclose(
        parse_column(scores, 1), softmax(selected @ selected[7])[candidates], atol=1e-3
    )


def test_label_term_is_shown_for_training_rows_of_the_same_class(runs):
    run = runs["appnp"]
    snapshot, data, row = run.get_snapshot(), run.data, int(run.data.get_split_indices(TRAIN)[0])
    scores = equations.fill_score_equation(run, snapshot, 0, row)
    candidates = [data.index_by_id[cells[0]] for cells in scores.rows]
    expected = (data.split[candidates] == TRAIN) & (data.labels[candidates] == data.labels[row])
    assert expected.any() and not expected.all()
    np.testing.assert_allclose(parse_column(scores, 4), expected / 4, atol=1e-3)
    assert parse_column(equations.fill_label_equation(run, snapshot, 0, row), 2).tolist() == expected.tolist()

    training, evaluation = scenes.draw_label_graphs(run, snapshot, None, 0).panes
    for pane, name in ((training, "training"), (evaluation, "evaluation")):
        neighbors = snapshot.weights[f"graphs.{name}_top_k.neighbors"][0].tolist()
        expected_edges = {
            frozenset((node, other)) for node, others in enumerate(neighbors) for other in others
        }
        assert set(map(frozenset, pane.edge_index.T.tolist())) == expected_edges
    assert (training.edge_color == 0).any()


def test_edge_width_follows_weight_and_playground_draws_the_learned_graph(runs):
    run = runs["plain"]
    snapshot = run.get_snapshot()
    record, adj = snapshot.record, np.zeros((178, 178))
    for neighbors, weights, fusion_weight in zip(
        record.neighbors, record.neighbor_weights, record.fusion_weights, strict=True
    ):
        adj[np.arange(178)[:, None], neighbors] += fusion_weight * weights
    graph, _ = draw_graph_and_hidden_states(run, snapshot, None).panes
    weights = (adj + adj.T)[tuple(graph.edge_index)]
    widths = graph.edge_width[np.argsort(weights)]
    assert (np.diff(widths) >= 0).all() and widths[0] == 0 < widths[-1]


def test_gcn_step_shows_the_scores_of_the_named_sub_module(runs):
    run = runs["appnp"]
    snapshot = run.get_snapshot(0)
    predictions, is_test = snapshot.record.module_predictions[0], run.data.split == TEST
    assert (predictions != snapshot.outputs.argmax(axis=1)).any()
    panes, caption = scenes.draw_convolution(run, snapshot, None, 0)
    assert all(np.array_equal(pane.ring, predictions) for pane in panes)
    assert f"test {(predictions == run.data.labels)[is_test].mean():.1%}" in caption


def test_column_bars_declare_sampling_and_include_both_extremes():
    dataset = load_builtin("wine")
    data = train_in_process(dataset, dataset.create_spec("mlp", epochs=1, noise_features=300)).data
    weights = np.ones(313)
    weights[[1, 3]] = 0, 1.7
    figure = plot_column_bars(data, {"Tuned": weights}, np.arange(313))
    assert figure.layout.xaxis.title.text.startswith("150 of 313 columns")
    assert (min(figure.data[0].y), max(figure.data[0].y)) == (0, 1.7) and figure.layout.yaxis.range[1] > 1.7
