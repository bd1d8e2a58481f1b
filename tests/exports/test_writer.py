import errno
import os
from itertools import count
from pathlib import Path

import pytest

from explorer.config import InputError
from explorer.exports.writer import OutputWriter


def write_texts(directory, result_set="train", input_paths=(), **texts):
    writer = OutputWriter(directory, result_set, input_paths)
    return writer.write_files({name: text.encode for name, text in texts.items()})


def read_directory(directory, pattern="*"):
    return {path.name: path.is_file() and path.read_text() for path in directory.glob(pattern)}


def test_write_replaces_only_unedited_files_of_result_set(tmp_path):
    write_texts(tmp_path, model="1", stale="1", edited="1", reused="1")
    write_texts(tmp_path, "sweep", runs="sweep")
    (tmp_path / "edited").write_text("user")
    (tmp_path / "notes").write_text("user")
    write_texts(tmp_path, input_paths=[tmp_path / "reused"], model="2", added="2")

    expected = {"model": "2", "added": "2", "runs": "sweep", "edited": "user", "notes": "user", "reused": "1"}
    assert read_directory(tmp_path, "[!.]*") == expected


@pytest.mark.parametrize("kind", ["foreign", "edited", "input", "directory", "symlink", "damaged manifest"])
def test_collision_is_refused_by_name_and_changes_nothing(tmp_path, kind):
    write_texts(tmp_path, model="1", **({} if kind == "foreign" else {"table": "1"}))
    path = tmp_path / "table"
    match kind:
        case "foreign" | "edited":
            path.write_text("user")
        case "directory":
            path.unlink()
            path.mkdir()
        case "symlink":
            path.symlink_to(path.rename(tmp_path / "moved"))
        case "damaged manifest":
            (tmp_path / ".gnn-explorer-train.json").write_text("[")
    before = read_directory(tmp_path)

    with pytest.raises(InputError, match=r"would overwrite .*[/\\]table"):
        write_texts(tmp_path, input_paths=[path] if kind == "input" else [], model="2", table="2")
    assert read_directory(tmp_path) == before


def test_file_created_while_building_is_not_overwritten(tmp_path):
    def build_table():
        (tmp_path / "table").write_text("user")
        return b"product"

    with pytest.raises(InputError, match="would overwrite"):
        OutputWriter(tmp_path, "train").write_files({"table": build_table})
    assert read_directory(tmp_path) == {"table": "user"}


@pytest.mark.parametrize(("owner", "function_name", "call_count"), [(os, "fsync", 3), (Path, "replace", 6)])
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_failure_at_any_step_rolls_back(tmp_path, monkeypatch, owner, function_name, call_count, error):
    write_texts(tmp_path, model="1", stale="1")
    before, original = read_directory(tmp_path), getattr(owner, function_name)

    def fail_at(failing_index):
        indices = count()

        def call_original(*arguments):
            is_failing = next(indices) == failing_index
            if not (is_failing and isinstance(error, OSError)):  # Ctrl-C arrives after the call took effect
                original(*arguments)
            if is_failing:
                raise error

        monkeypatch.setattr(owner, function_name, call_original)

    for index in range(call_count):
        fail_at(index)
        with pytest.raises(InputError if isinstance(error, OSError) else KeyboardInterrupt):
            write_texts(tmp_path, model="2", added="2")
        assert read_directory(tmp_path) == before
    fail_at(call_count)  # one past the last call, so the loop covered every step
    write_texts(tmp_path, model="2", added="2")
    assert read_directory(tmp_path, "[!.]*") == {"model": "2", "added": "2"}


def test_replacement_keeps_permissions(tmp_path):
    [path] = write_texts(tmp_path, model="1")
    path.chmod(0o600)
    write_texts(tmp_path, model="2")
    assert path.stat().st_mode & 0o777 == 0o600
