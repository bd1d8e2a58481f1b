"""Tables with a SMILES column."""

import numpy as np
import pandas as pd
import pytest

import explorer
from explorer.config import InputError
from explorer.config.limits import MAX_COUNTS
from explorer.data.readers import build_dataset, encode_collection, load_dataset
from explorer.data.readers.files import InputFile
from explorer.data.transforms.preprocess import preprocess_dataset
from explorer.storage.archive import pack_archive, unpack_archive

SMILES = ["CC#N", "c1ccccc1O", "[Na+].[Cl-]", "C=O"]
TABLE = pd.DataFrame(
    {"name": ["nitrile", "phenol", "salt", "aldehyde"], "smiles": SMILES, "logS": [0.3, 0, 1.5, 2]}
)


def list_set_features(names, row):
    return [name for name, value in zip(names, row, strict=True) if value]


def test_atoms_bonds_names_and_coordinates_are_read_and_stored():
    dataset = load_dataset(InputFile("toy.csv", TABLE.to_csv(index=False).encode()))
    assert dataset.labels.tolist() == [0.3, 0, 1.5, 2] and not dataset.warnings
    assert dataset.node_symbols == [*"CCNCCCCCCO", "Na", "Cl", "C", "O"]
    assert dataset.node_names[9] == "phenol, O6"
    expected = ["element = O", "degree = 1", "hydrogens = 1", "charge = 0", "hybridization = SP2"]
    assert list_set_features(dataset.feature_names, dataset.features[9]) == expected
    bonds = [list_set_features(dataset.edge_feature_names, row) for row in dataset.edge_features]
    assert bonds[:3] == [["single"], ["triple"], ["aromatic", "conjugated", "in ring"]]
    sources, targets = dataset.node_positions[dataset.edge_index]
    assert np.linalg.norm(sources - targets, axis=1) == pytest.approx(1.5, abs=0.01)

    stored = unpack_archive("data set", "", pack_archive("data set", {"data": dataset}), lambda data: data)
    assert np.array_equal(stored.node_positions, dataset.node_positions)
    assert stored == build_dataset(stored.source_tables) == dataset


def test_invalid_strings_are_reported_by_row_and_keep_labels_aligned():
    content = b"smiles,active\nCC,1\nC(C,0\nCO,0\n,1\nC C,1\nCN,1\nC(C)(C)(C)(C)C,0\nCF,0\nCS,1\n"
    dataset = load_dataset(InputFile("toy.csv", content))
    assert dataset.graph_ids == ["0", "2", "5", "7", "8"] and dataset.labels.tolist() == [1, 0, 1, 0, 1]
    assert dataset.warnings[0].text.endswith("4 rows whose SMILES string is empty or invalid: 3, 5, 6, 8.")


def test_two_numeric_columns_need_a_label_and_the_other_is_not_a_feature():
    table = TABLE.assign(predicted=TABLE["logS"] + [0.1, 0.2, -0.1, 0.3])
    with pytest.raises(InputError, match="ambiguous"):
        explorer.train(table)
    dataset = load_dataset(table, label="logS")
    assert "predicted" not in dataset.columns and any(
        "Left out “predicted”" in note for note in dataset.notes
    )
    requested = load_dataset(table, label="logS", feature="predicted")
    assert requested.features[:, -1] == pytest.approx(table["predicted"][requested.node_graph_index])


def test_spellings_of_one_molecule_stay_in_one_split():
    strings = [text for size in range(2, 22) for text in ("C" * size + "O", "O" + "C" * size)]
    dataset = load_dataset(pd.DataFrame({"smiles": strings, "label": np.arange(40) // 2 % 2}))
    for seed in range(3):
        split = preprocess_dataset(dataset, dataset.create_spec(seed=seed)).split
        assert np.array_equal(split[::2], split[1::2]) and len(set(split)) == 3


def test_smiles_column_is_detected_only_when_unambiguous():
    assert load_dataset(TABLE.rename(columns={"smiles": "mol"})).metadata.num_graphs == 4
    assert load_dataset(TABLE.assign(smiles=[3, 1, 4, 1]), label="logS").metadata.num_graphs == 0
    assert load_dataset(TABLE.assign(mass=[3, 1, 4, 1]), smiles="", label="logS").metadata.num_graphs == 0
    with pytest.raises(InputError, match=r"several SMILES columns.*--smiles"):
        load_dataset(table := TABLE.assign(solvent_smiles="O"))
    assert load_dataset(table, smiles="solvent_smiles", label="logS").node_symbols == ["O"] * 4


def test_missing_rdkit_is_explained(monkeypatch):
    monkeypatch.setattr("explorer.data.readers.collections.molecules.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"needs RDKit.*chem"):
        load_dataset(TABLE)


@pytest.mark.parametrize(
    ("strings", "expected"),
    [
        (["C"] * (MAX_COUNTS["graphs"] + 1), "10,001 graphs; the limit"),
        (["C" * 500] * 200, "up to row 101, has 50,500 nodes"),
        (["C", "C" * 1001], "row 2: the SMILES string has 1,001 characters"),
        (["?", "??"], "no valid SMILES"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits_and_unusable_columns_are_refused(strings, expected):
    with pytest.raises(InputError, match=expected):
        load_dataset(pd.DataFrame({"text": strings}), smiles="text")


def test_encoder_gives_new_smiles_the_training_features():
    dataset = load_dataset(TABLE)
    encoder = dataset.source_tables.collection_encoder
    assert np.array_equal(encode_collection(encoder, ["C=O"]).features, dataset.features[-2:])
    with pytest.raises(InputError, match="no column “dose”"):
        extended = load_dataset(TABLE.assign(dose=[1, 2, 2, 5]), label="logS", feature="dose")
        encode_collection(extended.source_tables.collection_encoder, ["C=O"])


def test_encoder_keeps_the_id_and_name_columns():
    table = pd.DataFrame(
        {"code": [7, 5, 9], "drug": list("abc"), "smiles": ["C", "CC", "CO"], "y": [0, 1, 0]}
    )
    dataset = load_dataset(table, id="code", names="drug")
    new_graphs = encode_collection(dataset.source_tables.collection_encoder, table[2:])
    assert (list(new_graphs.graph_ids), list(new_graphs.graph_names)) == (["9"], ["c"])
    assert not any("split" in note or "class" in note for note in new_graphs.notes)


def test_label_that_resembles_a_row_counter_is_not_the_id():
    dataset = load_dataset(pd.DataFrame({"smiles": ["C" * size for size in range(1, 21)], "y": range(20)}))
    assert dataset.label_name == "y" and dataset.labels.tolist() == list(range(20))
