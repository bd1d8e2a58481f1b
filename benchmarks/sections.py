"""Runs the benchmark sections, and formats their measurements."""

import importlib
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from threadpoolctl import threadpool_limits

# Modules with a `run_benchmark` function. These measure time, so each runs alone.
TIMED_SECTIONS = (
    "speed",
    "browser",
    "load",
    "interfaces",
    "files",
    "glgnn_speed",
    "glgnn_scale",
    "explanations",
    "breadth",
)
# These do not depend on the machine's load, so they run in parallel, the longest first.
UNTIMED_SECTIONS = (
    "glgnn_accuracy",
    "glgnn_tables",
    "tasks",
    "glgnn_selection",
    "glgnn_ablation",
    "heterophily",
    "whole_graphs",
    "memory",
    "rare_classes",
    "accuracy",
    "featureless",
)
REQUIRED_VARIABLES = {  # environment variables that name directories of public data
    "glgnn_tables": "GNN_EXPLORER_TABLES",
    "rare_classes": "GNN_EXPLORER_TABLES",
    "whole_graphs": "GNN_EXPLORER_GRAPH_DIRECTORY",
}


class SectionReport(NamedTuple):
    markdown: str
    has_failed: bool = False


def main(requested_sections: list[str]) -> int:
    all_sections = TIMED_SECTIONS + UNTIMED_SECTIONS
    if unknown := set(requested_sections) - set(all_sections):
        print(
            f"Unknown section {min(unknown)!r}. The sections are {', '.join(all_sections)}.", file=sys.stderr
        )
        return 2
    has_failed = False
    for group, worker_count in ((TIMED_SECTIONS, 1), (UNTIMED_SECTIONS, os.process_cpu_count())):
        sections = [section for section in group if section in (requested_sections or group)]
        for report in run_sections(sections, worker_count):
            print(report.markdown, flush=True)
            has_failed |= report.has_failed
    return int(has_failed)


def run_sections(sections: Sequence[str], worker_count: int | None) -> Iterator[SectionReport]:
    """Run each section in a new process, so that it inherits no imports, caches or environment variables."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(worker_count, context, max_tasks_per_child=1) as executor:
        yield from executor.map(run_section, sections)


def run_section(section: str) -> SectionReport:
    """After an exception, the report keeps the earlier measurements and ends with the traceback."""
    heading = f"\n### {section}\n"
    if (variable := REQUIRED_VARIABLES.get(section)) and variable not in os.environ:
        return SectionReport(f"{heading}\nSkipped: {variable} is not set. See benchmarks/{section}.py.")
    lines, start_time = [heading, "| | measured | notes |", "|---|---|---|"], time.perf_counter()
    try:
        module = importlib.import_module(f"benchmarks.{section}")
        with threadpool_limits(1 if section in UNTIMED_SECTIONS else None):
            for measurement in module.run_benchmark():
                lines.append(measurement.format_row())
    except Exception:
        return SectionReport("\n".join([*lines, "", traceback.format_exc()]), has_failed=True)
    minutes = (time.perf_counter() - start_time) / 60
    return SectionReport("\n".join([*lines, f"\nThis section took {minutes:.1f} minutes."]))
