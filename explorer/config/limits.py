"""Size limits for files, data sets and runs."""

from typing import TYPE_CHECKING

from explorer.config.errors import InputError
from explorer.config.memory import MemoryTerms, compute_data_size, estimate_peak_bytes
from explorer.config.metadata import DatasetMetadata

if TYPE_CHECKING:
    from explorer.config.run_spec import RunSpec

MAX_FILE_BYTES = 100_000_000
MAX_COUNTS = {
    "nodes": 50_000,
    "edges": 1_000_000,
    "features": 20_000,
    "classes": 200,
    "cells": 50_000_000,
    "graphs": 10_000,
}
MAX_BUNDLE_MEMBERS = 1000  # the entries of a zip or a directory
MAX_SMILES_LENGTH = 1000  # the time to compute 2D coordinates grows faster than the molecule
# These formats parse slowly, so lower limits keep the rejection of an oversized file fast.
MAX_BYTES_BY_FORMAT = {
    "xlsx": 60_000_000,
    "GraphML": 10_000_000,
    "GEXF": 10_000_000,
    "GML": 4_000_000,
    "JSON": 25_000_000,
}
MAX_RUN_BYTES = 4_000_000_000


def check_counts(subject: str, **counts: float) -> None:
    """Raise `InputError` if a count exceeds `MAX_COUNTS`, as in `check_counts("big.csv", nodes=60_000)`."""
    for unit, count in counts.items():
        if count > MAX_COUNTS[unit]:
            raise InputError(f"{subject} has {count:,.0f} {unit}; the limit is {MAX_COUNTS[unit]:,}.")


def check_run_size(metadata: DatasetMetadata, spec: RunSpec, factors: MemoryTerms) -> None:
    """Raise `InputError` if the transformed data or the estimated peak memory of `spec` exceeds a limit."""
    check_counts("With these settings the data", **compute_data_size(metadata, spec)._asdict())
    num_bytes = estimate_peak_bytes(metadata, spec, factors)
    if num_bytes > MAX_RUN_BYTES:
        raise InputError(
            f"This run would need about {num_bytes / 1e9:.1f} GB of memory; the limit is "
            f"{MAX_RUN_BYTES / 1e9:.0f} GB. Use fewer hidden units, heads, layers or columns."
        )
