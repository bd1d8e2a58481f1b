import csv
import io
import runpy
from dataclasses import replace
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import explorer
from explorer.config import SETTINGS
from explorer.data.readers import OPTION_NAMES
from explorer.exports.catalog import build_default_scene
from explorer.exports.escaping import encode_csv
from explorer.exports.image import render_svg
from explorer.exports.styling import ImageStyle, apply_style

UNSAFE_TEXTS = [
    "<img src=x onerror=alert(1)>",
    "=1+1",
    "</script><script>alert(1)</script>",
    "'); exit('",
    "a\x1bb",
]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("exports"), np.random.default_rng(0)
    class_indices = np.arange(80) % 2
    table = {
        UNSAFE_TEXTS[3]: [*UNSAFE_TEXTS, *(f"row {number}" for number in range(75))],
        "=1+1": rng.normal(5 * class_indices - 9).round(2),
        UNSAFE_TEXTS[2]: np.where(class_indices, "up", "down"),
        "noise": rng.normal(size=80),
        "label": np.where(np.arange(80) < 76, np.array(UNSAFE_TEXTS)[class_indices], None),
    }
    pd.DataFrame(table).to_csv(directory / "input.csv", index=False, sep=";", decimal=",")
    run = explorer.train(
        directory / "input.csv",
        "glgnn",
        seed=3,
        epochs=20,
        force_out=["noise"],
        id=UNSAFE_TEXTS[3],
        feature=UNSAFE_TEXTS[2],
    )
    explorer.export(run, directory, names=80)
    return run, directory, table


def test_predictions_match_test_score_and_use_input_ids(exported):
    run, directory, table = exported
    actual = pd.read_csv(directory / "predictions.csv")
    assert list(actual.columns[:5]) == ["id", "split", "label", "prediction", "confidence"]
    assert list(actual["id"][5:]) == table[UNSAFE_TEXTS[3]][5:]
    test = actual[actual["split"] == "test"]
    assert (test["label"] == test["prediction"]).mean() == run.test
    assert actual["label"][76:].isna().all() and actual["prediction"].notna().all()


def test_kept_columns_round_trip_values_and_split(exported):
    run, directory, table = exported
    reloaded = explorer.load(directory / "kept_columns.csv", feature=UNSAFE_TEXTS[2])
    assert list(reloaded.columns) == ["'=1+1", UNSAFE_TEXTS[2]]
    assert reloaded.features[:, 0] == pytest.approx(table["=1+1"])
    assert reloaded.split.tolist() == run.data.split.tolist()
    assert pd.read_csv(directory / "selection.csv").values[-1, :3].tolist() == ["noise", 0, "dropped"]


def test_graphml_contains_learned_neighbors(exported):
    run, directory, _ = exported
    graph = nx.read_graphml(directory / "learned_graph.graphml")
    record, ids = run.get_snapshot().record, run.data.ids
    assert list(graph)[:4] == UNSAFE_TEXTS[:4] and len(graph) == 80
    for module, (neighbors, weights) in enumerate(
        zip(record.neighbors, record.neighbor_weights, strict=True)
    ):
        actual = [
            graph[ids[9]][ids[other].replace("\x1b", r"\x1b")][f"module_{module + 1}"]
            for other in neighbors[9]
        ]
        assert actual == pytest.approx(weights[9])
    assert len(pd.read_csv(directory / "learned_graph.csv")) == graph.number_of_edges()


def test_script_reproduces_run(exported):
    run, directory, _ = exported
    reloaded = runpy.run_path(directory / "reproduce.py")["run"]
    assert reloaded.spec == run.spec and reloaded.scores == run.scores
    assert not {*OPTION_NAMES} & {*SETTINGS}  # `train` takes both as keywords


