"""Creates and checks the writer of a run's output directory."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from explorer.config import InputError, RunSpec
from explorer.data.dataset import Dataset
from explorer.data.readers.files import InputFile
from explorer.exports.catalog import list_all_exports
from explorer.exports.styling import ImageStyle
from explorer.exports.writer import OutputWriter
from explorer.storage.saved_model import MAX_MODEL_BYTES, SavedModel
from explorer.training.jobs import train_chunk
from explorer.training.run import Run


def create_writer(output_directory: str | Path, result_set: str | None, dataset: Dataset) -> OutputWriter:
    """Return a writer for a run's files. It protects the files that `dataset` was read from."""
    return OutputWriter(
        Path(output_directory).expanduser(), result_set, get_input_paths(dataset), _is_saved_model
    )


def get_input_paths(dataset: Dataset) -> tuple[str, ...]:
    return dataset.source_tables.files if dataset.source_tables else ()


def check_export(
    dataset: Dataset, spec: RunSpec, output_directory: Path, extra_names: Sequence[str] = ()
) -> None:
    """Raise `InputError` if `export` would refuse this run. The untrained model determines the file names."""
    run = Run(dataset, spec)
    run.add_chunk(train_chunk(dataset, spec, until_epoch=0))
    exports = list_all_exports(run, run.get_snapshot(), ImageStyle()) if run.snapshots else []
    create_writer(output_directory, "train", dataset).check_writable(
        [*(entry.file_name for entry in exports), *extra_names]
    )


def _is_saved_model(path: Path) -> bool:
    """A saved model identifies itself, so `save` needs no manifest beside it."""
    with suppress(InputError):
        SavedModel.from_bytes(path.name, InputFile.from_path(path, MAX_MODEL_BYTES).content)
        return True
    return False
