"""The built-in data sets. Their keys are public: they appear in URLs, commands and sweep result logs."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from explorer.data.dataset import Dataset
from explorer.data.datasets import (
    graph_collections,
    houses,
    public_graphs,
    regression,
    sklearn_tables,
    small_graphs,
    synthetic_tables,
)


class BuiltinDataset(NamedTuple):
    label: str
    load: Callable[[], Dataset]
    tasks: tuple[str, ...]  # declared, so that a page can filter the data sets without loading them


_GRAPH_TASKS = ("node", "link", "embedding")
_TABLE_TASKS = ("node", "embedding")
_REGRESSION_GRAPH_TASKS = ("regression", "link", "embedding")
_REGRESSION_TABLE_TASKS = ("regression", "embedding")
_COLLECTION_TASKS = ("graph",)

BUILTIN_DATASETS = {
    "karate": BuiltinDataset("Karate club", small_graphs.load_karate, _GRAPH_TASKS),
    "communities": BuiltinDataset("Communities", small_graphs.generate_communities, _GRAPH_TASKS),
    "houses": BuiltinDataset("Houses (known motifs)", houses.generate_houses, _GRAPH_TASKS),
    "cora": BuiltinDataset("Cora", public_graphs.load_cora, _GRAPH_TASKS),
    "citeseer": BuiltinDataset("Citeseer", public_graphs.load_citeseer, _GRAPH_TASKS),
    "wisconsin": BuiltinDataset("Wisconsin", public_graphs.load_wisconsin, _GRAPH_TASKS),
    "wine": BuiltinDataset("Wine (table)", sklearn_tables.load_wine, _TABLE_TASKS),
    "cancer": BuiltinDataset("Breast cancer (table)", sklearn_tables.load_cancer, _TABLE_TASKS),
    "cancer_full": BuiltinDataset(
        "Breast cancer, many labels (table)", sklearn_tables.load_cancer_full, _TABLE_TASKS
    ),
    "digits": BuiltinDataset("Digits (table)", sklearn_tables.load_digits, _TABLE_TASKS),
    "moons": BuiltinDataset("Moons (table)", synthetic_tables.generate_moons, _TABLE_TASKS),
    "circles": BuiltinDataset("Circles (table)", synthetic_tables.generate_circles, _TABLE_TASKS),
    "xor": BuiltinDataset("XOR (table)", synthetic_tables.generate_xor, _TABLE_TASKS),
    "groups": BuiltinDataset("Two groups (table)", synthetic_tables.generate_groups, _TABLE_TASKS),
    "weather": BuiltinDataset(
        "Weather stations (regression)", regression.generate_weather, _REGRESSION_GRAPH_TASKS
    ),
    "diabetes": BuiltinDataset(
        "Diabetes (table, regression)", regression.load_diabetes, _REGRESSION_TABLE_TASKS
    ),
    "rivals": BuiltinDataset("Friends and rivals (edges)", graph_collections.generate_rivals, _GRAPH_TASKS),
    "motifs": BuiltinDataset("Motifs (many graphs)", graph_collections.generate_motifs, _COLLECTION_TASKS),
    "mutag": BuiltinDataset("MUTAG (molecules)", graph_collections.load_mutag, _COLLECTION_TASKS),
}


@cache
def load_builtin(name: str) -> Dataset:
    return BUILTIN_DATASETS[name].load()
