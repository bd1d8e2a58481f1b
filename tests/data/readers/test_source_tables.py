"""The record of input files, and the structured fields of reader errors and messages."""

import pickle

import numpy as np
import pandas as pd
import pytest

from explorer import InputError
from explorer.config.formatting import quote_text
from explorer.data.readers import load_dataset
from explorer.exports.run_output import create_writer
from explorer.panels.data.ui.controls import format_input_error

NODES = pd.DataFrame({"id": list("abcd"), "size": [0.5, 1.5, 0.2, 3.0], "label": list("xyxy")})
EDGES = pd.DataFrame({"source": list("abc"), "target": list("bcd")})


@pytest.mark.parametrize("file_input", ["nodes", "edges"])
def test_input_file_beside_dataframe_is_protected_from_overwriting(tmp_path, file_input):
    inputs, path = {"nodes": NODES, "edges": EDGES}, tmp_path / "graph.csv"
    content = inputs[file_input].to_csv(index=False).encode()
    # The manifest lists the file as earlier output, so only its role as an input protects it.
    create_writer(tmp_path, "train", load_dataset(NODES)).write_files({path.name: lambda: content})
    inputs[file_input] = path
    dataset = load_dataset(inputs["nodes"], edges=inputs["edges"])
    with pytest.raises(InputError, match="would overwrite your data"):
        create_writer(tmp_path, "train", dataset).write_files({path.name: lambda: b"results"})
    assert path.read_bytes() == content
    assert not dataset.source_tables.is_reproducible


def test_source_tables_are_reproducible_only_from_files(load_content):
    dataset = load_content(NODES.to_csv(index=False), edges=EDGES.to_csv(index=False))
    assert dataset.source_tables.files == ("data.csv", "edges.csv") and dataset.source_tables.is_reproducible
    assert not load_dataset(NODES, edges=EDGES).source_tables.is_reproducible


def test_reader_error_names_flag_or_control_and_keeps_user_text(load_content):
    with pytest.raises(InputError) as raised:
        load_content("source,target,weight\na,b,1\nb,c,--label\n")
    cause = "data.csv, row 3: the weight “--label” is not a finite number."
    error = pickle.loads(pickle.dumps(raised.value))
    assert str(error) == f"{cause} Use --weight '' to read the edges without weights."
    assert format_input_error(error) == f"{cause} Use “Edge weight” to read the edges without weights."


@pytest.mark.parametrize("options", [{}, {"ignore": "patient_id", "split_column": ""}, {"id": "key"}])
def test_messages_list_every_column_that_they_mention(options):
    rng = np.random.default_rng(0)
    survived = rng.integers(2, size=60)
    nodes = pd.DataFrame(
        {
            "key": np.arange(60),
            "age": np.resize(["old", None, *range(20, 33)], 60),
            "survived": survived,
            "patient_id": np.arange(60) // 3,
            "split": np.resize(["train", "train", "test"], 60),
            "copy": survived * 5,
            "refund": survived * 9 + rng.random(60),
            "constant": 1,
            "port": np.resize(["Cork", "cork", "Cork", "Oslo", None], 60),
        }
    )
    edges = pd.DataFrame({"left": range(59), "right": range(1, 60), "weight": 2, "note": "text"})
    dataset = load_dataset(nodes, edges=edges if "id" in options else None, **options)
    columns = [*nodes.columns, *edges.columns]
    actual = [set(message.mentioned_columns) for message in dataset.messages]
    expected = [{name for name in columns if quote_text(name) in note} for note in dataset.notes]
    assert actual == expected and sum(map(bool, expected)) >= 8
