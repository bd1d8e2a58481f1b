import json
import re
from itertools import combinations

import numpy as np
import pytest

from explorer.visualization.pyvis_diagram import render_diagram_html
from explorer.visualization.scene import Scene


@pytest.mark.parametrize("num_nodes", [1, 3, 8])
def test_diagram_labels_do_not_overlap_on_a_complete_graph(num_nodes):
    edge_index = np.indices((num_nodes, num_nodes)).reshape(2, -1)
    values = np.linspace(0.11, 0.99, num_nodes**2)
    ids = [f"sub-module {node}" for node in range(num_nodes)]
    scene = Scene(ids=ids, edge_index=edge_index, directed=True, edge_value=values)
    html = render_diagram_html(scene, library_url="vis")
    labels = json.loads(re.search(r"const labels = (.*);", html)[1])
    nodes = json.loads(re.search(r"nodes: (\[.*\]), edges:", html)[1])
    points = np.array([(node["x"], node["y"]) for node in nodes])

    assert {label["text"] for label in labels} >= {*ids, f"{values.max():.2g}"}
    assert len(labels) >= num_nodes + min(num_nodes**2, 20)
    centers = [points[label["nodes"]].mean(axis=0) + label["offset"] for label in labels]
    half_sizes = [np.array([0.5 * len(label["text"]), 1]) * label["font_size"] / 2 for label in labels]
    for first, second in combinations(range(len(labels)), 2):
        assert (np.abs(centers[first] - centers[second]) >= half_sizes[first] + half_sizes[second]).any()
