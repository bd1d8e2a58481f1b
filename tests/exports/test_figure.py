import io
from functools import partial
from html import escape
from itertools import combinations
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import resvg_py
from PIL import Image

import explorer
from explorer.exports.image import render_png, render_svg
from explorer.visualization.scene import Scene

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def run():
    """The karate club, with distinct edge weights and long names that contain markup."""
    graph = nx.karate_club_graph()
    for index, edge in enumerate(graph.edges):
        graph.edges[edge]["weight"] = 1 + index
    graph = nx.relabel_nodes(graph, lambda node: f"<b>Member</b> W{node}")
    return explorer.train(graph, label="club", epochs=3, use_weights=True)


def test_neighborhood_equals_networkx_ego_graph(run):
    expected = nx.ego_graph(nx.Graph(run.data.edge_index.T.tolist()), 16, radius=2)
    scene = explorer.plot_graph(run, node=run.data.ids[16], hops=2).scene
    assert set(scene.ids) == {run.data.ids[node] for node in expected}
    assert scene.num_edges == expected.number_of_edges()


def test_max_edges_keeps_heaviest_edges_and_reports_count(run):
    figure, heaviest = explorer.plot_graph(run, max_edges=5), np.argsort(-run.data.edge_weights)[:5]
    actual = np.array(figure.scene.ids)[figure.scene.edge_index]
    assert actual.tolist() == np.array(run.data.ids)[run.data.edge_index[:, np.sort(heaviest)]].tolist()
    assert "5 of 78 edges" in figure.title


def test_learned_graph_neighborhood_holds_the_rows_neighbors():
    run = explorer.train("moons", "glgnn", epochs=2)
    scene = explorer.plot_graph(run, node=3, hops=1).scene
    expected = {3, *run.get_snapshot().record.neighbors[:, 3].ravel().tolist()}
    assert scene.directed and set(map(int, scene.ids)) == expected


def test_rendered_labels_do_not_overlap(run):
    root = ElementTree.fromstring(explorer.plot_graph(run)._repr_svg_())
    labels = [element for element in root.iter(f"{SVG}text") if "Member" in (element.text or "")]
    assert len(labels) >= 30
    start_tag = f'<svg xmlns="{SVG[1:-1]}" width="360" height="300" viewBox="0 0 900 750" '
    start_tag += f'font-family="{root.get("font-family")}" font-size="{root.get("font-size")}">'
    boxes = []
    for label in labels:  # the bounding boxes of the glyphs, rasterised one label at a time
        x, y = label.get("x"), label.get("y")
        svg = f'{start_tag}<text x="{x}" y="{y}" text-anchor="middle">{escape(label.text)}</text></svg>'
        boxes.append(Image.open(io.BytesIO(render_png(svg))).getbbox())
    for first, second in combinations(boxes, 2):
        assert (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).min() <= 0


def test_png_has_text_without_system_fonts(monkeypatch):
    monkeypatch.setattr(resvg_py, "svg_to_bytes", partial(resvg_py.svg_to_bytes, skip_system_fonts=True))
    blank, titled = (
        render_png(render_svg(Scene(title=title, ids=["a"], positions=np.zeros((1, 2)))))
        for title in ("", "Graph")
    )
    assert blank != titled


def test_figure_saves_svg_and_png_only(run, tmp_path):
    figure = explorer.explain_prediction(run, node=0).plot(max_edges=4)
    assert figure.scene.num_edges == 4
    assert ElementTree.parse(figure.save(tmp_path / "a.svg")).getroot().tag == f"{SVG}svg"
    assert Image.open(figure.save(tmp_path / "figures" / "a.PNG")).format == "PNG"
    with pytest.raises(explorer.InputError, match=r"\.svg or \.png"):
        figure.save(tmp_path / "a.pdf")


def test_html_representations_show_results_and_escape_names(run):
    assert f"<td>{run.test:.3f}</td>" in run._repr_html_()
    html = explorer.explain_prediction(run, node=0)._repr_html_()
    assert "&lt;b&gt;Member" in html and "<b>Member" not in html


def test_integer_selects_numeric_id_and_never_a_row_index():
    table = pd.DataFrame({"id": range(100, 140), "x": np.sin(range(40)), "y": ["a", "b"] * 20})
    run = explorer.train(table, id="id", label="y", epochs=2)
    assert explorer.explain_prediction(run, node=105).attributions.request.rows == (5,)
    with pytest.raises(explorer.InputError, match="called"):
        explorer.plot_graph(run, node=5)
