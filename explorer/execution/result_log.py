"""The append-only log of a sweep's runs, one JSON line each, from which an interrupted sweep resumes."""

import json
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

from explorer.config import RunSpec
from explorer.config.run_spec import compute_run_key
from explorer.execution.sweep import RunResult
from explorer.storage.format1 import migrate_log_entry
from explorer.storage.schema import get_model_schema
from explorer.storage.settings import get_settings_version, migrate_settings

LOG_FORMAT = 2


class ResultLog:
    def __init__(self, path: Path) -> None:
        self.path, self._package_version = path, version("gnn-explorer")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self._lines = path.read_bytes().splitlines(keepends=True)
        if self._lines and not self._lines[-1].endswith(b"\n"):  # truncated by a crash
            self._append_line("")

    def find_results(self, specs: Iterable[RunSpec]) -> dict[RunSpec, RunResult]:
        """Return the logged results of `specs`. Failed runs are omitted, so that they are retried."""
        specs_by_key, results = {spec.key: spec for spec in specs}, {}
        data_and_tasks = {(spec.data_fingerprint, spec.task) for spec in specs_by_key.values()}
        for line, (data_fingerprint, task) in product(self._lines, data_and_tasks):
            with suppress(ValueError, KeyError, TypeError):  # a malformed line, or a run of another sweep
                entry = json.loads(line)
                if "format" not in entry:
                    entry = migrate_log_entry(entry, data_fingerprint, task)
                if _is_reusable(entry):
                    model = entry["model"]
                    settings = migrate_settings(
                        model, entry["task"], entry["settings"], entry["settings_version"]
                    )
                    key = compute_run_key(entry["data"], entry["task"], model, entry["seed"], settings)
                    spec = specs_by_key[key]
                    results[spec] = RunResult(spec, entry["run"])
        return results

    def append_result(self, result: RunResult) -> None:
        spec = result.spec
        entry = {
            "key": spec.key,  # first, because this prefix identifies a truncated line as a log entry
            "format": LOG_FORMAT,
            "version": self._package_version,
            "results_version": get_model_schema(spec.model).results_version,
            "settings_version": get_settings_version(),
            "data": spec.data_fingerprint,
            "task": spec.task,
            "model": spec.model,
            "seed": spec.seed,
            "settings": spec.values,
            "run": result.summary,
            "failure": result.error_message,
        }
        self._append_line(json.dumps(entry))

    def _append_line(self, line: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            print(line, file=file)


def _is_reusable(entry: dict[str, Any]) -> bool:
    """Whether `entry` holds the result that training would give now, whichever package version wrote it."""
    return bool(
        entry["run"]
        and entry["format"] == LOG_FORMAT
        and entry["settings_version"] <= get_settings_version()
        and entry["results_version"] == get_model_schema(entry["model"]).results_version
    )
