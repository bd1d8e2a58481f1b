"""Cells and layouts that must be neither dropped nor misread."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import explorer
from explorer.data.readers import load_dataset

LABELS = ["a", "b", "b"] * 8
ROW_COUNT = len(LABELS)


def build_csv(**columns):
    return pd.DataFrame(columns | {"label": LABELS}).to_csv(index=False)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_rows_that_start_with_a_comment_sign_are_data(load_content, delimiter):
    items = ["% fat", "# of rooms", "salt"] * 8
    rows = [f'{item},{index % 7},"x, y{index % 2}",{LABELS[index]}' for index, item in enumerate(items)]
    lines = ["# exported", "item,size,tags,label", *rows[:9], "# a,comment,of,four", *rows[9:]]
    dataset = load_content("\n".join(lines).replace(",", delimiter))
    assert dataset.num_nodes == ROW_COUNT
    assert "item = # of rooms" in dataset.feature_names
    assert "Skipped 2 comment rows, from row 1." in dataset.notes


def test_row_with_a_comment_sign_may_have_invalid_and_multiline_cells(load_content):
    text = build_csv(item=["salt"] * 24, a=range(5, 29), b=[2, 3] * 12) + '% fat,about 3,2,"b\nc"\n'
    dataset = load_content(text)
    assert (dataset.num_nodes, dataset.classes[-1]) == (ROW_COUNT + 1, "b\nc")
    assert "Read 1 row with a leading # or % as data, not as comments, from row 26." in dataset.notes


def test_comment_count_keeps_the_fingerprint(load_content):
    edges = "1\t2\n2\t3\n3\t4\n"
    commented = load_content("# From\tTo\n" + edges + "# 4\t1\n", "edges.txt")
    assert commented.fingerprint == load_content(edges, "edges.txt").fingerprint
    assert "Skipped 2 comment rows, from row 1." in commented.notes


def test_unread_networkx_edge_attributes_are_reported(load_content):
    dataset = load_content("1 2 {'weight': 2, 'color': 'red'}\n2 3 {'weight': 3}\n", "edges.txt")
    assert "Edge attributes not read: “color”." in dataset.notes


@pytest.mark.parametrize(
    ("template", "scale"),
    [("{}.5 mm", 1), ("{}.5kg", 1), ("{},5 °C", 1), ("{}.5\xa0mg/dL", 1), ("-{}.5 km/h", -1)],
)
def test_numbers_with_one_unit_are_numeric(load_content, template, scale):
    values = np.arange(ROW_COUNT) * 7 % 29
    dataset = load_content(build_csv(size=[template.format(value) for value in values]))
    assert dataset.features[:, 0].tolist() == (scale * (values + 0.5)).tolist()


def test_other_units_and_repeating_terms_are_not_converted(load_content):
    sizes = [f"{index * 7 % 29} mm" for index in range(ROW_COUNT - 1)] + ["3 cm"]
    dataset = load_content(build_csv(size=sizes, term=["36 months", "60 months"] * 12))
    assert dataset.feature_names == ["size", "term = 36 months", "term = 60 months"]
    assert "such as “3 cm” in row 25, counted as empty" in str(dataset.warnings[0])


@pytest.mark.parametrize(
    ("format_time", "expected_seconds"),
    [
        (lambda n: f"{n}:30", lambda n: 3600 * n + 1800),
        (lambda n: f"{n:02}:00:07.125", lambda n: 3600 * n + 7.125),
        (lambda n: f"{n + 20}:15", lambda n: 60 * (n + 20) + 15),
        (lambda n: f"{n % 12 or 12}:05 {'AP'[n // 12]}M", lambda n: 3600 * n + 300),
        (lambda n: f"{n}h 10m", lambda n: 3600 * n + 600),
        (lambda n: f"PT{n}M3S", lambda n: 60 * n + 3),
        (lambda n: pd.Timedelta(hours=5 * n), lambda n: 18_000 * n),
        (lambda n: str(pd.Timedelta(hours=5 * n).to_pytimedelta()), lambda n: 18_000 * n),
    ],
)
def test_times_and_durations_are_seconds(format_time, expected_seconds):
    numbers = [index * 7 % ROW_COUNT for index in range(ROW_COUNT)]
    frame = pd.DataFrame({"time": [*map(format_time, numbers)], "size": ["1,5", "2,5"] * 12, "label": LABELS})
    dataset = load_dataset(frame)
    assert dataset.columns == ["time", "size"]
    assert dataset.features[:, 0].tolist() == [*map(expected_seconds, numbers)]


@pytest.mark.parametrize("as_date", [False, True])
def test_timestamps_within_a_minute_stay_distinct(load_content, as_date):
    seconds = 1_700_000_000 + np.arange(ROW_COUNT) * 7 % 59
    features = load_content(
        build_csv(time=pd.to_datetime(seconds, unit="s") if as_date else seconds)
    ).features
    assert features[:, 0] * (86_400 if as_date else 1) == pytest.approx(
        seconds - np.median(seconds), abs=1e-3
    )


@pytest.mark.parametrize("first_id", [13_800_000_000, 2**54])
def test_float_ids_keep_their_digits(first_id):
    ids = [first_id + 4 * index for index in range(ROW_COUNT)]
    nodes = pd.DataFrame({"id": np.array(ids, float), "size": np.arange(ROW_COUNT) % 5, "label": LABELS})
    edges = pd.DataFrame({"source": ids[1:], "target": pd.Series(map(float, ids[:-1]), dtype=object)})
    dataset = load_dataset(nodes, edges=edges)
    assert (dataset.ids, dataset.num_edges) == ([*map(str, ids)], ROW_COUNT - 1)


def test_sparse_and_chunked_dataframes_match_the_dense_one():
    dense = pd.DataFrame({"a": [0, 0, 1.5, 2] * 6, "b": [0, 3, 0, 0, 1, 0] * 4, "label": LABELS})
    sparse = dense.astype({"a": pd.SparseDtype(float, 0), "b": pd.SparseDtype(int, 0)})
    arrow = pa.Table.from_pandas(dense).to_pandas(types_mapper=pd.ArrowDtype)
    for frame in (sparse, pd.concat([arrow[:9], arrow[9:]])):
        assert load_dataset(frame).fingerprint == load_dataset(dense).fingerprint


@pytest.mark.parametrize("delimiter", "\t ;")
def test_header_without_a_cell_for_row_names(load_content, delimiter):
    rows = [f'"s{index}",{index % 5},{index % 7},"{label}"' for index, label in enumerate(LABELS)]
    dataset = load_content("\n".join(['"g1","g2","class"', *rows]).replace(",", delimiter))
    assert (dataset.ids[:2], dataset.columns) == (["s0", "s1"], ["g1", "g2"])
    assert dataset.features[6].tolist() == [1, 6]


@pytest.mark.parametrize("template", ["{},{},{}", "[{}, {}, {}]", "[ {} {}  {}]"])
def test_vector_cells_become_columns(load_content, template):
    vectors = np.arange(3 * ROW_COUNT).reshape(-1, 3) ** 2 % 11
    cells = [template.format(*vector) for vector in vectors]
    dataset = load_content(build_csv(feature=cells, price=["1,234,567", "2,000,000"] * 12))
    assert dataset.columns == ["feature 0", "feature 1", "feature 2", "price"]
    assert dataset.features[:, :3].tolist() == vectors.tolist()


def test_categorical_option_encodes_digits_as_categories(load_content):
    content = build_csv(zip=[75001, 90210, 10115, 10115] * 6)
    assert load_content(content).feature_names == ["zip"]
    assert load_content(content, categorical="zip").feature_names == [
        "zip = 10115",
        "zip = 75001",
        "zip = 90210",
    ]


def test_new_rows_use_the_training_units_offsets_and_name_column():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "person": [f"p{index}" for index in range(ROW_COUNT)],
            "mass": [f"{value},5 g" for value in rng.integers(5000, 9000, ROW_COUNT)],
            "time": 1_700_000_000 + rng.permutation(ROW_COUNT),
            "label": LABELS,
        }
    )
    run = explorer.train(frame, "gcn", epochs=1, names="person")
    predictions = explorer.predict(run, frame[:3].assign(comment="x"))
    assert predictions["split"].tolist() == ["known"] * 3  # the encoded rows equal those of training
    assert predictions["name"].tolist() == ["p0", "p1", "p2"]
    assert "Columns that the model does not use: “comment”." in predictions.attrs["notes"]
