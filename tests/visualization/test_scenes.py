import json
from dataclasses import fields

import networkx as nx
import numpy as np
from scipy.spatial.distance import pdist

from explorer.data.datasets.registry import load_builtin
from explorer.data.edges import to_undirected
from explorer.training.run import train_in_process
from explorer.visualization.frame_stream import FrameStream
from explorer.visualization.layout import compute_layout
from explorer.visualization.positioning import MAX_NODES, get_hidden_positions, position_scene
from explorer.visualization.run_scenes import build_graph_scene, draw_graph_and_hidden_states
from explorer.visualization.scene import BarChart, Scene
from explorer.visualization.serialization import encode_pane

KARATE = load_builtin("karate")


def test_layout_keeps_neighbors_close_without_overlap():
    graph = nx.disjoint_union_all(
        [nx.convert_node_labels_to_integers(nx.grid_2d_graph(12, 12)), nx.star_graph(20), nx.empty_graph(5)]
    )
    edge_index = to_undirected(np.array(graph.edges).T)
    points = compute_layout(edge_index, len(graph))
    lengths, distances = np.linalg.norm(points[edge_index[0]] - points[edge_index[1]], axis=1), pdist(points)
    assert np.median(lengths) < np.median(distances) / 5
    assert distances.min() > np.median(lengths) / 20


def test_layout_is_invariant_to_edge_perturbation():
    for dataset in (KARATE, load_builtin("communities")):
        variants = ({}, {"noise_edges": 1, "missing_edges": 0.5, "seed": 3})
        runs = [train_in_process(dataset, dataset.create_spec(epochs=1, **settings)) for settings in variants]
        assert np.array_equal(
            *(position_scene(build_graph_scene(run, run.get_snapshot())).positions for run in runs)
        )


def test_hidden_positions_are_aligned_isometrically():
    run = train_in_process(KARATE, KARATE.create_spec(epochs=40))
    aligned = np.array([get_hidden_positions(run, snapshot) for snapshot in run.snapshots])
    unaligned = np.array([snapshot.hidden_2d for snapshot in run.snapshots])
    assert np.allclose(pdist(aligned[-1]), pdist(unaligned[-1]), atol=1e-4)
    assert np.square(np.diff(aligned, axis=0)).sum() < np.square(np.diff(unaligned, axis=0)).sum()


def test_position_scene_crops_large_graph_around_center():
    num_nodes = 3 * MAX_NODES
    path = np.stack([np.arange(num_nodes - 1), np.arange(1, num_nodes)])
    scene = Scene(
        title="Path",
        ids=[f"n{node}" for node in range(num_nodes)],
        edge_index=path,
        fill=np.arange(num_nodes),
    )
    cropped = position_scene(scene, "n9000")
    assert cropped.title == "Path: 2,000 of 12,000 shown, around n9000"
    assert [f"n{node}" for node in cropped.fill] == cropped.ids
    assert abs(cropped.fill.mean() - 9000) < 1
    assert (np.diff(cropped.fill[cropped.edge_index], axis=0) == 1).all()


def test_frame_stream_sends_shared_chunks_once():
    run = train_in_process(KARATE, KARATE.create_spec(epochs=5))
    stream = FrameStream(run, draw_graph_and_hidden_states, (), lambda: None, [])
    first, later = (
        json.loads(stream.build_response(set(), target_epoch=3)),
        json.loads(stream.build_response({3}, target_epoch=3)),
    )
    assert [frame["epoch"] for frame in first["frames"]] == [3]
    assert later["frames"][0]["epoch"] == 4
    graph = later["frames"][0]["panes"][0]
    assert graph["edge_index"] in first["chunks"]
    assert graph["tooltip_fields"] in later["chunks"]
    assert not first["chunks"].keys() & later["chunks"].keys()


def test_frame_stream_reports_drawing_exception_as_crash():
    def draw_invalid(run, snapshot, node):
        raise ZeroDivisionError

    run = train_in_process(KARATE, KARATE.create_spec(epochs=1))
    status = json.loads(FrameStream(run, draw_invalid, (), lambda: None, []).build_response(set(), 0))[
        "status"
    ]
    assert status["crashed"] and status["error"] and status["epochs"] == []


def build_full_pane(pane_class, **values):
    """Return a pane in which each array field that `values` omits is [0, 1, 2]."""
    arrays = {field.name: np.arange(3) for field in fields(pane_class) if field.default is None}
    return pane_class(ids=["a", "b", "c"], **(arrays | values))


def test_subgraph_and_wire_format_cover_every_field():
    edge_index = np.array([[0, 1, 0], [1, 2, 2]])
    scene = build_full_pane(
        Scene, names=["A", "B", "C"], bounds=(0, 0, 1, 1), edge_index=edge_index, layout_edge_index=edge_index
    )
    subgraph = scene.extract_subgraph(np.array([1, 2]))
    for name, value in vars(subgraph).items():
        if name.endswith("edge_index"):
            assert value.tolist() == [[0], [1]]
        elif isinstance(value, np.ndarray):
            assert value.tolist() == ([1] if name.startswith("edge_") else [1, 2]), name

    for pane in (scene, build_full_pane(BarChart, values=np.ones(3))):
        assert encode_pane(pane, {}).keys() == {"kind", *vars(pane)} - {"layout_edge_index"}
