"""Adjacency matrices in files and arrays, and npz archives."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from explorer.config import InputError
from explorer.data.edges import build_adjacency
from explorer.data.readers import load_dataset

NAMES = ["a", "b", "c", "d", "e"]
ASYMMETRIC = np.array([[0, 2, 0, 0, 0], [0, 0, 3, 0, 0], [1, 0, 0, 0.5, 0], [0, 0, 0, 0, 0], [0, 0, 0, 0, 0]])
SYMMETRIC = ASYMMETRIC + ASYMMETRIC.T
FRAME = pd.DataFrame(SYMMETRIC, NAMES, NAMES)
FEATURES = np.arange(10).reshape(5, 2) / 4
NODE_TABLE = "id,mass\na,0.5\nb,1.5\nc,0.1\nd,2.5\ne,0.7\n"


def get_matrix(dataset):
    weights, directed = dataset.edge_weights, dataset.directed
    return (
        build_adjacency(dataset.edge_index, dataset.num_nodes, weights, directed=directed)
        .T.toarray()
        .tolist()
    )


def format_bare(matrix):
    return pd.DataFrame(matrix).to_csv(header=False, index=False)


def pack_arrays(**arrays):
    np.savez_compressed(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def list_components(prefix, matrix):
    matrix = sparse.csr_array(matrix)
    return {f"{prefix}_{key}": getattr(matrix, key) for key in ("data", "indices", "indptr", "shape")}


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (FRAME.to_csv(), NAMES),
        (FRAME.to_csv(sep=";", decimal=",", index_label="site"), NAMES),
        (FRAME.to_csv(index=False), NAMES),
        (FRAME[NAMES[::-1]].to_csv(), NAMES),
        (FRAME.replace(0, np.nan).to_csv(), NAMES),
        (pd.DataFrame(SYMMETRIC, range(1, 6), range(1, 6)).to_csv(), list("12345")),
        (format_bare(SYMMETRIC), list("01234")),
        (format_bare(SYMMETRIC).replace(",", " "), list("01234")),
    ],
)
def test_matrix_file_is_detected_alone_and_beside_a_node_table(load_content, text, ids):
    dataset = load_content(text)
    assert dataset.ids == ids and get_matrix(dataset) == SYMMETRIC.tolist() and not dataset.warnings
    nodes = pd.DataFrame({"id": NAMES if ids[0] == "0" else ids, "mass": FEATURES[:, 0]})
    assert get_matrix(load_content(nodes.to_csv(index=False), edges=text)) == SYMMETRIC.tolist()


def test_matrix_with_only_row_names_needs_the_header_option(load_content):
    with pytest.raises(InputError, match="--no-header"):
        load_content(FRAME.to_csv(header=False))
    dataset = load_content(FRAME.to_csv(header=False), header=False)
    assert dataset.ids == NAMES and get_matrix(dataset) == SYMMETRIC.tolist()


@pytest.mark.parametrize("options", [{}, {"label": "class"}])
def test_further_columns_of_a_labeled_matrix_are_node_attributes(load_content, options):
    dataset = load_content(FRAME.assign(mass=FEATURES[:, 0], **{"class": list("xyxyy")}).to_csv(), **options)
    assert get_matrix(dataset) == SYMMETRIC.tolist()
    assert dataset.columns == ["mass"] and dataset.labels.tolist() == [0, 1, 0, 1, 1]


def test_asymmetric_matrix_has_sources_as_rows(load_content):
    text = pd.DataFrame(ASYMMETRIC, NAMES, NAMES).to_csv()
    assert get_matrix(load_content(text, directed=True)) == ASYMMETRIC.tolist()
    undirected = load_content(text)
    assert get_matrix(undirected) == SYMMETRIC.tolist() and "not symmetric" in " ".join(undirected.notes)


def test_bare_asymmetric_matrix_needs_the_kind_option(load_content):
    with pytest.raises(InputError, match="--kind adjacency or --kind table"):
        load_content(format_bare(ASYMMETRIC))
    assert get_matrix(load_content(format_bare(ASYMMETRIC), kind="adjacency")) == SYMMETRIC.tolist()
    assert not load_content(format_bare(ASYMMETRIC), kind="table", label="").has_graph


def test_square_tables_and_edge_lists_are_not_matrices(load_content):
    assert not load_dataset(np.random.default_rng(0).random((6, 6))).has_graph
    assert not load_content((FRAME - 1).to_csv()).has_graph
    assert load_content("0 1 1\n1 2 1\n2 3 1\n").num_nodes == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FRAME.iloc[:3].to_csv(index=False), "3 rows and 5 columns"),
        (FRAME.rename(index={"b": "z"}).to_csv(), "row 3: the row “z” does not match the column “b”"),
        (FRAME.astype(object).replace(3, "x").to_csv(), "row 4: “x” in the column “b”"),
        (FRAME.replace(3, -3).to_csv(), "row 3: the weight “-3” is negative"),
    ],
)
def test_invalid_matrix_error_names_the_cause(load_content, text, message):
    with pytest.raises(InputError, match=message):
        load_content(text, kind="adjacency")


def test_bare_matrix_must_match_the_rows_of_the_node_table(load_content):
    with pytest.raises(InputError, match="5 nodes without names, but the node table has 6 rows"):
        load_content(NODE_TABLE + "f,1\n", edges=format_bare(SYMMETRIC))
    with pytest.raises(InputError, match="Sort the node table by id"):
        load_content("id,mass\n1,0.5\n0,1.5\n2,0.1\n3,2.5\n4,0.7\n", edges=format_bare(SYMMETRIC))
    dataset = load_content("rank,mass\n4,0.5\n2,1.5\n9,0.1\n3,2.5\n7,0.7\n", edges=format_bare(SYMMETRIC))
    assert get_matrix(dataset) == SYMMETRIC.tolist() and "rank" in dataset.columns


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array, sparse.coo_matrix, pd.DataFrame])
def test_matrix_objects_are_graphs(convert):
    assert get_matrix(load_dataset(convert(SYMMETRIC))) == SYMMETRIC.tolist()
    dataset = load_dataset((FEATURES, [0, 1, 0, 1, 1]), edges=convert(ASYMMETRIC), directed=True)
    assert get_matrix(dataset) == ASYMMETRIC.tolist() and dataset.features.tolist() == FEATURES.tolist()


def test_matrix_array_takes_labels():
    dataset = load_dataset(sparse.csr_array(SYMMETRIC), label=["x", "y", "x", "y", "y"])
    assert dataset.labels.tolist() == [0, 1, 0, 1, 1] and dataset.num_edges == 4 and not dataset.columns


@pytest.mark.parametrize("sparse_format", ["csr", "csc", "coo", "dia", "bsr"])
def test_npz_reads_scipy_matrices(load_content, sparse_format):
    sparse.save_npz(stream := io.BytesIO(), sparse.csr_array(ASYMMETRIC).asformat(sparse_format))
    dataset = load_content(stream.getvalue(), "g.npz", directed=True)
    assert get_matrix(dataset) == ASYMMETRIC.tolist() and not dataset.warnings


def test_npz_reads_named_arrays_and_selects_a_split(load_content):
    splits = np.array([[0, 0, 1, 2, 2], [2, 1, 0, 0, 2]])
    content = pack_arrays(
        node_features=FEATURES,
        node_labels=[0, 1, 0, 1, 1],
        edges=[[0, 1], [3, 2]],
        **{f"{name}_masks": splits == index for index, name in enumerate(("train", "val", "test"))},
    )
    dataset = load_content(content, "g.npz", split_column="split 1")
    assert dataset.features.tolist() == FEATURES.tolist() and dataset.labels.tolist() == [0, 1, 0, 1, 1]
    assert dataset.edge_index.tolist() == [[0, 2], [1, 3]] and dataset.split.tolist() == splits[1].tolist()
    assert "Left out “split 0”: it is another split." in dataset.notes
    assert load_content(content, "g.npz").split.tolist() == splits[0].tolist()


def test_npz_reads_csr_components_and_reports_other_arrays(load_content):
    content = pack_arrays(
        **list_components("adj", SYMMETRIC),
        **list_components("attr", FEATURES),
        labels=[1, 0, 1, 0, 0],
        class_names=["no", "yes"],
        node_names=NAMES,
        metadata=np.array({"year": 2020}),
    )
    dataset = load_content(content, "g.npz")
    assert get_matrix(dataset) == SYMMETRIC.tolist() and dataset.features.tolist() == FEATURES.tolist()
    assert [dataset.classes[label] for label in dataset.labels] == ["yes", "no", "yes", "no", "no"]
    assert dataset.display_names == NAMES
    assert [warning.text for warning in dataset.warnings] == ["arrays not read: “metadata”."]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"adj": np.array(sparse.csr_array(SYMMETRIC), dtype=object)}, "“adj” is an object array"),
        ({"weights": [1, 2]}, "needs an array called edges.*It has “weights”"),
        ({"x": FEATURES, "y": [0, 1], "edges": [[0, 1]]}, "one row per node, but have 2 and 5"),
        ({"edges": [[0, 10**9]]}, "the limit is 50,000"),
        (list_components("adj", SYMMETRIC) | {"adj_indices": np.full(8, 5)}, "cannot be read as npz"),
    ],
)
def test_invalid_npz_error_names_the_cause(load_content, arrays, message):
    with pytest.raises(InputError, match=message):
        load_content(pack_arrays(**arrays), "g.npz")


def test_npz_size_limit_is_checked_from_the_header(load_content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive, archive.open("x.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (40_000, 1000)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(InputError, match="its arrays take 320 MB"):
        load_content(stream.getvalue(), "g.npz")


@pytest.mark.parametrize("zero", ["0", ""])
def test_bare_matrix_with_a_blank_diagonal_is_detected(load_content, zero):
    text = ",1,0,0,1\n1,,1,0,0\n0,1,,1,0\n0,0,1,,1\n1,0,0,1,\n".replace("0", zero)
    assert load_content(text).edge_index.tolist() == [[0, 0, 1, 2, 3], [1, 4, 2, 3, 4]]
