"""The user's cells and ids survive storage and export."""

import io

import pandas as pd
import pytest

import explorer
from explorer.data.readers import load_dataset
from explorer.data.readers.files import InputFile
from explorer.exports.catalog import list_data_exports
from explorer.exports.escaping import describe_escaped_text
from explorer.exports.tables import iter_user_texts
from explorer.storage.uploads import open_upload, store_upload

TABLE = pd.DataFrame(
    {
        "id": ["@user", "+49 30 1", "007", "7", "NA", *(f"r{index}" for index in range(25))],
        "dose": ["1.60", "2.00", "-0.50", "1e2", "NA"] * 6,
        "zip": ["02134", "75001", "10115"] * 10,
        "label": ["1.0", "2.0"] * 15,
    }
)


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.setenv("GNN_EXPLORER_UPLOADS", str(tmp_path))
    dataset = load_dataset(InputFile("table.csv", TABLE.to_csv(index=False).encode()))
    return explorer.train(open_upload(store_upload(dataset)), "glgnn", epochs=1, force_in=["dose", "zip"])


def test_stored_upload_exports_verbatim_cells_and_exact_parquet_ids(run):
    exports = {export.file_name: export for export in list_data_exports(run, run.get_snapshot())}
    kept = pd.read_csv(io.BytesIO(exports["kept_columns.csv"].build()), dtype=str, keep_default_na=False)
    assert kept[["dose", "zip", "label"]].to_dict("list") == TABLE[["dose", "zip", "label"]].to_dict("list")
    assert kept["id"][0] == "'@user"
    assert "“@user” gets a leading '" in describe_escaped_text(iter_user_texts(run, run.get_snapshot()))
    assert describe_escaped_text(["-1,5", "a=b"]) == ""
    for name in ("predictions", "kept_columns", "embeddings"):
        table = pd.read_parquet(io.BytesIO(exports[f"{name}.parquet"].build()))
        assert table["id"].tolist() == TABLE["id"].tolist()
    assert explorer.results(run)["kept_columns"]["dose"][:4].tolist() == [1.6, 2, -0.5, 100]
