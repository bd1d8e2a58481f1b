"""Resolves query parameters to a dataset and a run, and a run to the page that displays it."""

from collections.abc import Mapping

from explorer.app.ownership import get_owner_id
from explorer.app.run_parameters import parse_run_parameters
from explorer.config import RunSpec
from explorer.data.dataset import Dataset
from explorer.data.datasets.registry import BUILTIN_DATASETS, load_builtin
from explorer.storage.uploads import open_upload_as


def resolve_dataset(source: str) -> Dataset:
    """Load the built-in dataset or the upload that the `data` parameter `source` names."""
    return load_builtin(source) if source in BUILTIN_DATASETS else open_upload_as(source, get_owner_id())


def resolve_run(parameters: Mapping[str, str]) -> tuple[Dataset, RunSpec]:
    dataset = resolve_dataset(parameters.get("data", ""))
    return dataset, parse_run_parameters(parameters).create_spec(dataset)


def get_run_page_path(spec: RunSpec) -> str:
    return spec.page_path
