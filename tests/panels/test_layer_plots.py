"""The scenes and the formula table of the four layer pages."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from explorer.analysis.formula import compute_formula
from explorer.analysis.hops import compute_hop_distances
from explorer.config import MODELS, InputError
from explorer.data.dataset import create_dataset
from explorer.data.datasets.registry import load_builtin
from explorer.panels.gat import plots as gat
from explorer.panels.gcn import plots as gcn
from explorer.panels.message_passing import plots as message_passing
from explorer.panels.sage import plots as graphsage
from explorer.training.run import train_in_process
from explorer.visualization.layers.computation_tree import build_tree_scene
from explorer.visualization.layers.formula_table import (
    LayerPosition,
    draw_formula_terms,
    get_num_heads,
    render_formula_html,
)
from explorer.visualization.layers.neighborhood import MAX_NEIGHBORHOOD_NODES, select_viewport
from explorer.visualization.positioning import position_scene
from explorer.visualization.run_scenes import build_graph_scene

DRAW_FUNCTIONS = {  # each with its arguments after `zoomed`
    "mpnn": [
        (message_passing.draw_receptive_field, 1),
        (message_passing.draw_influence,),
        (message_passing.draw_edited_graph, ((0, 1), (0, 20), (3, 3))),
        (message_passing.draw_permuted_graph, 1),
        (draw_formula_terms, LayerPosition(0)),
    ],
    "gcn": [(gcn.draw_coefficients,), (lambda *args: gcn.draw_oversmoothing(*args[:3], 0),)],
    "gat": [(gat.draw_attention, 0, 0), (lambda *args: gat.draw_heads(*args[:3], 0),)],
    "sage": [
        (graphsage.draw_sample, 0),
        (graphsage.draw_inductive_split,),
        (graphsage.draw_new_node, None, True),
        (graphsage.draw_new_node, (), False),
        (draw_formula_terms, LayerPosition(0)),
    ],
}


def train_model(data, model, **settings):
    return train_in_process(data, data.create_spec(model, epochs=2, **settings))


def create_star_graph(num_leaves):
    edges = np.stack([np.zeros(num_leaves, dtype=np.int64), np.arange(num_leaves) + 1])
    features = sparse.random_array((num_leaves + 1, 8), density=0.5, format="csr", rng=0)
    return create_dataset(
        "star", features, np.arange(num_leaves + 1) % 2, "abcdefgh", classes="xy", edge_index=edges
    )


@pytest.mark.parametrize("model", DRAW_FUNCTIONS)
@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (load_builtin("karate"), {"missing_edges": 1, "layers": 1, "hidden": 1}),
        (load_builtin("karate"), {"noise_edges": 1, "unseen": 0.5, "layers": 5}),
        (load_builtin("diabetes"), {"knn": 2}),
        (create_star_graph(5000), {"hidden": 2}),
    ],
    ids=["no edges", "deep", "numeric table", "huge hub"],
)
def test_scenes_are_well_formed_and_bounded(model, data, settings):
    run = train_model(data, model, **settings)
    for draw, *options in DRAW_FUNCTIONS[model]:
        for zoomed in (False, True):
            for scene in map(position_scene, draw(run, run.get_snapshot(), 0, zoomed, *options).panes):
                num_nodes, num_edges = scene.num_nodes, scene.num_edges
                assert scene.edge_index.max(initial=0) < num_nodes
                assert num_nodes <= MAX_NEIGHBORHOOD_NODES + 2 or not num_edges or not zoomed
                for name, value in vars(scene).items():
                    if isinstance(value, np.ndarray) and name not in ("edge_index", "layout_edge_index"):
                        assert len(value) == (num_edges if name.startswith("edge_") else num_nodes), name
                        assert name == "edge_value" or np.isfinite(value).all(), name
    assert len(build_tree_scene(run, run.get_snapshot(), 0, run.spec.layers).ids) < 80


def test_neighborhood_radius_equals_hop_distance():
    run = train_model(load_builtin("communities"), "gcn")
    scene, hops = (
        select_viewport(run.data, 7, True, 2).crop_scene(build_graph_scene(run, run.get_snapshot())),
        compute_hop_distances(run.data, 7),
    )
    assert scene.ids == [str(node) for node in np.flatnonzero(hops <= 2)]
    assert np.linalg.norm(scene.positions, axis=1) == pytest.approx(hops[hops <= 2])
    assert len(np.unique(scene.positions.round(4), axis=0)) == len(scene.ids)


def test_receptive_field_animation_runs_from_outer_hop_inward():
    run = train_model(load_builtin("karate"), "mpnn")
    [scene], hops = (
        message_passing.draw_receptive_field(run, run.get_snapshot(), 9, False, 2).panes,
        compute_hop_distances(run.data, 9),
    )
    for wave, (start, end) in enumerate([(2, 1), (1, 0)]):
        sources, targets = scene.edge_index[:, scene.edge_wave == wave]
        assert set(sources) == set(np.flatnonzero(hops == start))
        assert set(hops[targets]) == {end}


@pytest.mark.parametrize("model", DRAW_FUNCTIONS)
def test_formula_table_sums_to_total_and_escapes_names(model):
    run = train_model(
        replace(load_builtin("karate"), node_names=["<img>"] * 34, classes=["<b>", "<u>"]), model
    )
    html = render_formula_html(run, run.get_snapshot(), 33, LayerPosition(1))
    rows = re.findall(r'<tr class="(\w+)">.*?<td>([^<]+)</td><td><div', html.replace("−", "-"))
    terms, [total] = (
        [float(text) for css_class, text in rows if css_class == expected_class]
        for expected_class in ("term", "total")
    )
    assert sum(terms) == pytest.approx(total, abs=0.01 * np.abs(terms).sum())  # three digits are shown
    assert re.search(r"and 1[12] more", html)
    assert "&lt;img&gt;" in html and not re.search("<(img|b|u)>", html)


@pytest.mark.parametrize("model", DRAW_FUNCTIONS)
def test_formula_table_comes_from_registry_entry_not_model_key(monkeypatch, model):
    monkeypatch.setitem(MODELS, "copy", MODELS[model])
    runs = [train_model(load_builtin("karate"), key) for key in (model, "copy")]
    expected, actual = (render_formula_html(run, run.get_snapshot(), 8, LayerPosition(0)) for run in runs)
    assert "<table>" in actual
    assert actual == expected


def test_formula_panel_reports_model_without_formula(monkeypatch):
    monkeypatch.setitem(MODELS, "toy", replace(MODELS["gcn"], label="<Toy>", formula_hook=None))
    run = train_model(load_builtin("karate"), "toy")
    snapshot, position = run.get_snapshot(), LayerPosition(0)
    assert "&lt;Toy&gt; has no layer formula" in render_formula_html(run, snapshot, 8, position)
    assert "<Toy> has no layer formula" in draw_formula_terms(run, snapshot, 8, True, position).caption
    assert get_num_heads(run.spec, 0) == 1
    with pytest.raises(InputError, match="has no layer formula"):
        run.analyze(snapshot, compute_formula, 8, 0)