def test_exports_escape_user_text(exported):
    _, directory, _ = exported
    for file in {*directory.glob("*.csv")} - {directory / "input.csv"}:
        assert not [
            cell
            for row in csv.reader(io.StringIO(file.read_text("utf-8")))
            for cell in row
            if cell[:1] == "="
        ]
    assert UNSAFE_TEXTS[0] in [
        element.text for element in ElementTree.parse(directory / "picture.svg").iter()
    ]
    report = (directory / "report.html").read_text("utf-8")
    assert UNSAFE_TEXTS[0] not in report and UNSAFE_TEXTS[2] not in report


def test_encode_csv_escapes_only_formulas():
    texts = ["=a", "+a", "-a", "@a", "\ta", " =a", "-1+1", "-3", "+2.5e3", "a=b", "Zoë"]
    content = encode_csv(pd.DataFrame({"@text": texts, "number": -1.5}))
    header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig")))
    assert header == ["'@text", "number"] and content.startswith(b"\xef\xbb\xbf")
    expected = [f"'{text}" for text in texts[:7]] + texts[7:]
    assert rows == [[text, "-1.5"] for text in expected]


def test_png_contains_class_colors(exported):
    image = Image.open(exported[1] / "picture.png").convert("RGB")
    assert image.width > 2000
    assert {(0, 114, 178), (230, 159, 0)} <= {color for _, color in image.getcolors(1_000_000)}


def test_export_refuses_to_overwrite_input(tmp_path):
    (tmp_path / "graph.csv").write_text(
        text := "source,target\n" + "".join(f"{n},{n * 7 % 40}\n{n},{n + 1}\n" for n in range(40))
    )
    with pytest.raises(explorer.InputError, match="would overwrite your data"):
        explorer.export(explorer.train(tmp_path / "graph.csv", epochs=1), tmp_path)
    assert (tmp_path / "graph.csv").read_text() == text


def test_attention_table_has_one_self_loop_per_node():
    nodes = pd.DataFrame({"id": [0, 1, 2], "size": [0.1, 0.9, 0.4], "label": ["a", "b", "a"]})
    run = explorer.train(
        nodes, "gat", edges=pd.DataFrame({"source": [0, 0, 1], "target": [0, 1, 2]}), epochs=3
    )
    actual = explorer.results(run)["attention"]
    assert sorted(actual["source"] + actual["target"]) == ["00", "01", "10", "11", "12", "21", "22"]
    assert actual.drop(columns="source").groupby("target").sum().to_numpy() == pytest.approx(1)


def test_apply_style_sets_component_labels_color_and_size():
    graph = nx.union(nx.karate_club_graph(), nx.path_graph(["x", "y"]))
    run = explorer.train(graph, epochs=1)
    style = ImageStyle(largest_component=True, label_count=2, color_by="community", size_by="degree")

    def render_elements(style):
        svg = render_svg(
            replace(
                apply_style(build_default_scene(run, run.get_snapshot()), run, run.get_snapshot(), style),
                title="",
            )
        )
        return list(ElementTree.fromstring(svg))

    elements = render_elements(replace(style, show_legend=False))
    radii = [float(element.get("r")) for element in elements if element.get("r")]
    assert len(radii) == 34 and np.argmax(radii) == 33
    assert sorted(element.text for element in elements if element.text) == ["0", "33"]
    assert {"community 1", "size: degree, 1 to 17"} <= {element.text for element in render_elements(style)}


@pytest.mark.parametrize(
    ("name", "task", "table", "row_count"),
    [
        ("karate", "link", "embeddings", 34),
        ("karate", "embedding", "embeddings", 34),
        ("motifs", "graph", "predictions", 30),
        ("weather", "regression", "predictions", None),
    ],
)
def test_export_supports_every_task(name, task, table, row_count, tmp_path):
    run = explorer.train(name, task=task, epochs=1, **({"size": 30} if task == "graph" else {}))
    assert all(path.stat().st_size for path in explorer.export(run, tmp_path))
    assert len(pd.read_csv(tmp_path / f"{table}.csv")) == (row_count or len(run.data.ids))
    assert (tmp_path / "links.csv").exists() == (task == "link")
