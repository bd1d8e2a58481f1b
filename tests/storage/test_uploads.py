import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import explorer
from explorer.config import InputError
from explorer.data.datasets.example_files import generate_colleague_files, generate_customer_file
from explorer.data.datasets.registry import load_builtin
from explorer.data.readers import build_dataset, load_dataset
from explorer.storage import archive, uploads
from explorer.storage.uploads import open_upload, store_upload

FORMAT1_UPLOAD = Path(__file__).parent.parent / "fixtures" / "upload-1.safetensors"


@pytest.fixture(autouse=True)
def upload_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("GNN_EXPLORER_UPLOADS", str(tmp_path / "uploads"))
    return tmp_path / "uploads"


def test_upload_round_trips_and_rebuilds_from_source_tables():
    people, messages = generate_colleague_files()
    for data in (
        load_dataset(generate_customer_file()),
        load_dataset(people, edges=messages),
        load_builtin("karate"),
    ):
        opened = open_upload(store_upload(data))
        assert opened == data
        if source := opened.source_tables:
            assert build_dataset(source) == data


def test_format1_upload_opens(upload_directory):
    upload_directory.mkdir()
    (upload_directory / f"{'0' * 32}.upload").write_bytes(FORMAT1_UPLOAD.read_bytes())
    data = open_upload("0" * 32)
    assert (list(data.ids), list(data.classes)) == (["a", "b", "c"], ["no", "yes"])
    assert np.array_equal(data.features, [[1.5, 0, 1], [2.5, 1, 0], [2, 0, 1]])
    assert data.edge_weights.tolist() == [2, 3] and data.source_tables.roles.by_column["note"] == "ignored"


def test_upload_token_is_unique_and_rejects_paths(upload_directory, tmp_path):
    (tmp_path / "mine.csv").write_bytes(generate_customer_file().content)
    data = load_dataset(tmp_path / "mine.csv")
    token = store_upload(data)
    assert token != store_upload(data)
    assert str(tmp_path).encode() not in (upload_directory / f"{token}.upload").read_bytes()
    for text in (f"../uploads/{token}", str(upload_directory / token), token[:-1], "f" * 32, ""):
        with pytest.raises(InputError, match="not here"):
            open_upload(text)


def test_upload_expires_after_retention_period(upload_directory):
    token = store_upload(load_builtin("karate"))
    open_upload(token)
    expired_time = time.time() - (uploads.RETENTION_DAYS + 1) * 86_400
    os.utime(upload_directory / f"{token}.upload", (expired_time, expired_time))
    with pytest.raises(InputError, match="deleted after"):
        open_upload(token)
    assert not list(upload_directory.iterdir())


def test_store_upload_rejects_above_quota_without_eviction(upload_directory, monkeypatch):
    token = store_upload(load_builtin("karate"))
    monkeypatch.setattr(uploads, "QUOTA_BYTES", 1.5 * (upload_directory / f"{token}.upload").stat().st_size)
    with pytest.raises(InputError, match="used up"):
        store_upload(load_builtin("karate"))
    assert open_upload(token) == load_builtin("karate")


def test_open_upload_rejects_newer_format(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", archive.FORMAT_VERSION + 1)
        token = store_upload(load_builtin("karate"))
    with pytest.raises(InputError, match="newer GNN Explorer"):
        open_upload(token)


def load_patients(**options):
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame(
        {
            "id": [f"p{index}" for index in range(40)],
            "age": rng.normal(size=40),
            "dose": rng.normal(size=40),
            "private_salary": np.arange(40) % 3 + 987654,
            "private_comment": [f"private text {index}" for index in range(40)],
            "label": ["a", "b"] * 20,
        }
    )
    edges = pd.DataFrame({"source": nodes["id"][:-1], "target": list(nodes["id"][1:])})
    edges = edges.assign(weight=np.arange(39) % 4 + 1, private_channel="private mail")
    return load_dataset(
        nodes, edges=edges, label="label", names="", **{"ignore": ["private_salary"]} | options
    )


def test_only_an_owner_replaces_or_deletes_an_upload(upload_directory):
    original, changed = load_patients(), load_patients(ignore=["dose"])
    token = store_upload(original, "owner-id")
    assert not any(b"owner-id" in path.read_bytes() for path in upload_directory.iterdir())

    copy_token = store_upload(changed, "other", token)
    uploads.delete_owned_upload(token, "other")
    assert copy_token != token and open_upload(token) == original
    assert uploads.list_owned_uploads("other") == [copy_token]
    uploads.delete_owned_upload(copy_token, "other")

    assert store_upload(changed, "owner-id", token) == token
    assert open_upload(token) == changed
    assert len(list(upload_directory.glob("*.upload"))) == 1
    uploads.delete_owned_upload(token, "owner-id")
    assert not list(upload_directory.iterdir())


def test_replacement_reuses_the_quota_and_a_failed_write_keeps_the_upload(upload_directory, monkeypatch):
    token = store_upload(load_patients(), "owner")
    monkeypatch.setattr(uploads, "QUOTA_BYTES", 1.5 * (upload_directory / f"{token}.upload").stat().st_size)
    changed = load_patients(ignore=["dose"])
    assert store_upload(changed, "owner", token) == token

    def write_to_full_disk(path, content):
        path.write_text("truncated")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_to_full_disk)
    with pytest.raises(InputError, match="No space left"):
        store_upload(load_patients(), "owner", token)
    assert open_upload(token) == changed
    assert sorted(path.suffix for path in upload_directory.iterdir()) == [".owners", ".upload"]


def test_a_shared_upload_has_no_ignored_column_in_its_content_or_exports(tmp_path):
    token = store_upload(load_patients(), "owner")
    complete, shared = (uploads.open_upload_as(token, owner_id) for owner_id in ("owner", "other"))
    assert complete.source_tables.roles.get_columns("ignored") == ["private_salary", "private_comment"]
    assert b"private" in archive.pack_archive("data set", {"data": complete})
    assert b"private" not in archive.pack_archive("data set", {"data": shared})
    assert list(shared.source_tables.edges.columns) == ["source", "target", "weight"]
    assert shared.fingerprint != complete.fingerprint  # Runs are cached by fingerprint.
    assert np.array_equal(shared.features, complete.features)

    paths = explorer.export(explorer.train(shared, model="glgnn", epochs=2), tmp_path / "results")
    assert "report.html" in {path.name for path in paths}
    for text in (b"private_", b"private text", b"private mail"):
        assert not [path.name for path in paths if text in path.read_bytes()]


def test_an_upload_without_an_owner_opens_as_a_shared_link(upload_directory):
    upload_directory.mkdir()
    (upload_directory / f"{'0' * 32}.upload").write_bytes(FORMAT1_UPLOAD.read_bytes())
    uploads.delete_owned_upload("0" * 32, "other")
    shared = uploads.open_upload_as("0" * 32, "other")
    assert list(shared.ids) == ["a", "b", "c"] and "note" not in shared.source_tables.nodes.columns


@pytest.mark.parametrize("kind", ["file", "symlink loop"])
def test_an_unusable_upload_directory_raises_input_error(upload_directory, kind):
    upload_directory.touch() if kind == "file" else upload_directory.symlink_to(upload_directory)
    with pytest.raises(InputError, match=r"could not be read.*GNN_EXPLORER_UPLOADS"):
        uploads.open_upload_as("0" * 32, "owner")
    with pytest.raises(InputError, match=r"could not be stored.*GNN_EXPLORER_UPLOADS"):
        store_upload(load_builtin("karate"), "owner")
    assert (uploads.list_owned_uploads("owner"), uploads.delete_expired_uploads()) == ([], 0)
