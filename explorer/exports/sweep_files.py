"""Identifies a sweep's files by content. No manifest covers the result log, because it is appended to."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from explorer.config import Setting

RESULT_LOG_FILE, RUNS_FILE, REPORT_FILE = "runs.jsonl", "runs.csv", "sweep.json"
# These keys, and the column names below, are part of the stored format.
_LINE_PREFIX = b'{"key": "'
_ENTRY_KEYS = {"key", "version", "model", "seed", "settings", "run", "failure"}
_REPORT_KEYS = {"model", "settings", "validation", "metric", "mean", "std", "runs", "failures"}


def is_sweep_file(path: Path) -> bool:
    """Return whether `path` is a result log, or a summary of only runs in the adjacent result log.

    The second case migrates format-1 sweep directories, which have no manifest.
    """
    log_path = path.with_name(RESULT_LOG_FILE)
    if not log_path.is_file():
        return False
    lines = log_path.read_bytes().splitlines()
    entries = _parse_entries(lines)
    if path == log_path:
        return bool(entries) or all(map(_is_truncated_entry, lines))
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        return (_matches_runs_csv if path.name == RUNS_FILE else _matches_report)(path, entries)
    return False


def _parse_entries(lines: list[bytes]) -> list[dict[str, Any]]:
    entries = []
    for line in lines:
        with suppress(ValueError, AttributeError):
            if (entry := json.loads(line)).keys() >= _ENTRY_KEYS:
                entries.append(entry)
    return entries


def _is_truncated_entry(line: bytes) -> bool:
    return _LINE_PREFIX.startswith(line[: len(_LINE_PREFIX)]) and not line.endswith(b"}")


def _matches_runs_csv(path: Path, entries: list[dict[str, Any]]) -> bool:
    table = pd.read_csv(path, dtype=str, keep_default_na=False).drop(columns="metric")
    if not {"model", "seed", "train_seconds", "failure"} <= set(table.columns):
        return False
    logged_rows = set()
    for entry in entries:
        cells = {name: Setting.format(value) for name, value in entry["settings"].items()}
        cells = (entry["run"] or {}) | cells | {name: entry[name] for name in ("model", "seed", "failure")}
        # Unless it is a grid setting, `epochs` is a result, which a failed run lacks.
        for row in (cells, cells | {"epochs": (entry["run"] or {}).get("epochs")}):
            logged_rows.add(tuple(_parse_cell(row.get(column)) for column in table.columns))
    return all(tuple(map(_parse_cell, row)) in logged_rows for row in table.itertuples(index=False))


def _parse_cell(value: Any) -> float | str:
    """Normalise a cell, so that 1, 1.0 and "1" compare equal."""
    try:
        return float(value)
    except TypeError, ValueError:
        return str(value or "")


def _matches_report(path: Path, entries: list[dict[str, Any]]) -> bool:
    logged_runs = {json.dumps([entry["model"], entry["run"]]) for entry in entries}
    report = json.loads(path.read_bytes())
    return isinstance(report, list) and all(
        item.keys() == _REPORT_KEYS
        and {json.dumps([item["model"], run]) for run in item["runs"]} <= logged_runs
        for item in report
    )
